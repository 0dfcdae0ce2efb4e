import type { Content, Json, SessionEvent, TurnResult } from 'taploop'
import type { ViewSession } from '../../common/view/index.ts'
import type { FromView, Methods, Shown, ToView } from '../core/protocol.ts'

type Listener = (event: SessionEvent) => unknown
type Reply = Extract<ToView, { type: 'reply' }>

/** Requests to the host, and their replies. */
export class Link {
  readonly #post: (message: FromView) => void
  readonly #waiting = new Map<number, (reply: Reply) => void>()
  /** Not from 1, since a reply to the page before a reload may still come. */
  #next = Date.now()

  constructor(post: (message: FromView) => void) {
    this.#post = post
  }

  ask<Method extends keyof Methods>(sessionId: string, method: Method, args: Methods[Method]) {
    const id = this.#next++
    return new Promise<unknown>((resolve, reject) => {
      this.#waiting.set(id, ({ value, error }) =>
        error ? reject(Object.assign(new Error(error.message), error)) : resolve(value),
      )
      this.#post({ type: 'request', id, sessionId, method, args })
    })
  }

  settle(reply: Reply): void {
    this.#waiting.get(reply.id)?.(reply)
    this.#waiting.delete(reply.id)
  }
}

/** Stands in for one session of the host's. */
export class Remote implements ViewSession {
  readonly id: string
  readonly cwd: string
  readonly busy: boolean
  readonly #link: Link
  readonly #listeners = new Set<Listener>()

  constructor(link: Link, { sessionId, cwd, busy }: Shown) {
    this.#link = link
    this.id = sessionId
    this.cwd = cwd
    this.busy = busy
  }

  ask<Method extends keyof Methods>(method: Method, args: Methods[Method]): Promise<unknown> {
    return this.#link.ask(this.id, method, args)
  }

  take(event: SessionEvent): void {
    if (event.sessionId === this.id) for (const listener of this.#listeners) listener(event)
  }

  on(listener: Listener): () => void {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  call(action: string, args?: Json): Promise<Json> {
    return this.ask('call', { action, args }) as Promise<Json>
  }

  send(input: string | readonly Content[]): Promise<TurnResult> {
    const content = typeof input === 'string' ? [{ type: 'text', text: input } as const] : input
    return this.ask('send', { content }) as Promise<TurnResult>
  }

  async interrupt(): Promise<void> {
    await this.ask('interrupt', {})
  }
}
