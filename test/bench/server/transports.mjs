// For each transport: one connection, whose `open(id, onEvent)` gives a session's `send`.
import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'

export const transports = {
  async websocket({ url }, key) {
    const { connect } = await import('taploop/client')
    const client = await connect({ url, key })
    const states = []
    client.onState(state => states.push(state))
    return {
      async open(id, onEvent) {
        const session = await client.openSession({ id, after: 0, history: false })
        session.on(onEvent)
        return input => session.send(input)
      },
      close() {
        assert.deepEqual(states, [], 'The connection was lost.')
        return client.close()
      },
    }
  },

  async grpc({ grpcPort }, key) {
    const { createClient } = await import('@connectrpc/connect')
    const { createGrpcTransport, Http2SessionManager } = await import('@connectrpc/connect-node')
    const { Taploop } = await import('../../../server/grpc/generated/taploop/v1/taploop_pb.ts')
    const baseUrl = `http://127.0.0.1:${grpcPort}`
    const sessionManager = new Http2SessionManager(baseUrl)
    const client = createClient(Taploop, createGrpcTransport({ baseUrl, sessionManager }))
    const closing = new AbortController()
    const options = { headers: { authorization: `Bearer ${key}` } }
    return {
      async open(sessionId, onEvent) {
        await client.openSession({ id: sessionId }, options)
        const accepted = Promise.withResolvers()
        let ended
        async function follow() {
          const request = { sessionId, after: 0n }
          const signal = AbortSignal.any([closing.signal])
          for await (const { events } of client.events(request, { ...options, signal })) {
            accepted.resolve()
            for (const { seq, type, bodyJson } of events) {
              onEvent({ ...JSON.parse(bodyJson || '{}'), seq: Number(seq), type })
              if (type === 'turn.ended') ended.resolve()
            }
          }
        }
        follow().catch(error => assert(closing.signal.aborted, error))
        await accepted.promise
        return async value => {
          ended = Promise.withResolvers()
          const request = { sessionId, requestId: randomUUID(), input: { case: 'text', value } }
          return (await Promise.all([client.send(request, options), ended.promise]))[0]
        }
      },
      close() {
        closing.abort()
        sessionManager.abort()
      },
    }
  },
}
