import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startServer } from '../support/server.ts'
import { eventually, logged, numbers, outcomeOf, withSession } from './wire.ts'

/** While `isFull`, each write of a text that `matches` gets half-way, and fails. */
function fillable(matches = () => true) {
  const disk = { isFull: false }
  const { writeFileSync } = fs
  const spies = ['appendFileSync', 'writeFileSync'].map(name =>
    vi.spyOn(fs, name).mockImplementation((file, data, options) => {
      const fails = disk.isFull && data.length > 0 && matches(String(data))
      const flag = name === 'appendFileSync' ? 'a' : 'w'
      const given = typeof options === 'string' ? { encoding: options } : options
      writeFileSync(file, fails ? data.slice(0, data.length / 2) : data, { flag, ...given })
      if (fails) throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' })
    }),
  )
  syncBuiltinESMExports()
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore()
    syncBuiltinESMExports()
  })
  return disk
}

const readiness = async ({ port }) => (await fetch(`http://127.0.0.1:${port}/readyz`)).status

/** A turn whose model fills the disk as it answers. */
async function stuck(matches) {
  const disk = fillable(matches)
  const it = await startServer()
  const client = await withSession(it)
  const stream = await client.listen('one', 0)
  it.alice.model.add(() => {
    disk.isFull = true
    return 'The answer.'
  })
  const sent = client.send('one', 'Hi', 'first')
  await eventually(() => logged(it, 'disk.full').length > 0)
  return { disk, it, client, stream, sent }
}

test.each([
  ['every write', () => true],
  ['the log', text => text.includes('"role":"assistant"')],
  ['the events', text => text.includes('"type":"turn.ended"')],
  ["the send's result", text => text.includes('"lastEvent"')],
])('a turn ends well once there is room for %s', async (_what, matches) => {
  const { disk, it, client, stream, sent } = await stuck(matches)
  expect(await readiness(it)).toBe(503)
  disk.isFull = false
  const result = await sent
  expect(result).toMatchObject({ status: 'done', text: 'The answer.' })
  const events = await stream.through(result.lastEvent)
  expect(events.map(({ seq }) => seq)).toEqual(numbers(1, events.length))
  expect(events.filter(({ type }) => type === 'turn.ended')).toMatchObject([{ status: 'done' }])
  expect(await readiness(it)).toBe(200)

  await it.restart()
  const later = await withSession(it)
  expect(await later.send('one', 'Hi', 'first')).toEqual(result)
  expect((await later.request('getSession', { sessionId: 'one' })).messages).toHaveLength(2)
  client.socket.close()
})

test('a session that is closed while the disk is full loses nothing', async () => {
  const { disk, client, stream, sent } = await stuck()
  const closed = client.request('closeSession', { sessionId: 'one' })
  await client.request('listSessions', {})
  disk.isFull = false
  await Promise.all([sent, closed, stream.next('turn.ended')])
  const { messages } = await client.request('getSession', { sessionId: 'one' })
  expect(messages[1].content).toEqual([{ type: 'text', text: 'The answer.' }])
})

test('a request that cannot start is told to try again, and the server can still stop', async () => {
  const { it, client, sent } = await stuck()
  sent.catch(() => {})
  expect(await outcomeOf(client.request('getSession', { sessionId: 'one' }))).toBe('unavailable')
  await it.server.close()
  expect(logged(it, 'session.unloaded')).toHaveLength(1)
})

test("a checkpoint's blob waits for room", async () => {
  const it = await startServer()
  const client = await withSession(it)
  fs.writeFileSync(join(it.alice.root, 'old.txt'), randomBytes(100_000).toString('hex'))
  const { mkdir } = fs.promises
  const full = Object.assign(new Error('no space left on device'), { code: 'ENOSPC' })
  const spy = vi
    .spyOn(fs.promises, 'mkdir')
    .mockImplementation((path, how) =>
      `${path}`.endsWith('.blobs') ? Promise.reject(full) : mkdir(path, how),
    )
  const makeRoom = () => {
    spy.mockRestore()
    syncBuiltinESMExports()
  }
  syncBuiltinESMExports()
  onTestFinished(makeRoom)
  const file_path = 'old.txt'
  await client.request('call', {
    sessionId: 'one',
    action: 'mode.set',
    args: { mode: 'accept-edits' },
  })
  it.alice.model.add(
    { calls: [{ name: 'Read', input: { file_path, limit: 1 } }] },
    { calls: [{ name: 'Write', input: { file_path, content: 'new', discard_unread: true } }] },
    'Done.',
  )
  const sent = client.send('one', 'Replace it', 'first')
  await eventually(() => logged(it, 'disk.full').length > 0)
  makeRoom()
  expect(await sent).toMatchObject({ status: 'done' })
  const blobs = join(it.home, 'tenants/alice/sessions/one.blobs')
  expect(fs.readdirSync(blobs)).toHaveLength(1)
})
