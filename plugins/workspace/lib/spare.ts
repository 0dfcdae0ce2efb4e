import type { Agent } from 'taploop'

const pollMs = 250
const maxWaitMs = 60_000

/** Holds one waiting process for its next use, but only while an agent is busy, and not for long. */
export class Spare<Value> {
  readonly #discard: (value: Value) => void
  #held: Value | undefined
  #timer: NodeJS.Timeout | undefined

  constructor(discard: (value: Value) => void) {
    this.#discard = discard
  }

  /** Discards the one that it held before. */
  keep(value: Value, agent: Pick<Agent, 'busy'>): void {
    this.drop(this.#held)
    this.#held = value
    const since = performance.now()
    this.#timer = setInterval(() => {
      if (!agent.busy || performance.now() - since > maxWaitMs) this.drop(value)
    }, pollMs).unref()
  }

  take(): Value | undefined {
    const held = this.#held
    this.#held = undefined
    clearInterval(this.#timer)
    return held
  }

  /** Discards this one, if it is still held. */
  drop(value: Value | undefined): void {
    if (value === undefined || value !== this.#held) return
    this.take()
    this.#discard(value)
  }
}
