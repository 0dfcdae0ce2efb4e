import type { Agent, ClientRequest, IncomingMessage, RequestOptions } from 'node:http'
import type { Socket } from 'node:net'

/** One HTTP request. */
export interface Outgoing {
  readonly url: URL
  readonly method: string
  readonly headers: Readonly<Record<string, string>>
  /** Written one after the other, and never copied into one. */
  readonly body: readonly Uint8Array[]
  readonly signal: AbortSignal | null | undefined
}

/** The way to the servers of one URL scheme. */
export interface Route {
  readonly request: (url: string, options: RequestOptions) => ClientRequest
  readonly agent: Agent
  readonly proxy?: ProxyErrors
}

/** Tells a proxy's failures from those of the server behind it. */
export interface ProxyErrors {
  refused(status: number, target: URL): Error
  /** `opened` says that the proxy had given a connection. */
  failed(error: NodeJS.ErrnoException, opened: boolean): Error
}

/** A connection from the pool turned out to be closed, before any answer came. */
export class StaleConnection extends Error {
  readonly code = 'ECONNRESET'
}

const connectLimitMs = 10_000

/** Resolves with the head of the answer. Only connecting has a time limit. */
export function sendOnce(route: Route, outgoing: Outgoing): Promise<IncomingMessage> {
  const { agent, proxy } = route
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
      else stop(proxy?.failed(error, request.socket !== null) ?? error)
    }
    const timer = setTimeout(() => {
      fail(new Error(`no connection within ${connectLimitMs / 1000} s`))
    }, connectLimitMs)

    signal?.addEventListener('abort', abort)
    request.on('error', fail).once('close', release)
    request.once('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => {
      if (proxy && statusCode !== 200) stop(proxy.refused(statusCode, url))
    })
    request.once('socket', socket => {
      whenConnected(socket, request.reusedSocket, () => {
        clearTimeout(timer)
        socket.setTimeout(0)
      })
      // Under DEBUG=*, a proxy agent prints what was written before it connected, key and all.
      for (const chunk of body) request.write(chunk)
      request.end()
    })
    request.once('response', incoming => {
      answer = incoming
      if (proxy && incoming.statusCode === 407) stop(proxy.refused(407, url))
      else resolve(incoming)
    })
  })
}

function whenConnected(socket: Socket, reused: boolean, then: () => void): void {
  if (reused) then()
  else if ('authorized' in socket && !socket.authorized) socket.once('secureConnect', then)
  else if (socket.connecting) socket.once('connect', then)
  else then()
}
