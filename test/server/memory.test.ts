import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { Residency } from 'taploop/plugins'
import { tenantHome } from 'taploop/server'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { deferred, never } from '../support/fixtures.ts'
import { startServer } from '../support/server.ts'
import { connect, eventually, logged, numbers, outcomeOf, withSession } from './wire.ts'

const isLoaded = (it, id) =>
  logged(it, 'session.loaded', id).length > logged(it, 'session.unloaded', id).length

/** Resolves once a session that was opened after all others has left memory. */
async function swept(it, client) {
  const { id } = await client.request('openSession')
  await eventually(() => !isLoaded(it, id))
}

test('an idle session and then its engine leave memory, and a listener does not notice', async () => {
  const it = await startServer({ script: ['One', 'Two'], idleMs: 0 })
  const client = await withSession(it)
  const stream = await client.listen('one')
  await client.send('one', 'First')
  const count = logged(it, 'engine.unloaded').length
  await eventually(() => !isLoaded(it, 'one') && logged(it, 'engine.unloaded').length > count)

  const { lastEvent } = await client.send('one', 'Second')
  expect((await stream.through(lastEvent)).map(({ seq }) => seq)).toEqual(numbers(1, lastEvent))
  expect(it.alice.model.requests[1].messages).toHaveLength(3)
})

test("a turn or a plugin's live work keeps a session", async () => {
  const live = new Set(['two'])
  const plugin = {
    name: 'worker',
    uses: [Residency],
    apply: ({ optional, session }) =>
      void optional(Residency).keepWhile(() => live.has(session.id)),
  }
  const reply = deferred()
  const it = await startServer({
    script: [() => reply.promise],
    idleMs: 0,
    plugins: () => [plugin],
  })
  const client = await withSession(it)
  await client.request('openSession', { id: 'two' })
  const sent = client.send('one', 'Hi')
  await swept(it, client)
  expect(isLoaded(it, 'two')).toBe(true)
  reply.resolve('Whole')
  expect(await sent).toMatchObject({ status: 'done' })
  live.clear()
  await eventually(() => !isLoaded(it, 'two'))
})

const loop = 'until [ -e go ]; do sleep 0.02; done; touch gone'

test.each([
  ['background task', { command: loop, run_in_background: true }],
  ['job that a command left', { command: `(${loop}) &` }],
])('a %s keeps a session until it ends', async (_name, input) => {
  const it = await startServer({
    script: [call('Bash', input), 'Started', 'Seen'],
    idleMs: 0,
    tenant: { allow: { unconfinedShell: true }, options: { permissions: { mode: 'bypass' } } },
  })
  const client = await withSession(it)
  await client.send('one', 'Start it')
  await swept(it, client)
  expect(isLoaded(it, 'one')).toBe(true)
  writeFileSync(join(it.alice.root, 'go'), '')
  await eventually(() => !isLoaded(it, 'one'))
  expect(existsSync(join(it.alice.root, 'gone'))).toBe(true)
})

test.each([
  ["a tenant's", { tenant: { limits: { openSessions: 2 } } }],
  ["the server's", { maxOpenSessions: 2 }],
])('at %s cap an idle session makes room, and a working one never', async (_name, options) => {
  const it = await startServer({ script: never, ...options })
  const client = await withSession(it)
  const work = id => void client.send(id, 'Hi').catch(() => {})
  work('one')
  await client.request('openSession', { id: 'two' })
  await client.request('openSession', { id: 'three' })
  expect(['one', 'two', 'three'].map(id => isLoaded(it, id))).toEqual([true, false, true])

  work('three')
  expect(await outcomeOf(client.request('openSession', { id: 'four' }))).toBe('limit_reached')
  expect(await outcomeOf(client.send('two', 'Hi'))).toBe('limit_reached')
  expect((await client.request('listSessions')).sessions).toHaveLength(3)
})

test("options that forbid nothing wait for a session's turn to end", async () => {
  const reply = deferred()
  const it = await startServer({ script: [() => reply.promise] })
  const client = await withSession(it)
  const sent = client.send('one', 'Hi')
  await eventually(() => it.alice.model.requests.length)
  const tenant = await it.server.tenants.get('alice')
  await it.server.tenants.set({ ...tenant, options: { cron: {} } })
  expect(await outcomeOf(client.call('one', 'cron.list'))).toBe('unknown_action')
  reply.resolve('Whole')
  expect(await sent).toMatchObject({ status: 'done' })
  expect(await client.call('one', 'cron.list')).toEqual([])
})

test("what lies in a tenant's state folder is its alone", async () => {
  const it = await startServer()
  const folder = join(tenantHome(it.home, 'alice'), 'plugins/kit/commands')
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, 'ship.md'), 'Ship it')
  const bob = await connect(it, it.bob.key)
  await bob.request('openSession', { id: 'one' })
  const commands = async client => JSON.stringify(await client.call('one', 'command.list'))
  expect(await commands(await withSession(it))).toContain('kit:ship')
  expect(await commands(bob)).not.toContain('kit:ship')
})

test('an engine that cannot start tells only the operator why, and is tried again', async () => {
  let broken = [{ name: 'needy', needs: [{ name: 'absent' }] }]
  const it = await startServer({ plugins: () => broken })
  const client = await connect(it, it.alice.key)
  expect(await outcomeOf(client.request('openSession'))).toBe('tenant_misconfigured')
  expect(logged(it, 'engine.failed')[0].message).toContain('absent')
  broken = []
  expect(await outcomeOf(client.request('openSession'))).toBe('ok')
})

test('a listener holds nothing of a session that has been unloaded', async () => {
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc')
  const agents = []
  const spy = { name: 'spy', apply: ({ agent }) => void agents.push(new WeakRef(agent)) }
  const it = await startServer({ plugins: () => [spy] })
  const client = await withSession(it)
  await client.listen('one')
  await client.send('one', '/help')
  await client.request('closeSession', { sessionId: 'one' })
  await eventually(() => {
    collect()
    return !agents[0].deref()
  })
})

test('after an idle spell, the model is told once which shell variables it has lost', async () => {
  const tenant = { allow: { unconfinedShell: true }, options: { permissions: { mode: 'bypass' } } }
  const exporting = { calls: [{ name: 'Bash', input: { command: 'cd .; export STAGE=test' } }] }
  const it = await startServer({ idleMs: 0, tenant, script: [exporting, 'One.', 'Two.', 'Three.'] })
  const client = await withSession(it)
  const notes = () =>
    JSON.stringify(it.alice.model.requests.at(-1).messages).match(/are gone: [^.]*/g)
  const told = []
  for (const input of ['Export it', 'Deploy', 'Again']) {
    await client.send('one', input)
    told.push(notes())
    await eventually(async () => (await it.server.sessions.load()).sessions === 0)
  }
  expect(told).toEqual([null, ['are gone: STAGE'], ['are gone: STAGE']])
})
