import { createServer } from 'node:http2'
import net from 'node:net'
import tls from 'node:tls'
import { Connections } from '../grpc/connections.ts'
import { grpcHandler } from '../grpc/index.ts'
import type { Api, ListenOptions } from '../types.ts'

/** The gRPC listener. `part` tells its clients to start no more calls. */
export function grpcServer(
  api: Api,
  secure: ListenOptions['tls'],
): { server: net.Server; part(): void } {
  const options = {
    // In megabytes. The default would refuse calls while one large answer is being written.
    maxSessionMemory: 128,
    settings: { maxConcurrentStreams: 4096 },
  }
  const connections = new Connections(api)
  const http2 = createServer(options, grpcHandler(api, { connections }))
  const accept = (socket: net.Socket): void => connections.accept(socket, http2)
  const server = secure
    ? tls.createServer({ ...secure, ALPNProtocols: ['h2'] }, accept)
    : net.createServer(accept)
  return { server, part: () => connections.part() }
}
