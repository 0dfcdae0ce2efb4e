import type { SessionEvent } from 'taploop'
import { ClientError, errorFrom, isTransient } from './errors.ts'
import { backoff } from './options.ts'
import type { Frame, Socket } from './socket.ts'
import type { Timing } from './types.ts'

/** What a request rejects with if it is given up before the server can have taken it. */
export const withdrawn = Symbol('withdrawn')

/** How a request may end early, and where its events go. */
export interface RequestOptions {
  /** Ends the wait, with the signal's reason. */
  readonly signal?: AbortSignal
  /** Rejects with `withdrawn`, once it is certain that the server has not taken the request. */
  readonly withdraw?: AbortSignal
  /** Like `withdraw`. But if the server may have the request, it is repeated with `abort: true`. */
  readonly abort?: AbortSignal
  /** A repeat that fails with this code means that an earlier attempt succeeded. */
  readonly doneIf?: string
  /** Makes it a stream, which only an error or a signal ends. Acceptance is an empty batch. */
  readonly onEvents?: (events: readonly SessionEvent[]) => void
}

interface Pending extends RequestOptions {
  readonly method: string
  /** The JSON of the parameters, asked for at each attempt. */
  readonly params: () => string
  settle(outcome: { readonly result: unknown } | { readonly error: unknown }): void
  /** The id of the attempt that is under way. */
  id?: number
  /** The attempts that the server may have acted on. */
  attempts: number
  refused?: { readonly since: number; readonly count: number }
  timer?: ReturnType<typeof setTimeout>
}

/** Requests that outlive a connection: each is repeated, in order, until it has an answer. */
export class Requests {
  readonly #timing: Timing
  readonly #pending = new Set<Pending>()
  readonly #sent = new Map<number, Pending>()
  #socket: Socket | undefined
  #maxBytes = Number.POSITIVE_INFINITY
  #lastId = 0
  #ended: ClientError | undefined

  constructor(timing: Timing) {
    this.#timing = timing
  }

  /** `params` is a function if it changes between attempts, as a stream's position does. */
  ask<Result>(method: string, params: object, options: RequestOptions = {}): Promise<Result> {
    return new Promise((resolve, reject) => {
      const { signal, withdraw, abort } = options
      if (this.#ended) throw this.#ended
      signal?.throwIfAborted()
      const fixed = typeof params === 'function' ? undefined : jsonOf(params)
      const pending: Pending = {
        ...options,
        method,
        params: () => {
          if (abort?.aborted) return jsonOf({ ...JSON.parse(fixed as string), abort: true })
          return fixed ?? jsonOf((params as () => object)())
        },
        attempts: 0,
        settle: outcome => {
          this.#forget(pending)
          this.#pending.delete(pending)
          abort?.removeEventListener('abort', repeat)
          if ('error' in outcome) reject(outcome.error)
          else resolve(outcome.result as Result)
        },
      }
      const repeat = (): void => {
        this.#cancel(pending)
        this.#forget(pending)
        if (pending.attempts === 0) pending.settle({ error: withdrawn })
        else this.#attempt(pending)
      }
      abort?.addEventListener('abort', repeat)
      // A signal takes the same listener only once, however many requests share it.
      for (const each of [signal, withdraw]) each?.addEventListener('abort', this.#dropAborted)
      this.#pending.add(pending)
      this.#attempt(pending)
    })
  }

  receive({ id, result, error, events }: Frame): void {
    const pending = this.#sent.get(id)
    if (!pending) return
    if (error) this.#refused(pending, errorFrom(error))
    else if (!pending.onEvents) pending.settle({ result })
    else {
      pending.refused = undefined
      pending.onEvents(events ?? [])
    }
  }

  resume(socket: Socket, maxBytes = Number.POSITIVE_INFINITY): void {
    this.#socket = socket
    this.#maxBytes = maxBytes
    for (const pending of this.#pending) this.#attempt(pending)
  }

  suspend(): void {
    this.#socket = undefined
    for (const pending of this.#pending) this.#forget(pending)
  }

  /** Rejects what waits, and all that is asked later. */
  end(error: ClientError): void {
    this.#ended = error
    for (const pending of this.#pending) pending.settle({ error })
  }

  #attempt(pending: Pending): void {
    if (!this.#socket) return
    const id = ++this.#lastId
    const text = `{"id":${id},"method":"${pending.method}","params":${pending.params()}}`
    // The server would close the connection on it, again and again.
    if (text.length * 3 > this.#maxBytes && new Blob([text]).size > this.#maxBytes) {
      const message = `The request is over the server's limit of ${this.#maxBytes} bytes. Send less.`
      pending.settle({ error: new ClientError('too_large', message) })
      return
    }
    pending.id = id
    pending.attempts++
    this.#sent.set(id, pending)
    this.#socket.send(text)
  }

  #refused(pending: Pending, error: ClientError): void {
    const { since = Date.now(), count = 0 } = pending.refused ?? {}
    // The server may still count an earlier attempt, on a connection that it does not know to be dead.
    const counted =
      error.code === 'limit_reached' && pending.attempts > 1 && pending.method !== 'openSession'
    if (error.code === pending.doneIf && pending.attempts > 1) pending.settle({ result: {} })
    else if (!(counted || isTransient(error)) || Date.now() - since >= this.#timing.giveUpMs)
      pending.settle({ error })
    else {
      this.#forget(pending)
      if (error.code === 'rate_limited') pending.attempts--
      pending.refused = { since, count: count + 1 }
      pending.timer = setTimeout(() => this.#attempt(pending), backoff(this.#timing, count + 1))
      if (pending.withdraw?.aborted) this.#dropAborted()
    }
  }

  readonly #dropAborted = (): void => {
    for (const pending of this.#pending) {
      const { signal, withdraw, attempts, settle } = pending
      if (signal?.aborted) {
        this.#cancel(pending)
        settle({ error: signal.reason })
      } else if (withdraw?.aborted && attempts === 0) settle({ error: withdrawn })
    }
  }

  #cancel({ id }: Pending): void {
    if (id) this.#socket?.send(JSON.stringify({ id, method: 'cancel' }))
  }

  #forget(pending: Pending): void {
    clearTimeout(pending.timer)
    if (pending.id) this.#sent.delete(pending.id)
    pending.id = undefined
  }
}

function jsonOf(params: object): string {
  try {
    return JSON.stringify(params)
  } catch (cause) {
    throw new ClientError('invalid_request', `Only plain JSON can be sent. ${cause}`, { cause })
  }
}

/** 128 random bits. Browsers give `randomUUID` to pages with TLS only. */
export function newId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16))
  return Array.from(bytes, byte => byte.toString(16).padStart(2, '0')).join('')
}
