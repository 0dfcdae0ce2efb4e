import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { never } from '../support/fixtures.ts'
import { startServer } from '../support/server.ts'
import { connect, eventually, logged, numbers, outcomeOf, withSession } from './wire.ts'

const start = script => startServer({ script, tenant: { limits: { historyBytes: 100_000 } } })
const large = { junk: 'x'.repeat(40_000) }
const send = (client, sessionId, options = large, requestId = crypto.randomUUID()) =>
  outcomeOf(client.request('send', { sessionId, requestId, input: 'Hi', options }))

test('input is refused at historyBytes, and /clear makes room, also for a later load', async () => {
  const it = await start(() => 'Yes')
  const client = await withSession(it)
  expect([await send(client, 'one'), await send(client, 'one')]).toEqual(['ok', 'ok'])
  expect(await send(client, 'one', large, 'refused')).toBe('limit_reached')
  await client.send('one', '/clear')
  expect(await send(client, 'one', large, 'refused')).toBe('ok')
  await client.request('closeSession', { sessionId: 'one' })
  expect([await send(client, 'one'), await send(client, 'one')]).toEqual(['ok', 'limit_reached'])

  const bob = await connect(it, it.bob.key)
  await bob.request('openSession', { id: 'one' })
  expect(await send(bob, 'one', { junk: Array(5000).fill({}) })).toBe('limit_reached')
  expect(await send(bob, 'one', { junk: '語'.repeat(60_000) })).toBe('limit_reached')
  expect(await send(bob, 'one', { junk: 'x'.repeat(60_000) })).toBe('ok')
})

/** A tenant with files of about 40,000 characters, and the calls that read them. */
async function withFiles() {
  const it = await start([])
  const reads = numbers(1, 10).map(number => {
    writeFileSync(
      join(it.alice.root, `${number}.txt`),
      `${String(number).repeat(999)}\n`.repeat(40),
    )
    return call('Read', { file_path: `${number}.txt` })
  })
  return { it, reads, client: await withSession(it) }
}
const stopped = {
  status: 'limit',
  error: { code: 'limit_reached', message: expect.stringMatching(/historyBytes.*\/clear/) },
}

test.each(['/clear', '/compact'])(
  'a turn that reads past historyBytes stops, and after a load %s makes room',
  async command => {
    const { it, reads, client } = await withFiles()
    it.alice.model.add(...reads.slice(0, 3))
    expect(await client.send('one', 'Read them')).toMatchObject(stopped)
    expect(it.alice.model.requests).toHaveLength(3)

    await client.request('closeSession', { sessionId: 'one' })
    expect(await outcomeOf(client.send('one', 'Go on'))).toBe('limit_reached')
    expect((await client.request('getSession', { sessionId: 'one' })).messages).toHaveLength(7)
    expect(await client.send('one', '/help')).toMatchObject({ status: 'done' })
    it.alice.model.add(...Array(2).fill('Three files were read.'))
    expect(await client.send('one', command)).toMatchObject({ status: 'done' })
    expect(await client.send('one', 'Go on')).toMatchObject({ status: 'done' })
  },
)

test("a sub-agent's history counts until its work is done", async () => {
  const { it, reads, client } = await withFiles()
  it.alice.model.add(
    call('Agent', { description: 'd', prompt: 'p' }),
    ...reads.slice(0, 3),
    'Done.',
  )
  const stream = await client.listen('one')
  expect(await client.send('one', 'Delegate')).toMatchObject({ status: 'done', text: 'Done.' })
  expect(await stream.next('subagent.ended')).toMatchObject(stopped)
})

test('idle sessions make room for input, and for a session that is loaded', async () => {
  const it = await start(() => 'Yes')
  const client = await withSession(it)
  for (const id of ['one', 'two', 'three']) {
    await client.request('openSession', { id })
    expect(await send(client, id)).toBe('ok')
  }
  const unloaded = () => logged(it, 'session.unloaded').map(({ sessionId }) => sessionId)
  await eventually(() => unloaded().length > 0)
  await client.request('getSession', { sessionId: 'one' })
  await eventually(() => unloaded().length > 1)
  expect(unloaded()).toEqual(['one', 'two'])
})

test('input that waits counts, though its client has stopped waiting', async () => {
  const client = await withSession(await start(never))
  for (const id of ['a', 'b']) {
    const params = { sessionId: 'one', requestId: id, input: 'Hi', options: large }
    client.socket.send(JSON.stringify({ id, method: 'send', params }))
    await client.request('getSession', { sessionId: 'one' })
    client.socket.send(JSON.stringify({ id, method: 'cancel' }))
  }
  await client.request('openSession', { id: 'two' })
  expect(await send(client, 'two')).toBe('limit_reached')
})

test("a stream's first frames are small, so that a link that soon breaks gets ahead", async () => {
  const client = await withSession(await startServer({ script: ['word '.repeat(2000)] }))
  const { lastEvent } = await client.send('one', 'Go')
  const stream = await client.listen('one', 0)
  expect((await stream.through(lastEvent)).map(({ seq }) => seq)).toEqual(numbers(1, lastEvent))
  const sizes = client.frames.filter(frame => frame.events).map(each => JSON.stringify(each).length)
  expect(sizes[0]).toBeLessThan(600)
  expect(sizes.length).toBeLessThan(20)
})

test("Recall's index gives way at historyBytes, and holds nothing of another tenant", async () => {
  const { it, reads, client } = await withFiles()
  const search = call('Recall', { query: 'marmot' })
  const found = ({ model }) => model.requests.at(-1).messages.at(-1).results[0].content[0].text
  it.alice.model.add(reads[0], search, search, 'Done.')
  expect(await client.send('one', 'A marmot')).toMatchObject({ status: 'done' })
  expect(found(it.alice)).toContain('A marmot')

  const bob = await connect(it, it.bob.key)
  await bob.request('openSession', { id: 'one' })
  it.bob.model.add(search, 'Done.')
  await bob.send('one', 'Go')
  expect(found(it.bob)).toMatch(/^Nothing earlier/)
})
