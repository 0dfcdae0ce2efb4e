import type { Address, ChannelFailure, ChannelLimits } from './types.ts'
import { pause } from './waits.ts'

/** A 429 does not say whom it is for. Other chats share this much of its wait, and then find out. */
const sharedWaitMs = 5000

/**
 * Keeps a channel's calls within its limits. Every pause counts from the end of a call, so that
 * delays on the way cannot bunch calls together at the platform.
 */
export class RateLimiter {
  readonly #limits: ChannelLimits
  readonly #signal: AbortSignal
  readonly #chats = new Map<string, Promise<void>>()
  /** One for each call that a second has room for. Each resolves when it may be used again. */
  readonly #places: Promise<void>[]
  #resumeAt = 0

  constructor(limits: ChannelLimits, signal: AbortSignal) {
    this.#limits = limits
    this.#signal = signal
    this.#places = Array.from({ length: limits.perSecond }, () => Promise.resolve())
  }

  /** Makes the call in its turn, after the earlier ones for that chat. */
  run<Value>({ chat, group }: Address, call: () => Promise<Value>): Promise<Value> {
    const gap = group ? this.#limits.groupMs : this.#limits.chatMs
    const result = Promise.resolve(this.#chats.get(chat)).then(() => this.#admit(call))
    const rested = result
      .then(
        () => gap,
        (error?: ChannelFailure) => Math.max(gap, error?.retryMs ?? 0),
      )
      .then(ms => this.#until(performance.now() + ms))
      .then(() => {
        if (this.#chats.get(chat) === rested) this.#chats.delete(chat)
      })
    this.#chats.set(chat, rested)
    return result
  }

  #admit<Value>(call: () => Promise<Value>): Promise<Value> {
    const result = Promise.resolve(this.#places.shift()).then(async () => {
      while (performance.now() < this.#resumeAt && !this.#signal.aborted)
        await this.#until(this.#resumeAt)
      this.#signal.throwIfAborted()
      return call()
    })
    const noteWait = (error?: ChannelFailure): void => {
      const wait = Math.min(error?.retryMs ?? 0, sharedWaitMs)
      this.#resumeAt = Math.max(this.#resumeAt, performance.now() + wait)
    }
    this.#places.push(result.catch(noteWait).then(() => this.#until(performance.now() + 1000)))
    return result
  }

  /** A timer may fire early, by as much as the event loop's clock is behind. */
  async #until(time: number): Promise<void> {
    while (performance.now() < time && !this.#signal.aborted)
      await pause(Math.ceil(time - performance.now()), this.#signal)
  }
}
