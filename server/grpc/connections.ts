import type { Http2Server, Http2Session } from 'node:http2'
import type { Socket } from 'node:net'
import { Duplex } from 'node:stream'
import { yieldThread } from 'taploop/kit'
import type { Api, Caller } from '../types.ts'

/** Connections that count for no tenant. Past this, the oldest is dropped. */
const maxUnauthenticated = 2048
/** A call can take 40 bytes, and all that HTTP/2 is given at once is handled in one piece. */
const [pieceBytes, unauthenticatedPieceBytes] = [4096, 512]

interface Connection {
  readonly address: string
  /** By tenant, what ends its count. A proxy may carry several tenants' calls on one connection. */
  readonly counted: Map<string, () => void>
  /** Of its latest call. */
  tenant?: string
}

/** Counts gRPC connections for their tenants, and reads each in its tenant's turn on the thread. */
export class Connections {
  readonly #api: Api
  readonly #open = new Map<Http2Session, Connection>()
  readonly #unauthenticated = new Set<Http2Session>()

  constructor(api: Api) {
    this.#api = api
  }

  /** Has `server`, which itself does not listen, serve the socket. */
  accept(socket: Socket, server: Http2Server): void {
    const connection: Connection = { address: socket.remoteAddress ?? '', counted: new Map() }
    server.once('session', session => {
      this.#open.set(session, connection)
      this.#addUnauthenticated(session)
      session.once('close', () => {
        this.#open.delete(session)
        this.#unauthenticated.delete(session)
        for (const release of connection.counted.values()) release()
      })
    })
    server.emit('connection', paced(socket, connection))
  }

  /** Tells who makes a call. Throws `limit_reached` if its connection is one too many. */
  async authenticate(session: Http2Session | undefined, credential: string): Promise<Caller> {
    const connection = session && this.#open.get(session)
    const caller = await this.#api.authenticate(credential, connection?.address ?? '')
    if (!connection || !this.#open.has(session)) return caller
    const { tenant } = caller
    const { counted } = connection
    connection.tenant = tenant
    if (counted.has(tenant)) return caller
    const ended = (): void => {
      counted.get(tenant)?.()
      counted.delete(tenant)
      if (counted.size === 0) this.#addUnauthenticated(session)
    }
    counted.set(tenant, this.#api.connect(caller, ended))
    this.#unauthenticated.delete(session)
    return caller
  }

  /** Tells the clients to start no more calls. */
  part(): void {
    for (const session of this.#open.keys()) session.close()
  }

  #addUnauthenticated(session: Http2Session): void {
    const [oldest] = this.#unauthenticated.add(session)
    if (!oldest || this.#unauthenticated.size <= maxUnauthenticated) return
    this.#unauthenticated.delete(oldest)
    oldest.destroy()
  }
}

/** Given the socket itself, HTTP/2 would read megabytes of calls before anything else runs. */
function paced(socket: Socket, connection: Connection): Duplex {
  async function pass(chunk: Buffer): Promise<void> {
    socket.pause()
    for (let at = 0; at < chunk.length && !stream.destroyed; ) {
      const { tenant } = connection
      await yieldThread(tenant ?? '')
      const end = at + (tenant ? pieceBytes : unauthenticatedPieceBytes)
      const hasRoom = stream.push(chunk.subarray(at, end))
      at = end
      if (!hasRoom)
        await new Promise<void>(resolve => {
          wanted = resolve
        })
    }
    socket.resume()
  }
  let wanted: (() => void) | undefined
  const stream = new Duplex({
    read: () => wanted?.(),
    write: (chunk, _encoding, done) => void socket.write(chunk, done),
    writev(chunks, done) {
      socket.cork()
      for (const [index, { chunk }] of chunks.entries())
        socket.write(chunk, index === chunks.length - 1 ? done : undefined)
      socket.uncork()
    },
    final: done => void socket.end(done),
    destroy(_error, done) {
      socket.destroy()
      wanted?.()
      done(null)
    },
  })
  socket
    .setNoDelay()
    .on('data', pass)
    .on('error', () => {})
    .on('close', () => stream.destroy())
  return stream
}
