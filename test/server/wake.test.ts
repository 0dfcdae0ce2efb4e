import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { tenantHome } from 'taploop/server'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { startServer } from '../support/server.ts'
import { connect, eventually, logged, withSession } from './wire.ts'

const at = time => Date.parse(`2030-03-01T${time}Z`)
const isLoaded = it =>
  logged(it, 'session.loaded', 'one').length > logged(it, 'session.unloaded', 'one').length
const wakeOf = it =>
  JSON.parse(readFileSync(join(tenantHome(it.home, 'alice'), 'served/one.session/session.json')))
    .wake

beforeEach(() => void vi.useFakeTimers({ now: at('08:30'), toFake: ['Date'] }))
afterEach(() => vi.useRealTimers())

async function scheduled() {
  const tenant = { options: { cron: {} } }
  const it = await startServer({ script: () => 'Ran.', idleMs: 0, tenant })
  const client = await withSession(it)
  const { id } = await client.call('one', 'cron.add', { when: '0 * * * *', prompt: 'Check' })
  await eventually(() => !isLoaded(it))
  return { it, client, id }
}

test('a schedule fires though its session has left memory, and again after a restart', async () => {
  const { it } = await scheduled()
  vi.setSystemTime(at('09:00'))
  await eventually(() => it.alice.model.requests.length === 1 && !isLoaded(it))
  await it.restart()
  vi.setSystemTime(at('10:00'))
  await eventually(() => it.alice.model.requests.length === 2 && !isLoaded(it))

  const stream = await (await connect(it, it.alice.key)).listen('one', 0)
  await stream.next('cron.fired', ({ due }) => due === at('10:00'))
  const fired = stream.events().filter(({ type }) => type === 'cron.fired')
  expect(fired.map(({ due }) => due)).toEqual([at('09:00'), at('10:00')])
  expect(wakeOf(it)).toBe(at('11:00'))
})

test('a session is not woken once its schedule is removed', async () => {
  const { it, client, id } = await scheduled()
  expect(wakeOf(it)).toBe(at('09:00'))
  await client.call('one', 'cron.remove', { id })
  expect(wakeOf(it)).toBeUndefined()
})

test('what a plugin asked for is forgotten at the first load without that plugin', async () => {
  const { it } = await scheduled()
  await it.server.tenants.set({ name: 'alice', root: it.alice.root })
  vi.setSystemTime(at('09:00'))
  await eventually(() => wakeOf(it) === undefined)
  expect(it.alice.model.requests).toEqual([])
})

test('turning cron off stops a schedule whose turns leave its session no idle moment', async () => {
  const { it } = await scheduled()
  const { model, root } = it.alice
  model.add(({ signal }) => once(signal, 'abort').then(() => 'Too late.'))
  vi.setSystemTime(at('09:00'))
  await eventually(() => model.requests.length === 1)
  vi.setSystemTime(at('10:00'))
  await it.server.tenants.set({ name: 'alice', root })
  await eventually(() => !isLoaded(it))
  expect(model.requests).toHaveLength(1)
})
