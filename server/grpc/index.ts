import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2'
import { createConnectRouter, createContextValues } from '@connectrpc/connect'
import { createAsyncIterable } from '@connectrpc/connect/protocol'
import {
  universalRequestFromNodeRequest,
  universalResponseToNodeResponse,
} from '@connectrpc/connect-node'
import { TaploopError } from 'taploop'
import type { Api } from '../types.ts'
import { bodyReader } from './body.ts'
import { Taploop } from './generated/taploop/v1/taploop_pb.ts'
import { keepingAlive } from './keep-alive.ts'
import { CALLER, service } from './service.ts'
import { nameProtocolError, refuse } from './status.ts'
import { unreadLimit } from './unread.ts'

/** These hold one batch at most, or nothing. */
const smallAnswers = ['Events', 'Interrupt']

/** Options of `grpcHandler`. */
export interface GrpcOptions {
  /** How often a connection is pinged, and how long it has to answer. Default: 30,000. */
  readonly keepAliveMs?: number
}

/** Serves `taploop.v1.Taploop`, as the request listener of a `node:http2` server. */
export function grpcHandler(
  api: Api,
  { keepAliveMs = 30_000 }: GrpcOptions = {},
): (request: Http2ServerRequest, response: Http2ServerResponse) => void {
  const router = createConnectRouter({ connect: false, grpcWeb: false })
  router.service(Taploop, service(api))
  const handlers = new Map(router.handlers.map(handler => [handler.requestPath, handler]))
  const keepAlive = keepingAlive(keepAliveMs)
  const readBody = bodyReader()
  const admit = unreadLimit()

  async function serve(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    // Made before any wait, so that its signal misses no cancellation.
    const call = universalRequestFromNodeRequest(request, response, undefined, undefined)
    const credential = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1]
    if (!credential) {
      const advice = 'Send a key or token in the metadata, as "authorization: Bearer CREDENTIAL".'
      throw new TaploopError('unauthenticated', advice)
    }
    const caller = await api.authenticate(credential, request.socket.remoteAddress ?? '')
    const handler = handlers.get(request.url)
    if (!handler) throw new TaploopError('unknown_method', 'taploop.proto has no such method.')
    const body = await readBody(request, caller)
    if (!smallAnswers.includes(handler.method.name)) admit(caller.tenant, request.stream)
    const answer = await handler({
      ...call,
      body: createAsyncIterable([body]),
      contextValues: createContextValues().set(CALLER, caller),
    })
    if (answer.trailer) nameProtocolError(answer.trailer)
    // This pulls the next message only once the stream has room for it.
    await universalResponseToNodeResponse(answer, response)
  }

  return (request, response) => {
    const status = httpRefusal(request)
    if (status) return void response.writeHead(status).end()
    if (request.stream.session) keepAlive(request.stream.session)
    serve(request, response).catch(error => refuse(response, error))
  }
}

/** Only gRPC is served. A browser cannot speak it, so a page that tries is up to something else. */
function httpRefusal({
  httpVersionMajor,
  method,
  headers,
}: Http2ServerRequest): number | undefined {
  if (headers.origin !== undefined || headers['sec-fetch-site'] !== undefined) return 403
  if (httpVersionMajor !== 2) return 505
  if (method !== 'POST') return 405
  return /^application\/grpc(\+proto)?$/i.test(headers['content-type'] ?? '') ? undefined : 415
}
