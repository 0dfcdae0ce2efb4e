import { errorInfo, messageOf } from './errors.ts'
import type { EventDraft, SessionEvent } from './types/records.ts'

type Listener = (event: SessionEvent) => unknown

/** Numbers a session's events, and delivers them to everyone in that order. */
export class EventStream {
  readonly #sessionId: string
  readonly #rewrite: (event: SessionEvent) => SessionEvent
  /** Replaced and never changed, so an event reaches those who listened when it was its turn. */
  #listeners: readonly { readonly listener: Listener }[] = []
  /** An event raised inside a listener waits here until the current one has reached everyone. */
  readonly #queue: SessionEvent[] = []
  /** Raised before a client could listen. Replayed to those who come before the next event. */
  #missed: SessionEvent[] = []
  #opening = true
  #seq = 0

  constructor(sessionId: string, rewrite: (event: SessionEvent) => SessionEvent) {
    this.#rewrite = rewrite
    this.#sessionId = sessionId
  }

  opened(): void {
    this.#opening = false
  }

  on(listener: Listener): () => void {
    const subscription = { listener }
    for (const event of this.#missed) this.#deliver(listener, event)
    this.#listeners = this.#listeners.concat(subscription)
    return () => {
      this.#listeners = this.#listeners.filter(each => each !== subscription)
    }
  }

  emit(agentId: string, draft: EventDraft): void {
    const event = Object.freeze({ ...draft, seq: ++this.#seq, sessionId: this.#sessionId, agentId })
    if (!this.#opening && this.#missed.length > 0) this.#missed = []
    if (this.#queue.push(event) > 1) return
    for (const raised of this.#queue) {
      const next = Object.freeze(this.#rewrite(raised))
      if (this.#opening) this.#missed.push(next)
      for (const { listener } of this.#listeners) this.#deliver(listener, next)
    }
    this.#queue.length = 0
  }

  /** Reports a failed observer, unless it failed on such a report, which would never end. */
  readonly report = (error: unknown, observed: unknown): void => {
    const { type, code } = Object(observed) as { type?: string; code?: string }
    if (type === 'diagnostic' && code === 'observer_failed') return
    const info = { ...errorInfo(error), code: 'observer_failed' }
    this.emit('main', { type: 'diagnostic', level: 'warning', ...info })
  }

  #deliver(listener: Listener, event: SessionEvent): void {
    try {
      const returned = listener(event)
      if (returned instanceof Promise) returned.catch(this.#failed.bind(this, event))
    } catch (error) {
      this.#failed(event, error)
    }
  }

  #failed(event: SessionEvent, error: unknown): void {
    this.report(new Error(`An event listener failed: ${messageOf(error)}`), event)
  }
}
