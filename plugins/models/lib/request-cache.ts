import { isDeepStrictEqual } from 'node:util'
import type { Message } from 'taploop'

/** The messages of a conversation's last request, so that the next need only work on what is new. */
export class RequestCache {
  #messages: readonly Message[] = []

  /** Takes a request's messages in, and says how many at their start are as they were. */
  advance(messages: readonly Message[]): number {
    // A copy is also much quicker to read than the history's frozen array.
    const [cached, next] = [this.#messages, [...messages]]
    let kept = 0
    for (; kept < cached.length && kept < next.length; kept++) {
      if (cached[kept] === next[kept]) continue
      if (!isDeepStrictEqual(cached[kept], next[kept])) break
      if (!Object.isFrozen(next[kept])) next[kept] = cached[kept] as Message
    }
    // One that a plugin made is not frozen, and may be changed in place.
    for (let at = kept; at < next.length; at++)
      if (!Object.isFrozen(next[at])) next[at] = JSON.parse(JSON.stringify(next[at]))
    this.#messages = next
    return kept
  }
}
