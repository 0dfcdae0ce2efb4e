import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { type Json, TaploopError } from 'taploop'
import { yieldThread } from 'taploop/kit'
import { hosting } from 'taploop/server'

/** What waits for each connection to close. */
const unsent = new WeakMap<Socket, Set<() => void>>()
/** Half of a login's 256 random bits. */
const pageChars = 22

const hostOf = ({ headers }: IncomingMessage): string =>
  URL.parse(`http://${headers.host}`)?.host ?? ''

/** Answers, with the headers that keep a page from running, loading or being framed by anything else. */
export function respond(
  response: ServerResponse,
  status: number,
  type: string,
  body: string | Buffer,
): true {
  const host = hostOf(response.req)
  // Older browsers do not count a WebSocket as 'self'. A policy cannot name an IPv6 address.
  const sockets = /^[\w.:-]+$/.test(host) ? ` ws://${host} wss://${host}` : ''
  const policy = [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    `connect-src 'self'${sockets}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ]
  response.writeHead(status, {
    'content-type': `${type}; charset=utf-8`,
    'content-length': Buffer.byteLength(body),
    'cache-control': 'no-store',
    'content-security-policy': policy.join('; '),
    'cross-origin-opener-policy': 'same-origin',
    'cross-origin-resource-policy': 'same-origin',
    'permissions-policy': 'camera=(), microphone=(), geolocation=()',
    'referrer-policy': 'same-origin',
    'x-content-type-options': 'nosniff',
    'x-frame-options': 'DENY',
  })
  response.end(body)
  return true
}

/** Throws unless the interface's own page sent this. Origins that may use the WebSocket may not. */
export function demandOwnPage({ method, headers }: IncomingMessage): void {
  const origin = URL.parse(headers.origin ?? '')
  const isOwn = origin && URL.parse(`${origin.protocol}//${headers.host}`)?.origin === origin.origin
  // No form can send this type, and no other site's script without a preflight, which is never granted.
  if (method !== 'POST' || !isOwn || headers['content-type'] !== 'application/json')
    throw new TaploopError(
      'access_denied',
      "This request must come from the web interface's own page.",
    )
}

/** Resolves when a response has gone or never will. One that waits behind another emits no `close`. */
export function sentOf(response: ServerResponse): Promise<void> {
  const { socket } = response.req
  if (socket.destroyed) return Promise.resolve()
  const waiting = unsent.get(socket) ?? new Set()
  if (!unsent.has(socket))
    socket.once('close', () => {
      for (const resolve of waiting) resolve()
    })
  unsent.set(socket, waiting)
  return new Promise(resolve => {
    waiting.add(resolve)
    response.once('close', () => {
      waiting.delete(resolve)
      resolve()
    })
  })
}

/** The body, as JSON. */
export async function bodyOf(request: IncomingMessage, maxBytes: number): Promise<Json> {
  const body = await hosting.readUpTo(request, maxBytes)
  if (!body) throw new TaploopError('too_large', `A request may have ${maxBytes} bytes.`)
  await yieldThread()
  try {
    return JSON.parse(body.toString())
  } catch {
    throw new TaploopError('invalid_request', 'The body is not JSON.')
  }
}

/**
 * A login, as the browser keeps it. It starts in a cookie, which no script can read. A browser
 * sends that to every port of the host, so the page keeps the rest, and sends it in a header.
 */
export function cookieOf(response: ServerResponse, realm: string) {
  const { headers } = response.req
  const { protocol, port } = new URL(headers.origin ?? '')
  const isSecure = protocol === 'https:'
  // A browser shares cookies between the ports of a host, and two servers must not log each other out.
  const name = `${isSecure ? '__Host-' : ''}taploop-${realm}${port && `-${port}`}`
  const pair = headers.cookie?.split(/;\s*/).find(each => each.startsWith(`${name}=`))
  return {
    value: `${pair?.slice(name.length + 1) ?? ''}${headers['taploop-login'] ?? ''}`,
    /** Gives the part that the page is to keep. */
    set(login: string, ms: number): string {
      const value = login.slice(0, -pageChars)
      const flags = `Path=/; Max-Age=${ms / 1000}; HttpOnly; SameSite=Strict`
      response.setHeader('set-cookie', `${name}=${value}; ${flags}${isSecure ? '; Secure' : ''}`)
      return login.slice(-pageChars)
    },
  }
}
