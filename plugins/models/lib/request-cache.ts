import { isDeepStrictEqual } from 'node:util'
import type { Message } from 'taploop'

/** The messages of a conversation's last request, so that the next need only work on what is new. */
export class RequestCache {
  readonly #messages: Message[] = []

  get length(): number {
    return this.#messages.length
  }

  /** Takes a request's messages in, and says how many at their start are as they were. */
  advance(messages: readonly Message[]): number {
    const cached = this.#messages
    const most = Math.min(cached.length, messages.length)
    let kept = 0
    for (; kept < most; kept++) {
      const message = messages[kept] as Message
      if (cached[kept] === message) continue
      if (!isDeepStrictEqual(cached[kept], message)) break
      // A copy that has taken a message's place is compared once.
      if (Object.isFrozen(message)) cached[kept] = message
    }
    // One that a plugin made is not frozen, and may be changed in place.
    const added = messages
      .slice(kept)
      .map(message => (Object.isFrozen(message) ? message : JSON.parse(JSON.stringify(message))))
    cached.length = kept
    for (const message of added) cached.push(message)
    return kept
  }
}
