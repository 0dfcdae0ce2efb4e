import { createSecureServer, createServer, type Http2Session } from 'node:http2'
import type { Server } from 'node:net'
import { grpcHandler } from '../grpc/index.ts'
import type { Api, ListenOptions } from '../types.ts'

/** The gRPC listener. `part` tells its clients to start no more calls. */
export function grpcServer(api: Api, tls: ListenOptions['tls']): { server: Server; part(): void } {
  const options = {
    // In megabytes. The default would refuse calls while one large answer is being written.
    maxSessionMemory: 128,
    settings: { maxConcurrentStreams: 4096 },
  }
  const handler = grpcHandler(api)
  const server = tls
    ? createSecureServer({ ...options, ...tls }, handler)
    : createServer(options, handler)
  const sessions = new Set<Http2Session>()
  server.on('session', (session: Http2Session) => {
    sessions.add(session.once('close', () => sessions.delete(session)))
  })
  return {
    server,
    part() {
      for (const session of sessions) session.close()
    },
  }
}
