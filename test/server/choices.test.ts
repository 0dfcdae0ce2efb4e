import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { toolPlugin } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { startServer } from '../support/server.ts'
import { outcomeOf, withSession } from './wire.ts'

const write = file_path => call('Write', { file_path, content: 'x' })
const plan = call('ExitPlanMode', { plan: 'Write.' })
const everyMode = ['plan', 'default', 'accept-edits', 'sandboxed', 'auto', 'bypass']
const visit = toolPlugin({
  name: 'Visit',
  description: 'Only says that it would fetch a page.',
  inputSchema: { type: 'object' },
  operations: ({ url }) => [{ kind: 'web', url }],
  run: () => 'Visited.',
})

async function tenantWith(permissions, allow = {}) {
  const it = await startServer({
    tenant: { options: { permissions }, allow },
    plugins: () => [visit],
  })
  const client = await withSession(it)
  const { model, root } = it.alice
  const act = (action, args) => client.call('one', action, args)
  return {
    it,
    client,
    model,
    act,
    stream: await client.listen('one'),
    has: name => existsSync(join(root, name)),
    mode: async () => (await act('mode.get')).mode,
    unload: () => client.request('closeSession', { sessionId: 'one' }),
    change: next => it.server.tenants.set({ name: 'alice', root, options: { permissions: next } }),
  }
}

describe('a tenant with no extra right', () => {
  test.each([
    [{}, ['plan', 'default', 'accept-edits', 'auto']],
    [{ mode: 'bypass' }, ['plan', 'default', 'accept-edits', 'auto', 'bypass']],
    [{ maxMode: 'sandboxed' }, ['plan', 'default', 'accept-edits']],
    [{ maxMode: 'default' }, ['plan', 'default']],
    [{ mode: 'plan' }, ['plan']],
  ])('under %j is offered, and can set, just %j', async (permissions, expected) => {
    const { act } = await tenantWith(permissions)
    expect(await act('mode.list')).toEqual(expected)
    for (const mode of everyMode) {
      const { available } = await act('mode.check', { mode })
      const isSet = (await outcomeOf(act('mode.set', { mode }))) === 'ok'
      expect([available, isSet], mode).toEqual(Array(2).fill(expected.includes(mode)))
    }
  })

  test('grants for good, in its own project alone', async () => {
    const { it, client, model, act, stream } = await tenantWith({})
    const step = call('Visit', { url: 'https://example.com/' })
    model.add(step, step, 'Done.')
    const sent = client.send('one', 'Go')
    const { id, decisions } = await stream.next('approval.requested')
    expect(decisions).toContain('always')
    await act('approval.respond', { id, decision: 'always' })
    expect(await sent).toMatchObject({ status: 'done' })
    expect(await act('grant.list')).toMatchObject([{ kind: 'web', scope: 'project' }])
    const bob = await withSession({ ...it, alice: it.bob })
    expect(await bob.call('one', 'grant.list')).toEqual([])
  })

  test('accepts a plan with edits', async () => {
    const { client, model, act, stream, has } = await tenantWith({})
    model.add(plan, write('a'), 'Done.')
    const sent = client.send('one', '/plan Think')
    const { id, modes } = await stream.next('plan.proposed')
    expect(modes).toEqual(['default', 'accept-edits'])
    await act('plan.respond', { id, decision: 'accept', mode: 'accept-edits' })
    expect([(await sent).status, has('a')]).toEqual(['done', true])
  })

  test.each([
    [{ maxMode: 'default' }, ['default'], 'mode_disabled'],
    [{ mode: 'plan' }, [], 'access_denied'],
  ])('under %j may accept a plan only into %j', async (permissions, expected, code) => {
    const { client, model, act, stream } = await tenantWith(permissions)
    model.add(plan)
    const sent = client.send('one', '/plan Think')
    const { id, modes } = await stream.next('plan.proposed')
    const accepted = act('plan.respond', { id, decision: 'accept', mode: 'accept-edits' })
    expect([modes, await outcomeOf(accepted)]).toEqual([expected, code])
    await act('plan.respond', { id, decision: 'reject' })
    expect(await sent).toMatchObject({ status: 'refused' })
  })

  test("lifts none of the operator's rules", async () => {
    const rules = { deny: ['Edit(denied)'], ask: ['Edit(asked)'] }
    const { client, model, act, stream, has } = await tenantWith(rules)
    await act('mode.set', { mode: 'auto' })
    model.add(write('free'), write('denied'), write('asked'))
    const sent = client.send('one', 'Go')
    const { id, decisions } = await stream.next('approval.requested')
    expect(decisions).toEqual(['once', 'reject', 'redirect'])
    const always = act('approval.respond', { id, decision: 'always' })
    expect(await outcomeOf(always)).toBe('decision_not_offered')
    await act('approval.respond', { id, decision: 'reject' })
    await sent
    expect(['free', 'denied', 'asked'].map(has)).toEqual([true, false, false])
  })

  test('starts no code, and is offered no command that would', async () => {
    const { act } = await tenantWith({})
    const added = act('mcp.add', { name: 'x', server: { command: 'true' } })
    expect(await outcomeOf(added)).toBe('access_denied')
    expect(JSON.stringify(await act('command.list'))).not.toMatch(/admin|reconnect|reload/)
  })

  test('keeps its mode through an unload, until the operator forbids that mode', async () => {
    const { client, model, act, mode, unload, change } = await tenantWith({})
    model.add('Hello.', 'Hello.')
    await client.send('one', 'Hi')
    await act('mode.set', { mode: 'auto' })
    await unload()
    expect(await mode()).toBe('auto')
    await change({ maxMode: 'accept-edits' })
    await client.send('one', 'Hi')
    expect(await mode()).toBe('accept-edits')
    await unload()
    expect(await mode()).toBe('accept-edits')
    await change({ mode: 'plan' })
    await unload()
    expect(await mode()).toBe('plan')
  })

  test('is offered a waiting plan afresh once one of its modes is forbidden', async () => {
    const { client, model, act, stream, change } = await tenantWith({})
    model.add(plan, 'Done.')
    const sent = client.send('one', '/plan Think')
    const first = await stream.next('plan.proposed')
    await change({ maxMode: 'default' })
    expect(await stream.next('plan.resolved')).toMatchObject({
      id: first.id,
      decision: 'cancelled',
    })
    const { id, modes } = await stream.next('plan.proposed', each => each.id !== first.id)
    expect([first.modes, modes]).toEqual([['default', 'accept-edits'], ['default']])
    await act('plan.respond', { id, decision: 'accept', mode: 'default' })
    expect(await sent).toMatchObject({ status: 'done', text: 'Done.' })
  })

  test('is asked at the next call of a running turn once its mode is forbidden', async () => {
    const { client, model, act, stream, has, change } = await tenantWith({})
    await act('mode.set', { mode: 'accept-edits' })
    model.add(write('a'), () => change({ maxMode: 'default' }).then(() => write('b')))
    const sent = client.send('one', 'Go')
    const { id } = await stream.next('approval.requested')
    await act('approval.respond', { id, decision: 'reject' })
    expect([(await sent).status, has('a'), has('b')]).toEqual(['refused', true, false])
  })
})

test('bypass does not outlast an unload, and maxMode holds for admin too', async () => {
  const free = await tenantWith({}, { admin: true })
  await free.act('mode.set', { mode: 'bypass' })
  await free.unload()
  expect(await free.mode()).toBe('default')
  const held = await tenantWith({ maxMode: 'auto' }, { admin: true })
  expect(await outcomeOf(held.act('mode.set', { mode: 'bypass' }))).toBe('mode_disabled')
})

test('a tenant whose mode is looser than its maxMode is refused', async () => {
  const { change } = await tenantWith({})
  await expect(change({ mode: 'auto', maxMode: 'default' })).rejects.toThrow(/auto.*"maxMode"/)
})
