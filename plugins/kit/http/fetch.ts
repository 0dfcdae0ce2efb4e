import { messageOf } from 'taploop'
import { decompressed } from './body.ts'
import { proxyFor } from './proxy-variables.ts'
import { sendOnce } from './request.ts'
import { openRoute } from './route.ts'

const bodiless = [204, 205, 304]

/**
 * A `fetch` for libraries, through the proxy that `env` chooses for each URL. It follows no
 * redirect, and each request has a connection of its own, so none is ever sent twice.
 */
export function proxiedFetch(
  env: Readonly<Record<string, string | undefined>>,
): (url: string | URL, init?: RequestInit) => Promise<Response> {
  return async (input, { method = 'GET', headers: given, body: content, signal } = {}) => {
    const url = new URL(input)
    // It encodes a body of any kind, and names its type.
    const encoded = new Response(content, { headers: given })
    const body = [new Uint8Array(await encoded.arrayBuffer())]
    const headers = { 'user-agent': 'taploop', ...Object.fromEntries(encoded.headers) }
    // A socket never stops listening to its signal, and the caller's may outlast many requests.
    const opening = new AbortController()
    try {
      const proxy = proxyFor(url.href, env)
      const options = { proxy, connectTimeoutMs: 10_000, signal: opening.signal }
      const route = await openRoute(url, options)
      const answer = await sendOnce(route, { url, method, headers, body, signal })
      const { statusCode: status = 0, statusMessage: statusText } = answer
      if (bodiless.includes(status)) answer.resume()
      const { ReadableStream } = process.getBuiltinModule('node:stream/web')
      const stream = bodiless.includes(status) ? null : ReadableStream.from(decompressed(answer))
      return new Response(stream, {
        status,
        statusText,
        headers: Object.entries(answer.headers).map(([name, value]) => [name, `${value}`]),
      })
    } catch (cause) {
      opening.abort()
      signal?.throwIfAborted()
      // By this class, callers of `fetch` tell a failure of the network from a refusal.
      throw new TypeError(`No answer from ${url.host}: ${messageOf(cause)}`, { cause })
    }
  }
}
