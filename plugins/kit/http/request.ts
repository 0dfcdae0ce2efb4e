import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import { basicToken, openRoute, type Route, type RouteOptions } from './route.ts'

/** One HTTP request. */
export interface Outgoing {
  readonly url: URL
  readonly method: string
  readonly headers: Readonly<Record<string, string>>
  /** Written one after the other, and never copied into one. */
  readonly body: readonly Uint8Array[]
  readonly signal: AbortSignal | null | undefined
}

/** A failure of the proxy, as opposed to one of the server behind it. */
export class ProxyError extends Error {
  /** The status with which it refused, if it answered. */
  readonly status: number | undefined
  readonly code: string

  constructor(message: string, code: string, status?: number) {
    super(message)
    this.code = code
    this.status = status
  }
}

/** A connection from the pool turned out to be closed, before any answer came. */
export class StaleConnection extends Error {
  readonly code = 'ECONNRESET'
}

/**
 * Makes one request without a body, on a connection of its own, and follows no redirect. A login
 * in the URL is sent as basic authentication. Aborting `signal` also ends the answer's body.
 */
export async function httpRequest(
  url: URL,
  options: RouteOptions & Partial<Pick<Outgoing, 'method' | 'headers'>> = {},
): Promise<IncomingMessage> {
  const { method = 'GET', signal } = options
  const token = basicToken(url.href)
  const headers = { ...(token && { authorization: `Basic ${token}` }), ...options.headers }
  return sendOnce(await openRoute(url, options), { url, method, headers, body: [], signal })
}

/** Resolves with the head of the answer. */
export function sendOnce(route: Route, outgoing: Outgoing): Promise<IncomingMessage> {
  const { agent, via, connectTimeoutMs, idleTimeoutMs } = route
  const { url, method, body, signal } = outgoing
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const length = body.reduce((sum, chunk) => sum + chunk.length, 0)
    const headers = { ...outgoing.headers, ...(length > 0 && { 'content-length': length }) }
    const request = route.request(url.origin + url.pathname + url.search, {
      agent,
      method,
      headers,
    })
    let answer: IncomingMessage | undefined

    const release = (): void => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', abort)
    }
    // A request that still waits for its socket reports nothing when it is destroyed.
    const stop = (error: Error): void => {
      reject(error)
      release()
      if (answer) answer.destroy(error)
      else request.destroy()
    }
    const abort = (): void => stop(signal?.reason)
    const fail = (error: NodeJS.ErrnoException): void => {
      // From then on, the body reports it, behind what has already come.
      if (answer) return
      if (request.reusedSocket && /^(ECONNRESET|ECONNABORTED|EPIPE)$/.test(error.code ?? ''))
        stop(new StaleConnection('The server closed the connection.'))
      else if (via === 'forwarding' || (via && !request.socket)) stop(unreachable(error))
      else stop(error)
    }
    const timer =
      connectTimeoutMs && !request.reusedSocket
        ? setTimeout(() => {
            fail(new Error(`no connection within ${connectTimeoutMs / 1000} s`))
          }, connectTimeoutMs)
        : undefined

    signal?.addEventListener('abort', abort)
    request.on('error', fail).once('close', () => {
      if (answer) release()
      else stop(new Error('the connection closed without an answer'))
    })
    request.once('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => {
      if (statusCode !== 200) stop(refused('tunnel', statusCode))
    })
    request.once('socket', socket => {
      whenConnected(socket, request.reusedSocket, () => {
        clearTimeout(timer)
        socket.setTimeout(0)
        if (idleTimeoutMs)
          request.setTimeout(idleTimeoutMs, () => {
            stop(new Error(`nothing came for ${idleTimeoutMs / 1000} s`))
          })
      })
      // Under DEBUG=*, a proxy agent prints what was written before it connected, key and all.
      for (const chunk of body) request.write(chunk)
      request.end()
    })
    request.once('response', incoming => {
      answer = incoming
      if (via === 'forwarding' && incoming.statusCode === 407) stop(refused('connection', 407))
      else resolve(incoming)
    })
  })
}

function refused(what: string, status: number): ProxyError {
  return new ProxyError(`the proxy gave no ${what}: HTTP ${status}`, 'proxy_refused', status)
}

function unreachable({ message, code = message }: NodeJS.ErrnoException): ProxyError {
  return new ProxyError(`the proxy could not be reached: ${code}`, code)
}

function whenConnected(socket: Socket, reused: boolean, then: () => void): void {
  if (reused) then()
  else if ('authorized' in socket && !socket.authorized) socket.once('secureConnect', then)
  else if (socket.connecting) socket.once('connect', then)
  else then()
}
