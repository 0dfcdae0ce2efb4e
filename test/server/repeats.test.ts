import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { tenantHome } from 'taploop/server'
import { expect, onTestFinished, test, vi } from 'vitest'
import { watchDisk } from '../support/disk.ts'
import { startServer } from '../support/server.ts'
import { eventually, outcomeOf, withSession } from './wire.ts'

const schedule = { when: '0 9 1 1 *', prompt: 'Check' }
const folderOf = it => join(tenantHome(it.home, 'alice'), 'served/one.session')
const markers = (it, method) => readdirSync(folderOf(it)).filter(name => name.startsWith(method))

test('after a restart, a repeated action does not run again, and a repeated read does', async () => {
  const it = await startServer({ tenant: { options: { cron: {} } } })
  const before = await withSession(it)
  await before.call('one', 'cron.add', schedule, 'add')
  await before.call('one', 'cron.list', {}, 'list')
  await it.restart()
  const after = await withSession(it)
  expect(await outcomeOf(after.call('one', 'cron.add', schedule, 'add'))).toBe('call_lost')
  expect(await after.call('one', 'cron.list', {}, 'list')).toHaveLength(1)
})

test('nothing stays of an action once its id is forgotten', async () => {
  onTestFinished(() => void vi.useRealTimers())
  const it = await startServer()
  await (await withSession(it)).call('one', 'mode.set', { mode: 'plan' }, 'set')
  expect(markers(it, 'call')).toHaveLength(1)
  vi.setSystemTime(Date.now() + 11 * 60_000)
  await eventually(() => markers(it, 'call').length === 0)
})

test.skipIf(process.platform === 'win32')(
  "a send's id is on disk before its turn starts",
  async () => {
    const it = await startServer()
    const client = await withSession(it)
    const disk = await watchDisk()
    const path = join(folderOf(it), 'sends.jsonl')
    const sends = () => readFileSync(path, 'utf8').split('started').length - 1
    for (const count of [1, 2]) {
      it.alice.model.add(() => `${sends()} ${disk.holds(path)} ${disk.holds(folderOf(it))}`)
      expect(await client.send('one', 'Hi')).toMatchObject({ text: `${count} true true` })
    }
  },
)
