import { once } from 'node:events'
import { connect } from 'taploop/client'
import { expect, onTestFinished, test, vi } from 'vitest'
import { WebSocketServer } from 'ws'
import { deferred, never } from '../../support/fixtures.ts'
import { badNetwork } from '../../support/proxy.ts'
import { nextState, testClient } from './support.ts'

const key = 'tlk_dummy_key'
const refusal = (code, more) => ({ error: { code, message: 'No.', ...more } })
const done = { result: { status: 'done', text: 'Hi', lastEvent: 0 } }

/** A server whose answers to each method are played in order. An answer may be a function. */
async function playedServer(script = {}) {
  const usual = {
    hello: { protocol: 1, tenant: 'alice', limits: {} },
    openSession: { id: 's', token: 't' },
    getSession: { id: 's', busy: false, lastEvent: 0, messages: [] },
  }
  const frames = []
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  server.on('connection', (socket, request) =>
    socket.on('message', async text => {
      const frame = JSON.parse(text)
      frames.push({ ...frame, url: request.url })
      const next = script[frame.method]?.shift() ?? { result: usual[frame.method] ?? {} }
      const answer = typeof next === 'function' ? await next(socket) : next
      if (answer) socket.send(JSON.stringify({ id: frame.id, ...answer }))
    }),
  )
  await once(server, 'listening')
  onTestFinished(() => server.close())
  const paramsOf = method => frames.filter(f => f.method === method).map(({ params }) => params)
  return { url: `http://127.0.0.1:${server.address().port}`, frames, paramsOf }
}

const drop = socket => socket.terminate()

test('a refused or unanswered request is repeated under the same request id', async () => {
  const passing = ['rate_limited', 'draining', 'unavailable'].map(code => refusal(code))
  const { url, paramsOf, frames } = await playedServer({
    hello: [refusal('draining')],
    openSession: [drop],
    send: [...passing, drop, done],
  })
  const session = await (await testClient({ url, key })).openSession()
  expect(await session.send('Hi')).toEqual({ status: 'done', text: 'Hi' })
  for (const [method, field, attempts] of [
    ['send', 'requestId', 5],
    ['openSession', 'id', 2],
  ]) {
    const ids = paramsOf(method).map(params => params[field])
    expect(ids).toEqual(Array(attempts).fill(ids[0]))
    expect(ids[0]).toMatch(/^\w{32}$/)
  }
  expect(new Set(frames.map(frame => frame.url))).toEqual(new Set(['/v1/ws']))
})

test("other errors, and a plugin's own, are the last word", async () => {
  const call = [refusal('unknown_action'), refusal('rate_limited', { plugin: 'mine' })]
  const { url } = await playedServer({ call })
  const session = await (await testClient({ url, key })).openSession()
  await expect(session.call('a')).rejects.toMatchObject({ code: 'unknown_action' })
  await expect(session.call('b')).rejects.toMatchObject({ code: 'rate_limited', plugin: 'mine' })
  await expect(session.call('c', { big: 1n })).rejects.toMatchObject({ code: 'invalid_request' })
})

test('a request that is refused for too long is rejected, and the client goes on', async () => {
  const { url } = await playedServer({ listSessions: Array(1000).fill(refusal('rate_limited')) })
  const client = await testClient({ url, key, giveUpMs: 5 })
  await expect(client.listSessions()).rejects.toMatchObject({ code: 'rate_limited' })
  expect(client.state.type).toBe('connected')
})

test('a delete whose answer was lost succeeds', async () => {
  const gone = refusal('unknown_session')
  const { url } = await playedServer({ deleteSession: [drop, gone, gone] })
  const client = await testClient({ url, key })
  await client.deleteSession('s')
  await expect(client.deleteSession('s')).rejects.toMatchObject({ code: 'unknown_session' })
})

test('an interrupt takes back a send that the server has only refused', async () => {
  const { url, paramsOf } = await playedServer({ send: [refusal('rate_limited')] })
  const client = await testClient({ url, key, minDelayMs: 1e6, maxDelayMs: 1e6 })
  const session = await client.openSession()
  const sent = session.send('Hi')
  await session.interrupt()
  expect(await sent).toMatchObject({ status: 'interrupted', returned: [{ text: 'Hi' }] })
  expect([paramsOf('send').length, session.busy]).toEqual([1, false])
})

test('a stream that the server still counts on a dead connection is asked for again', async () => {
  const resumed = deferred()
  const full = refusal('limit_reached')
  const events = [full, drop, full, () => resumed.resolve()]
  const client = await testClient({ url: (await playedServer({ events })).url, key })
  await expect(client.openSession()).rejects.toMatchObject({ code: 'limit_reached' })
  client.openSession().catch(() => {})
  await resumed.promise
  expect(events).toEqual([])
})

test('a silent link is replaced, and a quiet one that answers pings is kept', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] })
  onTestFinished(() => vi.useRealTimers())
  const { url, paramsOf } = await playedServer()
  const network = await badNetwork(url)
  const client = await testClient({ url: network.url, key })
  for (let beat = 0; beat < 3; beat++) {
    vi.advanceTimersByTime(30_000)
    await client.listSessions()
  }
  expect([paramsOf('ping').length, network.counts.connections]).toEqual([3, 1])

  network.stall()
  const states = []
  client.onState(state => states.push(state))
  const listed = client.listSessions()
  vi.advanceTimersByTime(45_000)
  await listed
  expect(states).toMatchObject([
    { type: 'reconnecting', attempt: 1, error: { code: 'connection_failed' } },
    { type: 'connected' },
  ])
})

test.each([
  ['close', 'closed', 'client_closed'],
  ['a long outage', 'failed', 'connection_lost'],
])('after %s, all that waits and all that follows is rejected', async (_cause, type, code) => {
  const answered = { result: { ...done.result, lastEvent: 7 } }
  const { url } = await playedServer({ send: [answered, never], call: [never] })
  const network = await badNetwork(url)
  const client = await testClient({ url: network.url, key, giveUpMs: 5 })
  const session = await client.openSession()
  const waits = [
    session.send('Its events never come'),
    session.send('No answer'),
    session.call('a'),
  ]
  await client.listSessions()
  const ended = nextState(client, type)
  if (type === 'closed') void client.close()
  else network.outage()
  const before = await Promise.allSettled(waits)
  await ended
  const after = await Promise.allSettled([session.refresh(), client.openSession()])
  expect([...before, ...after].map(({ reason }) => reason.code)).toEqual(Array(5).fill(code))
  expect([client.state.type, session.busy]).toEqual([type, false])
  await session.close()
})

test('connect says at once what is wrong with the server', async () => {
  const hello = [
    { result: { protocol: 2 } },
    socket => socket.send('<html>'),
    refusal('limit_reached'),
  ]
  const network = await badNetwork((await playedServer({ hello })).url)
  const failure = () => connect({ url: network.url, key }).catch(error => error)
  expect((await failure()).code).toBe('unsupported_protocol')
  expect((await failure()).message).toMatch(/does not speak Taploop's protocol/)
  expect((await failure()).code).toBe('limit_reached')
  network.outage()
  expect((await failure()).message).toMatch(/^Cannot connect to 127\.0\.0\.1:\d+: .* is running\.$/)
})
