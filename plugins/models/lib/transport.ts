import { setMaxListeners } from 'node:events'
import type { AgentOptions, IncomingMessage } from 'node:http'
import { finished, type Readable } from 'node:stream'
import {
  decompressed,
  type Outgoing,
  openRoute,
  ProxyError,
  proxyFor,
  type Route,
  StaleConnection,
  sendOnce,
} from 'taploop/kit'
import { proxyFailure } from './proxy-errors.ts'

/** A server's answer, without the cost of a `Response` and its web stream. */
export interface Answer {
  readonly status: number
  readonly headers: IncomingMessage['headers']
  /** Decompressed. To destroy it ends the request. */
  readonly body: Readable
}

/** Makes one request. It follows no redirect, so a key stays put. */
export type Send = (outgoing: Outgoing) => Promise<Answer>

/** Connections that are kept alive between requests. */
export interface Transport {
  readonly send: Send
  /** `send` as a `fetch` that takes a URL, and a body of bytes or text. */
  readonly fetch: typeof fetch
  close(): void
}

/** `timeout` ends only a connection that is idle or still opening: `sendOnce` lifts it. */
const pool: AgentOptions = { keepAlive: true, keepAliveMsecs: 60_000, timeout: 30_000 }

const bodiless = [204, 205, 304]

/**
 * The built-in `fetch` copies each body, and gives up on a model that is silent for 300 s.
 * Without a proxy of its own, a request takes the one that `variables` choose.
 */
export function createTransport(
  own?: string,
  variables: Readonly<Record<string, string>> = {},
): Transport {
  const routes = new Map<string, Promise<Route>>()
  const hasVariables = Object.keys(variables).length > 0
  const closing = new AbortController()
  const { signal } = closing
  setMaxListeners(0, signal)

  async function open(url: URL, proxy?: string): Promise<Route> {
    const route = await openRoute(url, { proxy, pool, signal, connectTimeoutMs: 10_000 })
    signal.addEventListener('abort', () => route.agent.destroy())
    return route
  }

  async function send(outgoing: Outgoing): Promise<Answer> {
    const { url } = outgoing
    const proxy = own ?? (hasVariables ? proxyFor(url.href, variables) : undefined)
    const way = `${url.protocol} ${proxy}`
    const opening = routes.get(way) ?? open(url, proxy)
    routes.set(way, opening)
    const route = await opening
    const attempt = (): Promise<IncomingMessage> => {
      if (signal.aborted) throw new Error('The engine is closed.')
      return sendOnce(route, outgoing).catch(error => {
        throw proxy && error instanceof ProxyError ? proxyFailure(error, proxy, url) : error
      })
    }
    const incoming = await attempt().catch(error => {
      if (!(error instanceof StaleConnection)) throw error
      // A server that dropped one idle connection has likely dropped the others.
      for (const socket of Object.values(route.agent.freeSockets).flat()) socket?.destroy()
      return attempt()
    })
    const { statusCode: status = 0, headers } = incoming
    if (bodiless.includes(status)) incoming.resume()
    return { status, headers, body: bodiless.includes(status) ? incoming : decompressed(incoming) }
  }

  return { send, fetch: fetchBy(send), close: () => closing.abort() }
}

/** An answer's headers, as `fetch` has them. */
export function headersOf({ headers }: Answer): Headers {
  return new Headers(Object.entries(headers).map(([name, value]) => [name, `${value}`]))
}

function fetchBy(send: Send): typeof fetch {
  return async (input, { method = 'GET', headers, body, signal } = {}) => {
    const answer = await send({
      url: new URL(String(input)),
      method,
      headers: Object.fromEntries(new Headers(headers)),
      body: body ? [typeof body === 'string' ? Buffer.from(body) : (body as Uint8Array)] : [],
      signal,
    })
    const { status } = answer
    const { ReadableStream } = process.getBuiltinModule('node:stream/web')
    const stream = bodiless.includes(status) ? null : ReadableStream.from(chunksOf(answer.body))
    return new Response(stream, { status, headers: headersOf(answer) })
  }
}

/** Gives each piece of an answer's body to `take` as it comes. If that throws, the request ends. */
export function readBody({ body }: Answer, take: (chunk: Uint8Array) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    const onData = (chunk: Uint8Array): void => {
      try {
        take(chunk)
      } catch (error) {
        reject(error)
        body.off('data', onData).destroy()
      }
    }
    finished(body.on('data', onData), error => (error ? reject(error) : resolve()))
  })
}

/** A stream that fails skips what it has buffered for a slow reader, which may end a whole reply. */
async function* chunksOf(body: Readable): AsyncGenerator<Uint8Array> {
  try {
    yield* body
  } catch (error) {
    for (let chunk = body.read(); chunk; chunk = body.read()) yield chunk
    throw error
  }
}
