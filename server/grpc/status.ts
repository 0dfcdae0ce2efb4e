import type { Http2ServerResponse } from 'node:http2'
import { Code, ConnectError } from '@connectrpc/connect'
import { TaploopError } from 'taploop'

const CODE_TRAILER = 'taploop-code'
/** Clients drop trailers of over 8 KB, and one character can take nine bytes there. */
const MESSAGE_CHARS = 700

const STATUSES = new Map([
  ['unauthenticated', Code.Unauthenticated],
  ['access_denied', Code.PermissionDenied],
  ['unknown_method', Code.Unimplemented],
  ['too_large', Code.ResourceExhausted],
  ['rate_limited', Code.ResourceExhausted],
  ['limit_reached', Code.ResourceExhausted],
  ['events_expired', Code.OutOfRange],
  ['draining', Code.Unavailable],
  ['unavailable', Code.Unavailable],
  ['internal', Code.Internal],
])

function statusOf(code: string): Code {
  const listed = STATUSES.get(code)
  if (listed) return listed
  if (code.startsWith('unknown_')) return Code.NotFound
  return code.startsWith('invalid_') ? Code.InvalidArgument : Code.FailedPrecondition
}

/** Anything that was thrown, as a gRPC status with its Taploop code. */
export function grpcError(error: unknown): ConnectError {
  const { code, message } =
    error instanceof TaploopError ? error : { code: 'internal', message: 'The server failed.' }
  const text = message.slice(0, MESSAGE_CHARS).toWellFormed()
  return new ConnectError(text, statusOf(code), {
    [CODE_TRAILER]: encodeURIComponent(code.toWellFormed()),
  })
}

/** Ends a call that the service did not answer. */
export function refuse(response: Http2ServerResponse, error: unknown): void {
  const { stream } = response
  if (stream.destroyed || stream.headersSent) return void stream.destroy()
  const { code, rawMessage, metadata } = grpcError(error)
  const headers = {
    'content-type': 'application/grpc',
    'grpc-status': code,
    'grpc-message': encodeURIComponent(rawMessage),
    ...Object.fromEntries(metadata),
  }
  stream.respond(headers, { endStream: true })
  // Tells a client that is still sending to stop. Done at once, it could overtake the status.
  const timer = setTimeout(() => stream.close(), 1000).unref()
  stream.once('close', () => clearTimeout(timer))
}

/** Gives a code to the library's own refusal of bytes that are no message of the method's type. */
export function nameProtocolError(trailer: Headers): void {
  const status = Number(trailer.get('grpc-status'))
  const malformed = [Code.InvalidArgument, Code.Internal, Code.Unimplemented].includes(status)
  if (!malformed || trailer.has(CODE_TRAILER)) return
  trailer.set(CODE_TRAILER, 'invalid_request')
  if (status === Code.Internal) trailer.set('grpc-status', String(Code.InvalidArgument))
}
