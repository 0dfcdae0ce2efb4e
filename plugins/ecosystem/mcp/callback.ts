import { once } from 'node:events'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { messageOf } from 'taploop'

/** A sign-in that waits for the browser to come back. */
export interface Callback {
  readonly state: string | null
  finish(query: URLSearchParams): Promise<void>
}

interface Listener {
  readonly callbacks: Set<Callback>
  readonly listening: Promise<unknown>
  readonly closing: AbortController
}

/** By port. A port is the process's, so engines share it, and tell their sign-ins by `state`. */
const listeners = new Map<number, Listener>()

/** Listens on loopback until the returned function is called, or tells why it cannot. */
export function awaitCallback(
  port: number,
  callback: Callback,
  failed: (error: NodeJS.ErrnoException) => void,
): () => void {
  const listener = listeners.get(port) ?? listen(port)
  const { callbacks, listening, closing } = listener
  const close = (): void => {
    if (listeners.get(port) === listener) listeners.delete(port)
    closing.abort()
  }
  listeners.set(port, listener)
  callbacks.add(callback)
  listening.catch(error => {
    close()
    if (callbacks.has(callback)) failed(error)
  })
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) close()
  }
}

function listen(port: number): Listener {
  const callbacks = new Set<Callback>()
  const closing = new AbortController()
  const { signal } = closing
  const on = (host: string): Promise<unknown> => {
    const server = process
      .getBuiltinModule('node:http')
      .createServer((request, response) => void answer(request, response, callbacks))
    // Browsers open connections that they never use.
    server.unref().on('connection', socket => socket.unref())
    return once(server.listen({ port, host, signal }), 'listening', { signal })
  }
  // A browser may take `localhost` for either, and a machine may have no IPv6.
  const both = [
    on('127.0.0.1'),
    on('::1').catch(error => error.code === 'EADDRINUSE' && Promise.reject(error)),
  ]
  return { callbacks, closing, listening: Promise.all(both) }
}

async function answer(
  { url = '', method }: IncomingMessage,
  response: ServerResponse,
  callbacks: ReadonlySet<Callback>,
): Promise<void> {
  const say = (status: number, text: string): void =>
    void response
      .writeHead(status, {
        'content-type': 'text/plain; charset=utf-8',
        'x-content-type-options': 'nosniff',
        'cache-control': 'no-store',
        connection: 'close',
      })
      .end(text)
  const { pathname, searchParams: query } = URL.parse(url, 'http://localhost') ?? {}
  if (method !== 'GET' || pathname !== '/callback' || !query) return say(204, '')
  const callback = [...callbacks].find(({ state }) => state === query.get('state'))
  if (!callback)
    return say(
      400,
      "This Taploop is not waiting for that sign-in. If another one began it, send it /mcp login NAME ADDRESS, with the server's name and this page's address.",
    )
  await callback.finish(query).then(
    () => say(200, 'You are signed in. Close this page, and go back to Taploop.'),
    error => say(400, messageOf(error)),
  )
}
