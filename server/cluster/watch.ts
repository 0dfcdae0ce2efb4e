import type { Sql } from './database.ts'

const pollMs = 1000

/** Says that a session's rows may have changed. A ring that nobody waits for is kept. */
export class Bell {
  #hasRung = false
  #wake: (() => void) | undefined

  readonly ring = (): void => {
    this.#hasRung = true
    this.#wake?.()
  }

  /** Whether it has rung since this was last asked. */
  heard(): boolean {
    const hasRung = this.#hasRung
    this.#hasRung = false
    return hasRung
  }

  /** Resolves once it has rung, or any of the signals is aborted. */
  async rung(...signals: AbortSignal[]): Promise<void> {
    if (this.#hasRung || signals.some(({ aborted }) => aborted)) return
    for (const signal of signals) signal.addEventListener('abort', this.ring)
    await new Promise<void>(resolve => {
      this.#wake = resolve
    })
    for (const signal of signals) signal.removeEventListener('abort', this.ring)
  }
}

/** Rings the bells of sessions at a hint, and, since hints get lost, when a poll shows a change. */
export class Watch {
  readonly #watched = new Map<string, { readonly bells: Set<Bell>; seen?: string }>()
  readonly #timer: NodeJS.Timeout
  #isPolling = false

  /** `sql` fails only when the process is stopping. */
  constructor(sql: Sql, column: 'last_request' | 'last_event' | 'version') {
    this.#timer = setInterval(() => void this.#poll(sql, column).catch(() => {}), pollMs)
  }

  /** Returns a function that takes the bell away. */
  add(instance: string, bell: Bell): () => void {
    const watched = this.#watched.get(instance) ?? { bells: new Set() }
    this.#watched.set(instance, watched)
    watched.bells.add(bell)
    return () => {
      if (watched.bells.delete(bell) && watched.bells.size === 0) this.#watched.delete(instance)
    }
  }

  readonly hint = (instance: string): void => {
    for (const bell of this.#watched.get(instance)?.bells ?? []) bell.ring()
  }

  close(): void {
    clearInterval(this.#timer)
  }

  /** One query for all sessions. */
  async #poll(sql: Sql, column: string): Promise<void> {
    if (this.#isPolling || this.#watched.size === 0) return
    this.#isPolling = true
    const asked = [...this.#watched]
    const rows = await sql<{ instance: string; value: string }>(
      `select instance, ${column}::text as value from taploop.served where instance = any($1)`,
      [asked.map(([instance]) => instance)],
    ).finally(() => {
      this.#isPolling = false
    })
    const values = new Map(rows.map(({ instance, value }) => [instance, value]))
    for (const [instance, watched] of asked) {
      const value = values.get(instance)
      if (value === undefined || value !== watched.seen) this.hint(instance)
      watched.seen = value
    }
  }
}
