import { once } from 'node:events'
import { connect, constants, createServer } from 'node:http2'
import { Readable } from 'node:stream'
import { setImmediate } from 'node:timers/promises'
import { create, toBinary } from '@bufbuild/protobuf'
import { Code, createClient } from '@connectrpc/connect'
import { createGrpcTransport, Http2SessionManager } from '@connectrpc/connect-node'
import { TaploopError } from 'taploop'
import { defaultLimits } from 'taploop/server'
import { expect, onTestFinished, test } from 'vitest'
import {
  EventsRequestSchema,
  Taploop,
} from '../../../server/grpc/generated/taploop/v1/taploop_pb.ts'
import { grpcHandler } from '../../../server/grpc/index.ts'
import { deferred, never, tapping } from '../../support/fixtures.ts'
import { badNetwork } from '../../support/proxy.ts'
import { startServer } from '../../support/server.ts'

const start = options => startServer({ listen: { grpcPort: 0 }, ...options })

function clientOf(port, credential) {
  const baseUrl = `http://127.0.0.1:${port}`
  const sessionManager = new Http2SessionManager(baseUrl)
  onTestFinished(() => sessionManager.abort())
  const authorize = next => request => {
    if (credential) request.header.set('authorization', `Bearer ${credential}`)
    return next(request)
  }
  const transport = createGrpcTransport({ baseUrl, sessionManager, interceptors: [authorize] })
  return createClient(Taploop, transport)
}

/** A unary call's answer, or a stream's first. */
const first = answer => answer[Symbol.asyncIterator]?.().next() ?? answer
const refusalOf = answer =>
  first(answer).then(
    () => 'answered',
    error => [error.metadata.get('taploop-code'), error.code],
  )
const say = (sessionId, value, requestId = 'r1') => ({
  sessionId,
  requestId,
  input: { case: 'text', value },
})

/** The handler by itself, before an Api that admits anyone. */
async function serving(api, options, limits) {
  const authenticate = async () => ({ tenant: 'a', limits: { ...defaultLimits, ...limits } })
  const arriving = () => ({ take() {}, release() {} })
  const server = createServer(grpcHandler({ authenticate, arriving, ...api }, options))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return { server, port: server.address().port }
}

function bareConnection(port) {
  const connection = connect(`http://127.0.0.1:${port}`).on('error', () => {})
  onTestFinished(() => connection.destroy())
  return (method, headers) =>
    connection
      .request({
        ':method': 'POST',
        ':path': `/taploop.v1.Taploop/${method}`,
        'content-type': 'application/grpc',
        authorization: 'Bearer key',
        ...headers,
      })
      .on('error', () => {})
}

const framed = bytes => Buffer.from([0, 0, 0, 0, bytes.length, ...bytes])
const eventsRequest = framed(toBinary(EventsRequestSchema, create(EventsRequestSchema)))
const headersOf = async stream => (await once(stream, 'response'))[0]

test('no RPC gives anything without a credential, or to another tenant or session', async () => {
  const { grpcPort, alice, bob } = await start({ script: ['The secret plan.'] })
  const owner = clientOf(grpcPort, alice.key)
  const other = clientOf(grpcPort, bob.key)
  await owner.openSession({ id: 'private' })
  await owner.send(say('private', 'Plan it'))
  const before = await owner.getSession({ sessionId: 'private' })
  const tokenOf = async (client, id) => clientOf(grpcPort, (await client.openSession({ id })).token)
  const tokens = [await tokenOf(other, 'bobs'), await tokenOf(owner, 'sibling')]
  const strangers = [clientOf(grpcPort), clientOf(grpcPort, 'no-key')]
  const request = { ...say('private', 'Again'), id: 'private', action: 'mode.get', after: 0n }
  const unknown = ['unknown_session', Code.NotFound]
  const aboutTenant = ['openSession', 'listSessions']

  expect(Taploop.methods).toHaveLength(9)
  for (const { localName: rpc } of Taploop.methods) {
    const ask = client => refusalOf(client[rpc](request))
    const keyOnly = [...aboutTenant, 'deleteSession'].includes(rpc)
    for (const stranger of strangers)
      expect(await ask(stranger), rpc).toEqual(['unauthenticated', Code.Unauthenticated])
    for (const token of tokens)
      expect(await ask(token), rpc).toEqual(
        keyOnly ? ['access_denied', Code.PermissionDenied] : unknown,
      )
    if (!aboutTenant.includes(rpc)) expect(await ask(other), rpc).toEqual(unknown)
  }
  expect((await other.listSessions({})).sessions.map(({ id }) => id)).not.toContain('private')
  const namesake = await tokenOf(other, 'private')
  expect((await namesake.getSession({ sessionId: 'private' })).messagesJson).toBe('[]')
  expect(await owner.getSession({ sessionId: 'private' })).toEqual(before)
  expect(before.messagesJson).toContain('The secret plan.')
})

test('each RPC does what the Api does, and what plugins define stays JSON', async () => {
  const echo = tapping('echo', hooks =>
    hooks.action.tap('echo', (name, args) => (name === 'echo' ? { args } : undefined)),
  )
  const { grpcPort, alice } = await start({
    script: [{ text: 'Hello 🌍', usage: { inputTokens: 7, outputTokens: 2 } }],
    tenant: { allow: { admin: true } },
    plugins: () => [echo],
  })
  const client = clientOf(grpcPort, alice.key)
  const { session } = await client.openSession({ interactive: false })
  const sessionId = session.id
  expect(session).toMatchObject({ cwd: '.', interactive: false, busy: false })

  const input = { case: 'contentJson', value: '[{"type":"text","text":"Hi"}]' }
  const result = await client.send({ sessionId, requestId: 'r1', input })
  expect(result).toMatchObject({ status: 'done', text: 'Hello 🌍', usage: { inputTokens: 7n } })
  expect(await client.send({ sessionId, requestId: 'r1', input })).toEqual(result)

  const events = []
  for await (const batch of client.events({ sessionId, after: 0n })) {
    events.push(...batch.events)
    if (events.at(-1)?.seq >= result.lastEvent) break
  }
  expect(events.map(({ seq }) => Number(seq))).toEqual(events.map((_, index) => index + 1))
  const deltas = events.filter(({ type }) => type === 'text.delta')
  expect(deltas.map(({ bodyJson }) => JSON.parse(bodyJson).text).join('')).toBe('Hello 🌍')

  const called = await client.call({ sessionId, action: 'echo', argsJson: '[9007199254740991]' })
  expect(called.resultJson).toBe('{"args":[9007199254740991]}')
  expect((await client.getSession({ sessionId, withoutMessages: true })).messagesJson).toBe('')
  await client.interrupt({ sessionId })
  await client.closeSession({ sessionId })
  expect((await client.listSessions({})).sessions).toMatchObject([{ id: sessionId, title: 'Hi' }])
  await client.deleteSession({ sessionId })
  expect((await client.listSessions({})).sessions).toEqual([])
})

test('bad and oversized requests are refused with a code, and the connection goes on', async () => {
  const { grpcPort, alice } = await start({ tenant: { limits: { requestBytes: 2000 } } })
  const client = clientOf(grpcPort, alice.key)
  await client.openSession({ id: 's' })
  const invalid = ['invalid_request', Code.InvalidArgument]
  const tooLarge = ['too_large', Code.ResourceExhausted]
  const badJson = { sessionId: 's', action: 'mode.get', argsJson: '{' }
  expect(await refusalOf(client.call(badJson))).toEqual(invalid)
  expect(await refusalOf(client.send({ sessionId: 's', requestId: 'r' }))).toEqual(invalid)
  expect(await refusalOf(client.events({ sessionId: 's', after: -1n }))).toEqual(invalid)
  for (const size of [1990, 5_000_000])
    expect(await refusalOf(client.send(say('s', 'x'.repeat(size))))).toEqual(tooLarge)
  expect((await client.getSession({ sessionId: 's' })).messagesJson).toBe('[]')
})

test("a browser's request, or another protocol's, never reaches the Api", async () => {
  const asked = []
  const open = bareConnection((await serving({ authenticate: key => asked.push(key) })).port)
  const statusOf = async headers => (await headersOf(open('Send', headers).end()))[':status']
  expect(await statusOf({ origin: 'http://localhost' })).toBe(403)
  expect(await statusOf({ 'sec-fetch-site': 'none' })).toBe(403)
  expect(await statusOf({ ':method': 'OPTIONS' })).toBe(405)
  for (const type of ['json', 'proto', 'grpc-web', 'grpc+json', 'connect+proto'])
    expect(await statusOf({ 'content-type': `application/${type}` })).toBe(415)
  expect(asked).toEqual([])
})

test('bytes that are no message, and a method that does not exist, get a code', async () => {
  const open = bareConnection((await serving({})).port)
  for (const bytes of [
    framed([0xff, 0xff]),
    framed(Array(101).fill([48, 1]).flat()),
    Buffer.from([0, 0, 0]),
    Buffer.alloc(0),
  ]) {
    const stream = open('Send').end(bytes).resume()
    const ending = once(stream, 'trailers')
    const headers = await headersOf(stream)
    const [trailers] = headers['grpc-status'] ? [headers] : await ending
    expect(trailers['taploop-code']).toBe('invalid_request')
  }
  expect((await headersOf(open('Nothing').end()))['taploop-code']).toBe('unknown_method')
})

test("a connection counts against its tenant's limit until it closes", async () => {
  const { grpcPort, server, alice, bob } = await start()
  await server.tenants.update('alice', tenant => ({ ...tenant, limits: { connections: 1 } }))
  const held = connect(`http://127.0.0.1:${grpcPort}`)
  const headers = { ':method': 'POST', 'content-type': 'application/grpc' }
  await headersOf(held.request({ ...headers, authorization: `Bearer ${alice.key}` }).end())
  const second = clientOf(grpcPort, alice.key)
  const list = client => refusalOf(client.listSessions({}))
  expect(await list(second)).toEqual(['limit_reached', Code.ResourceExhausted])
  expect(await list(clientOf(grpcPort, bob.key))).toBe('answered')
  held.destroy()
  await expect.poll(() => list(second), { timeout: 30_000 }).toBe('answered')
})

test('requests that never finish arriving are limited in number', async () => {
  const open = bareConnection((await serving({}, {}, { requestsInFlight: 2 })).port)
  const streams = [open('Send'), open('Send'), open('Send')]
  expect((await headersOf(streams[2]))['taploop-code']).toBe('rate_limited')
})

test('an unexpected error has no detail, and any other fits in a trailer', async () => {
  const errors = [new Error('/srv/secret'), new TaploopError('naïve', '\ud800界'.repeat(9000))]
  const client = clientOf(
    (await serving({ request: () => Promise.reject(errors.shift()) })).port,
    'k',
  )
  await expect(client.listSessions({})).rejects.toMatchObject({ rawMessage: 'The server failed.' })
  const error = await client.listSessions({}).catch(error => error)
  expect(error.metadata.get('taploop-code')).toBe('na%C3%AFve')
  expect(encodeURIComponent(error.rawMessage).length).toBeLessThan(7000)
})

test('cancelling a send ends the wait, and the turn goes on', async () => {
  const [asked, answer] = [deferred(), deferred()]
  function script() {
    asked.resolve()
    return answer.promise
  }
  const { grpcPort, alice } = await start({ script })
  const client = clientOf(grpcPort, alice.key)
  await client.openSession({ id: 's' })
  const waiting = new AbortController()
  const sending = refusalOf(client.send(say('s', 'Go'), { signal: waiting.signal }))
  await asked.promise
  waiting.abort()
  expect(await sending).toEqual([null, Code.Canceled])
  expect((await client.getSession({ sessionId: 's' })).session.busy).toBe(true)
  answer.resolve('Done.')
  expect(await client.send(say('s', 'Go'))).toMatchObject({ status: 'done', text: 'Done.' })
})

test('revoking a key ends its streams', async () => {
  const { grpcPort, alice, server } = await start()
  const client = clientOf(grpcPort, alice.key)
  await client.openSession({ id: 's' })
  const stream = client.events({ sessionId: 's' })[Symbol.asyncIterator]()
  expect((await stream.next()).value.events).toEqual([])
  const ending = refusalOf(stream.next())
  await server.tenants.removeKey(alice.keyId)
  expect(await ending).toEqual(['unauthenticated', Code.Unauthenticated])
})

test('events are pulled only as fast as they are read, and no longer once it cancels', async () => {
  const released = deferred()
  let pulled = 0
  async function* events(_caller, _params, signal) {
    try {
      for (;;) {
        await setImmediate()
        yield [{ seq: ++pulled, type: 'text.delta', agentId: 'main', text: 'x'.repeat(20_000) }]
      }
    } finally {
      released.resolve(signal.aborted)
    }
  }
  const open = bareConnection((await serving({ events, request: never })).port)
  const stream = open('Events').end(eventsRequest)
  await headersOf(stream)
  // Each round trip gives the server turns of the event loop in which to pull more.
  for (let trip = 0; trip < 100; trip++) await headersOf(open('Nothing').end())
  expect(pulled).toBeLessThan(20)
  for (let size = 0; size < 1_000_000; size += stream.read()?.length ?? 0) await setImmediate()
  expect(pulled).toBeGreaterThanOrEqual(50)
  stream.close(constants.NGHTTP2_CANCEL)
  expect(await released.promise).toBe(true)
})

test('responses start small, and stay under the 4 MiB that clients take', async () => {
  const event = { type: 'text.delta', agentId: 'main', text: '界'.repeat(3000) }
  const batch = Array.from({ length: 1500 }, (_, seq) => ({ ...event, seq }))
  const { port } = await serving({ events: () => Readable.from([[], batch]) })
  const responses = []
  for await (const { events } of clientOf(port, 'k').events({})) responses.push(events)
  expect(responses.flat().map(({ seq }) => Number(seq))).toEqual(batch.map(({ seq }) => seq))
  expect(responses.slice(0, 2).map(({ length }) => length)).toEqual([0, 1])
  const largest = Math.max(...responses.map(({ length }) => length)) * 9100
  expect(largest).toBeGreaterThan(2 ** 20)
  expect(largest).toBeLessThan(4 * 2 ** 20)
})

test('a connection that has gone silent is dropped, and its streams are released', async () => {
  const released = deferred()
  async function* events(_caller, _params, signal) {
    network.stall()
    await once(signal, 'abort')
    released.resolve('released')
    yield []
  }
  const network = await badNetwork((await serving({ events }, { keepAliveMs: 100 })).port)
  bareConnection(network.port)('Events').end(eventsRequest)
  expect(await released.promise).toBe('released')
})

test('a stream that leaves a large event unread is reset, and released', async () => {
  const released = deferred()
  async function* events() {
    try {
      yield [{ seq: 1, type: 'text.delta', agentId: 'main', text: 'x'.repeat(2_000_000) }]
    } finally {
      released.resolve()
    }
  }
  const { port } = await serving({ events }, { keepAliveMs: 1000 })
  const stream = bareConnection(port)('Events').end(eventsRequest)
  await released.promise
  await new Promise(resolve => stream.resume().on('close', resolve))
  expect(stream.rstCode).toBe(constants.NGHTTP2_REFUSED_STREAM)
})
