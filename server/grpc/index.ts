import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2'
import { createConnectRouter, createContextValues } from '@connectrpc/connect'
import {
  universalRequestFromNodeRequest,
  universalResponseToNodeResponse,
} from '@connectrpc/connect-node'
import { TaploopError } from 'taploop'
import { asTenant, yieldThread } from 'taploop/kit'
import { smallBytes } from '../api/byte-pool.ts'
import type { Api } from '../types.ts'
import { unlessStalled, withJsonField } from './answer.ts'
import { bodyReader, sizeOfMessage } from './body.ts'
import { Connections } from './connections.ts'
import { Taploop } from './generated/taploop/v1/taploop_pb.ts'
import { keepingAlive } from './keep-alive.ts'
import { CALL, type Call, service } from './service.ts'
import { nameProtocolError, refuse } from './status.ts'

/** Options of `grpcHandler`. */
export interface GrpcOptions {
  /** How often a connection is pinged, and how long it has to answer. Default: 30,000. */
  readonly keepAliveMs?: number
  /** Those that the listener has accepted. */
  readonly connections?: Connections
}

/** Serves `taploop.v1.Taploop`, as the request listener of a `node:http2` server. */
export function grpcHandler(
  api: Api,
  { keepAliveMs = 30_000, connections = new Connections(api) }: GrpcOptions = {},
): (request: Http2ServerRequest, response: Http2ServerResponse) => void {
  const router = createConnectRouter({
    connect: false,
    grpcWeb: false,
    binaryOptions: { readUnknownFields: false },
  })
  router.service(Taploop, service(api))
  const handlers = new Map(router.handlers.map(handler => [handler.requestPath, handler]))
  const keepAlive = keepingAlive(keepAliveMs)
  const readBody = bodyReader()

  async function serve(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const closed = new Promise<void>(resolve => request.stream.once('close', resolve))
    const credential = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1]
    if (!credential) {
      const advice = 'Send a key or token in the metadata, as "authorization: Bearer CREDENTIAL".'
      throw new TaploopError('unauthenticated', advice)
    }
    const caller = await connections.authenticate(request.stream.session, credential)
    const bytes = api.arriving(caller)
    void closed.then(bytes.release)
    const respond = async (): Promise<void> => {
      const handler = handlers.get(request.url)
      if (!handler) throw new TaploopError('unknown_method', 'taploop.proto has no such method.')
      const chunks = [await readBody(request, caller, bytes)]
      const size = await sizeOfMessage(handler.method.input, chunks[0] as Buffer)
      if (size.bytes > smallBytes) await yieldThread()
      // The library's signal would miss a cancellation that has come already.
      if (request.stream.destroyed) return
      const call: Call = { caller, size, closed, parsed: bytes.release }
      const answer = await handler({
        ...universalRequestFromNodeRequest(request, response, undefined, undefined),
        body: emptying(chunks),
        contextValues: createContextValues().set(CALL, call),
      })
      const { trailer, body } = answer
      if (trailer) nameProtocolError(trailer)
      const isWhole = !body || call.json === undefined
      const pieces = isWhole
        ? body
        : withJsonField(body, handler.method.output, call.json, response)
      // This pulls the next piece only once the stream has room for it.
      await universalResponseToNodeResponse(
        { ...answer, body: pieces && unlessStalled(pieces, response, 2 * keepAliveMs) },
        response,
      )
    }
    await asTenant(caller.tenant, () =>
      respond()
        .finally(bytes.release)
        .catch(error => refuseInTurn(request, response, error)),
    )
  }

  return (request, response) => {
    const status = httpRefusal(request)
    if (status) return void response.writeHead(status).end()
    if (request.stream.session) keepAlive(request.stream.session)
    serve(request, response).catch(error => refuseInTurn(request, response, error))
  }
}

/** Thousands of calls can come at once, and each refusal is a write. */
async function refuseInTurn(
  request: Http2ServerRequest,
  response: Http2ServerResponse,
  error: unknown,
): Promise<void> {
  request.resume()
  await yieldThread()
  refuse(response, error)
}

/** The library keeps a request's body until the answer, and so is given one that keeps nothing. */
async function* emptying(chunks: Buffer[]): AsyncGenerator<Buffer> {
  while (chunks.length > 0) yield chunks.shift() as Buffer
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
