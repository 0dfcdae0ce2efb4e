import type { Socket } from 'node:net'
import { errorInfo, type JsonObject, TaploopError } from 'taploop'
import type { RawData, WebSocket } from 'ws'
import { growingArrays } from '../batch.ts'
import type { Api, Caller } from '../types.ts'
import { Outbox } from './outbox.ts'

const helloMs = 10_000
const helloBytes = 4096
/** How long a connection that is to close may take over its last answers, and then over closing. */
const closeGraceMs = 2000
const closeCodes = { goingAway: 1001, unreadable: 1003, refused: 1008 }

type Id = string | number

interface Frame {
  readonly id: Id
  readonly method: string
  readonly params?: JsonObject
}

/** One client: a `hello`, and then any number of requests and streams at once. */
export class Connection {
  readonly closed: Promise<void>
  caller: Caller | undefined
  readonly #socket: WebSocket
  readonly #api: Api
  readonly #outbox: Outbox
  readonly #open = new Map<Id, AbortController>()
  /** Frames that came while the `hello` was being checked. */
  #early: Frame[] | undefined
  #deadline: NodeJS.Timeout
  #isHeard = true
  #parting: { readonly code: number; readonly reason: string } | undefined
  #disconnect: (() => void) | undefined

  constructor(socket: WebSocket, raw: Socket, api: Api) {
    this.#socket = socket
    this.#api = api
    this.#outbox = new Outbox(socket, () => {
      this.#isHeard = true
    })
    this.#deadline = setTimeout(() => this.part(closeCodes.refused, 'hello_timeout'), helloMs)
    const from = raw.remoteAddress ?? ''
    socket.on('message', (data, isBinary) => this.#receive(data, isBinary, from))
    // `ws` closes the connection itself, with the code that fits.
    socket.on('error', () => {})
    // `ws` has one size limit for a connection's whole life, so a stranger's bytes are counted here.
    let bytes = 0
    raw.on('data', (chunk: Buffer) => {
      this.#isHeard = true
      if (this.caller || (this.#early && !this.#parting)) return
      bytes += chunk.length
      if (bytes > helloBytes) socket.terminate()
    })
    this.closed = new Promise<void>(resolve => socket.once('close', () => resolve())).then(() => {
      clearTimeout(this.#deadline)
      this.#disconnect?.()
      for (const request of this.#open.values()) request.abort()
    })
  }

  /** Ends a connection that has been silent since the last check. */
  check(): void {
    if (this.#isHeard) this.#socket.ping()
    else this.#socket.terminate()
    this.#isHeard = false
  }

  /** Closes once what is open has been answered, or at once if that takes too long. */
  part(code = closeCodes.goingAway, reason = 'draining'): void {
    if (this.#parting || this.#socket.readyState === this.#socket.CLOSED) return
    this.#parting = { code, reason }
    clearTimeout(this.#deadline)
    this.#deadline = setTimeout(() => this.#socket.terminate(), closeGraceMs)
    this.#closeIfDone()
  }

  #closeIfDone(): void {
    if (this.#parting && this.#open.size === 0)
      this.#socket.close(this.#parting.code, this.#parting.reason)
  }

  #receive(data: RawData, isBinary: boolean, from: string): void {
    if (this.#parting) return
    const frame = isBinary ? undefined : frameOf(data.toString())
    if (!frame) this.#refuse('Send JSON text with an "id" and a "method".')
    else if (this.caller) this.#handle(this.caller, frame)
    else if (this.#early) this.#early.push(frame)
    else void this.#greet(frame, from)
  }

  /** For a frame that cannot be answered by its id. */
  #refuse(problem: string): void {
    this.part(closeCodes.unreadable, problem)
    this.#socket.close(closeCodes.unreadable, problem)
  }

  async #greet({ id, method, params }: Frame, from: string): Promise<void> {
    const early: Frame[] = []
    this.#early = early
    this.#socket.pause()
    try {
      if (method !== 'hello')
        throw new TaploopError('unauthenticated', 'The first frame must be "hello".')
      const caller = await this.#api.authenticate(params?.credential as string, from)
      if (this.#socket.readyState !== this.#socket.OPEN) return
      this.#disconnect = this.#api.connect(caller, () =>
        this.part(closeCodes.refused, 'unauthenticated'),
      )
      clearTimeout(this.#deadline)
      this.caller = caller
      void this.#answer(id, { protocol: 1, tenant: caller.tenant, limits: caller.limits })
      for (const frame of early.splice(0)) this.#handle(caller, frame)
    } catch (error) {
      await this.#fail(id, error)
      this.part(closeCodes.refused, errorInfo(error).code)
    } finally {
      this.#socket.resume()
    }
  }

  #handle(caller: Caller, frame: Frame): void {
    const { id, method } = frame
    if (method === 'cancel') {
      this.#open.get(id)?.abort()
      this.#open.delete(id)
    } else if (this.#open.has(id)) this.#refuse('That "id" is in use.')
    else if (method === 'ping') void this.#answer(id, {})
    else void this.#serve(caller, frame)
  }

  async #serve(caller: Caller, { id, method, params = {} }: Frame): Promise<void> {
    const request = new AbortController()
    const { signal } = request
    this.#open.set(id, request)
    try {
      if (method !== 'events')
        await this.#answer(id, await this.#api.request(caller, method, params, signal))
      else {
        const head = `{"id":${JSON.stringify(id)},"events":`
        const arraysOf = growingArrays()
        for await (const events of this.#api.events(caller, params as never, signal))
          if (events.length === 0) await this.#answer(id, {})
          else
            for (const array of arraysOf(events))
              if (!signal.aborted) await this.#outbox.send(() => `${head}${array}}`)
      }
    } catch (error) {
      if (!signal.aborted) await this.#fail(id, error)
    } finally {
      if (this.#open.get(id) === request) this.#open.delete(id)
      this.#closeIfDone()
    }
  }

  #answer(id: Id, result: unknown): Promise<void> {
    return this.#outbox.send(() => {
      try {
        return JSON.stringify({ id, result })
      } catch {
        return JSON.stringify({
          id,
          error: { code: 'internal', message: 'The answer is not JSON.' },
        })
      }
    })
  }

  #fail(id: Id, error: unknown): Promise<void> {
    return this.#outbox.send(() => JSON.stringify({ id, error: errorInfo(error) }))
  }
}

function frameOf(text: string): Frame | undefined {
  try {
    const frame = JSON.parse(text)
    const { id, method } = frame
    const isId = typeof id === 'number' || (typeof id === 'string' && id.length <= 200)
    return isId && typeof method === 'string' ? frame : undefined
  } catch {
    return undefined
  }
}
