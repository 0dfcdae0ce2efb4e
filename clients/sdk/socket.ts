import type { ErrorInfo, Json, SessionEvent } from 'taploop'
import { ClientError } from './errors.ts'
import { longestTimer, type Settings } from './options.ts'

/** What a server sends. */
export interface Frame {
  readonly id: number
  readonly result?: Json
  readonly error?: ErrorInfo
  readonly events?: readonly SessionEvent[]
}

/** What the standard WebSocket and that of `ws` have in common. */
interface WebSocketLike {
  onopen: (() => void) | null
  onmessage: ((event: { data: unknown }) => void) | null
  onerror: ((event: { message?: string }) => void) | null
  onclose: ((event: { code: number; reason: string }) => void) | null
  send(text: string): void
  close(code: number): void
  terminate?(): void
}

type WebSocketClass = new (url: string, options?: object) => WebSocketLike

/** The ids of the two requests that are the socket's own. Others count from 1. */
export const [helloId, pingId] = [0, -1]

const revoked = {
  code: 'unauthenticated',
  message: 'The key or token is revoked or has expired. Get a new one.',
}

/** One connection. Nothing is reported after `lost` or `close`. */
export interface Socket {
  send(text: string): void
  close(): void
}

/** What a socket reports to. */
export interface SocketOwner {
  /** How many heartbeats a ping may go unanswered. */
  patience(): number
  frame(frame: Frame): void
  lost(error: ClientError, why?: 'silent'): void
}

/** Gives the function that opens a connection. The standard WebSocket cannot be given a CA. */
export async function dialerFor({ url, ca }: Settings): Promise<() => WebSocketLike> {
  const standard = (globalThis as { WebSocket?: WebSocketClass }).WebSocket
  if (standard && !ca) return () => new standard(url.href)
  const { WebSocket } = (await import('ws')) as unknown as { WebSocket?: WebSocketClass }
  if (WebSocket) return () => new WebSocket(url.href, { ca, maxPayload: 0 })
  const message = 'A browser trusts its own certificates only. Leave `ca` out.'
  throw new ClientError('invalid_options', message)
}

/** Says hello on a new connection, pings it when it is silent, and reports when it is lost. */
export function openSocket(wire: WebSocketLike, settings: Settings, owner: SocketOwner): Socket {
  const { url, credential, heartbeatMs } = settings
  let greeted = false
  /** Heartbeats since the last frame. The first may come right after it, and so says nothing. */
  let silence = 1

  function close(): void {
    clearInterval(heartbeat)
    // `ws` throws an error that nobody listens for.
    Object.assign(wire, { onopen: null, onmessage: null, onclose: null, onerror: () => {} })
    wire.close(1000)
    // On a dead link the closing handshake would keep the process alive.
    wire.terminate?.()
  }

  function lose(reason: string, why?: 'silent'): void {
    close()
    const what = greeted ? `Lost the connection to ${url.host}` : `Cannot connect to ${url.host}`
    const advice = greeted ? '' : ' Check the address, and that the server is running.'
    owner.lost(new ClientError('connection_failed', `${what}: ${reason}.${advice}`), why)
  }

  const heartbeat = setInterval(
    () => {
      silence++
      if (silence >= 2 + (greeted ? owner.patience() : 1)) lose('it does not answer', 'silent')
      else if (silence === 2 && greeted) wire.send(JSON.stringify({ id: pingId, method: 'ping' }))
    },
    Math.min(heartbeatMs, longestTimer),
  )

  wire.onopen = () =>
    wire.send(JSON.stringify({ id: helloId, method: 'hello', params: { credential } }))
  wire.onerror = ({ message }) => lose(message?.replace(/\.$/, '') || 'the network failed')
  wire.onclose = ({ code, reason }) =>
    reason === revoked.code
      ? owner.frame({ id: helloId, error: revoked })
      : lose(`it closed with code ${code}`)
  wire.onmessage = ({ data }) => {
    const frame = parse(data)
    if (!frame) return lose("it does not speak Taploop's protocol")
    greeted = true
    silence = 0
    owner.frame(frame)
  }
  return { send: text => wire.send(text), close }
}

function parse(data: unknown): Frame | undefined {
  try {
    const frame = JSON.parse(String(data))
    return 'id' in frame ? frame : undefined
  } catch {
    return undefined
  }
}
