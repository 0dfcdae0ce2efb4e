import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { LiveOptions } from 'taploop/plugins'
import { fileTenants } from 'taploop/server'
import { call, scriptedServer } from 'taploop/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { deferred, tempFolder } from '../support/fixtures.ts'
import { startServer } from '../support/server.ts'
import { eventually, logged, outcomeOf, withSession } from './wire.ts'

const read = call('Read', { file_path: 'secret.txt' })
const write = call('Write', { file_path: 'new.txt', content: 'x' })
const deny = { permissions: { deny: ['Read(secret.txt)'] } }

/** The session `one` with a job that is running. The server never hears of a change: it has to look. */
async function atWork(options = {}, { allow, hears, ...more } = {}) {
  const store = fileTenants(tempFolder())
  const tenants = { ...store, watch: hears ? store.watch : () => () => {} }
  const tenant = { options, allow: { unconfinedShell: true, ...allow } }
  const it = await startServer({ tenants, tenant, ...more })
  const { model, root } = it.alice
  writeFileSync(join(root, 'secret.txt'), 'swordfish')
  const client = await withSession(it)
  const stream = await client.listen('one')
  const change = (next, fields) =>
    store.set({ name: 'alice', root, ...tenant, options: next, ...fields })
  const approve = async (request, decision = 'once') =>
    client.call('one', 'approval.respond', { id: (await request).id, decision })
  const asked = name => stream.next('approval.requested', event => event.call.name === name)
  const ended = () => stream.events().filter(({ type }) => type === 'tool.ended')
  const lastStatus = name => ended().findLast(event => event.call.name === name)?.result.status
  const wasUnloaded = () => logged(it, 'session.unloaded').length > 0
  const rest = { change, approve, asked, lastStatus, wasUnloaded }
  return { it, tenants, model, client, stream, ...rest }
}

async function withJob(options, more) {
  const world = await atWork(options, more)
  world.model.add(call('Bash', { command: 'sleep 30 & echo $! > pid' }), 'Started.')
  const sent = world.client.send('one', 'Start')
  await world.approve(world.asked('Bash'))
  await sent
  const pid = Number(readFileSync(join(world.it.alice.root, 'pid'), 'utf8'))
  return { ...world, expectJob: () => expect(process.kill(pid, 0)).toBe(true) }
}

describe('rules', () => {
  test('a new deny rule holds for the next turn of a session with a job, which goes on', async () => {
    const { model, client, change, lastStatus, wasUnloaded, expectJob } = await withJob()
    await change(deny)
    model.add(read, 'No.')
    await client.send('one', 'Read it')
    expect(lastStatus('Read')).toBe('denied')
    expect(JSON.stringify(model.requests)).not.toContain('swordfish')

    await change({})
    model.add(read, 'Yes.')
    await client.send('one', 'Again')
    expect([lastStatus('Read'), wasUnloaded()]).toEqual(['ok', false])
    expectJob()
  })

  test.each([
    ['a deny rule', {}, deny, read],
    ['a deny rule that names no tool', {}, { permissions: { deny: ['secret.txt'] } }, read],
    ['plan mode', { permissions: { mode: 'bypass' } }, { permissions: { mode: 'plan' } }, write],
  ])(
    '%s holds for the next call of a running turn, until it is lifted',
    async (_, first, next, step) => {
      const { model, client, stream, change } = await atWork(first)
      model.add(
        () => change(next).then(() => step),
        () => change(first).then(() => step),
        'Done.',
      )
      const { status, lastEvent } = await client.send('one', 'Go')
      const ended = (await stream.through(lastEvent)).filter(({ type }) => type === 'tool.ended')
      // A session that was told to plan stays in plan mode, as it does at a resume.
      const lifted = next.permissions.mode ? 'denied' : 'ok'
      expect([status, ...ended.map(({ result }) => result.status)]).toEqual([
        'done',
        'denied',
        lifted,
      ])
    },
  )

  test.each([
    ['a new ask rule', {}, { ask: ['Read(secret.txt)'] }, read],
    ['a removed allow rule', { allow: ['Edit'] }, {}, write],
    ['a narrower mode', { mode: 'bypass' }, {}, write],
  ])('after %s, the next call of a running turn asks', async (_, first, next, step) => {
    const { model, client, change, asked, approve } = await atWork({ permissions: first })
    model.add(() => change({ permissions: next }).then(() => step), 'Done.')
    const sent = client.send('one', 'Go')
    await approve(asked(step.calls[0].name))
    expect(await sent).toMatchObject({ status: 'done' })
    const widened = client.call('one', 'mode.set', { mode: 'bypass' })
    expect(await outcomeOf(widened)).toBe('access_denied')
  })

  test('a deny rule holds in a sub-agent that is running', async () => {
    const { model, client, change, lastStatus } = await atWork()
    const task = { description: 'Look', prompt: 'Read secret.txt' }
    model.add(call('Agent', task), () => change(deny).then(() => read), 'No.', 'Done.')
    await client.send('one', 'Go')
    expect([lastStatus('Read'), lastStatus('Agent')]).toEqual(['denied', 'ok'])
  })

  test('a deny rule holds for a scheduled prompt', async () => {
    vi.useFakeTimers({ now: Date.parse('2030-03-01T08:59:58Z'), toFake: ['Date'] })
    onTestFinished(() => void vi.useRealTimers())
    const { model, client, change, lastStatus, expectJob } = await withJob({ cron: {} })
    model.add(read, 'No.')
    await client.call('one', 'cron.add', { when: '0 * * * *', prompt: 'Check' })
    await change({ cron: {}, ...deny })
    vi.setSystemTime(Date.parse('2030-03-01T09:00:00Z'))
    expect(await eventually(() => lastStatus('Read'))).toBe('denied')
    expectJob()
  })

  test.each([true, false])(
    'a call that waits for approval is denied (server told: %s)',
    async hears => {
      const { model, client, change, asked, approve, lastStatus } = await atWork({}, { hears })
      model.add(write, 'No.')
      const sent = client.send('one', 'Go')
      const request = await asked('Write')
      await change({ permissions: { deny: ['Edit(new.txt)'] } })
      if (!hears) await outcomeOf(approve(request))
      expect(await sent).toMatchObject({ status: 'done' })
      expect(lastStatus('Write')).toBe('denied')
    },
  )

  test('a call waits while the settings cannot be read', async () => {
    const { model, client, tenants, change, lastStatus } = await atWork()
    const { get } = tenants
    const tried = deferred()
    const fail = async () => {
      tried.resolve()
      throw new Error('Down')
    }
    model.add(() => Object.assign(tenants, { get: fail }) && read, 'No.')
    const sent = client.send('one', 'Go')
    await tried.promise
    await change(deny)
    tenants.get = get
    expect(await sent).toMatchObject({ status: 'done' })
    expect(lastStatus('Read')).toBe('denied')
  })

  test('a grant that one session revokes ends in the running turn of another', async () => {
    const world = await atWork({}, { allow: { admin: true } })
    const { model, client, stream, asked, approve } = world
    await client.request('openSession', { id: 'two' })
    const touch = call('Bash', { command: 'touch a' })
    const revoke = async () => {
      const grants = await client.call('two', 'grant.list')
      for (const grant of grants) await client.call('two', 'grant.revoke', grant)
      return touch
    }
    model.add(touch, touch, revoke, 'Done.')
    const sent = client.send('one', 'Go')
    const first = await asked('Bash')
    await approve(first, 'always')
    const second = await stream.next('approval.requested', ({ id }) => id !== first.id)
    expect(model.requests).toHaveLength(3)
    await approve(second)
    expect(await sent).toMatchObject({ status: 'done' })
  })
})

describe('models', () => {
  /** A session on real adapters. `models` is given a function that makes one model's settings. */
  async function onProvider(models) {
    const steps = []
    const server = await scriptedServer(() => steps.shift()())
    onTestFinished(() => server.close())
    const at = (apiKey, provider = 'anthropic') => {
      return { provider, model: 'any', apiKey, baseUrl: server.baseUrls[provider] }
    }
    const optionsWith = make => ({ retry: { firstWaitMs: 1 }, models: make(at) })
    const world = await atWork(optionsWith(models), { scripted: false })
    const keys = () =>
      server.requests.map(({ headers }) => headers.authorization.replace('Bearer ', ''))
    return { ...world, steps, keys, change: make => world.change(optionsWith(make)) }
  }

  test.each([
    ['step', read],
    ['attempt', { type: 'http', status: 500 }],
  ])('a replaced key is not used for the next %s of a running turn', async (_, answer) => {
    const { client, steps, keys, change } = await onProvider(at => ({ main: at('old') }))
    steps.push(
      () => change(at => ({ main: at('new') })).then(() => answer),
      () => 'Done.',
    )
    expect(await client.send('one', 'Go')).toMatchObject({ status: 'done', text: 'Done.' })
    expect(keys()).toEqual(['old', 'new'])
  })

  test('a turn on a removed model goes on with main, also at another provider', async () => {
    const { client, stream, steps, keys, change } = await onProvider(at => ({
      main: at('old'),
      dear: at('dear'),
    }))
    await client.call('one', 'model.set', { name: 'dear' })
    steps.push(
      () => change(at => ({ main: at('new', 'openai') })).then(() => read),
      () => 'Done.',
    )
    expect(await client.send('one', 'Go')).toMatchObject({ status: 'done' })
    expect(keys()).toEqual(['dear', 'new'])
    await stream.next('diagnostic', ({ code }) => code === 'model_unavailable')
  })
})

describe('other settings', () => {
  test('a lower budget ends a running turn', async () => {
    const { model, client, change, wasUnloaded } = await atWork()
    model.add(() => change({ budget: { turn: { steps: 1 } } }).then(() => read))
    expect(await client.send('one', 'Go')).toMatchObject({ status: 'limit' })
    expect(wasUnloaded()).toBe(false)
  })

  test.each([
    ['a tool that is turned off', { shell: false }],
    ['a new guard hook', { 'command-hooks': { hooks: { PreToolUse: [] } } }],
    ['a removed variable', {}],
    ['a removed allowance', { workspace: { env: { TOKEN: 'x' } } }, { allow: {} }],
  ])('%s interrupts a turn before its next call', async (name, next, fields) => {
    const first = { workspace: { env: { TOKEN: 'x' } } }
    const { model, client, change, lastStatus } = await atWork(first)
    const options = name === 'a removed variable' ? next : { ...first, ...next }
    model.add(() => change(options, fields).then(() => read))
    expect(await client.send('one', 'Go')).toMatchObject({ status: 'interrupted' })
    expect(lastStatus('Read')).toBe('cancelled')
  })

  test('a new allowance, server or prompt ends no job', async () => {
    const { client, change, wasUnloaded, expectJob } = await withJob()
    const mcp = { servers: { more: { command: 'true' } } }
    const allow = { unconfinedShell: true, admin: true }
    await change({ mcp, cron: {}, 'system-prompt': { append: 'Be brief.' } }, { allow })
    expect(await client.call('one', 'mode.set', { mode: 'auto' })).toEqual({ mode: 'auto' })
    expect(wasUnloaded()).toBe(false)
    expectJob()
  })

  test('a plugin that takes the place of a default one can follow its options', async () => {
    const heard = []
    const own = {
      name: 'own-fetch',
      replaces: 'web-fetch',
      uses: [LiveOptions],
      setup: ({ optional }) =>
        optional(LiveOptions).follow('web-fetch', next => heard.push(next) > 0),
    }
    const { model, client, change } = await atWork({}, { plugins: () => [own] })
    model.add(() => change({ 'web-fetch': { maxBytes: 5000 } }).then(() => read), 'Done.')
    expect(await client.send('one', 'Go')).toMatchObject({ status: 'done' })
    expect(heard).toEqual([{ maxBytes: 5000 }])
  })
})
