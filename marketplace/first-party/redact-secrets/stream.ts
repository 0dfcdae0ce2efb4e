import type { TextStream } from 'taploop/plugins'
import { openKeyAt } from './keys.ts'
import type { Redactor } from './redactor.ts'

const maxHeldChars = 64_000
/** Enough of what has been passed on to hold the name that marks a secret. */
const contextChars = 200
/** No secret that is found by its shape or name has a space, or a character of East Asian prose. */
const boundary = /[\s\u2e80-\ud7ff]/

/** Redacts a text in pieces. A word, a known value or a private key is held until it is whole. */
export function redactingStream(redactor: Redactor): TextStream {
  let passed = ''
  let held = ''

  function release(length: number): string {
    if (length === 0) return ''
    const piece = held.slice(0, length)
    const clean = redactor.text(piece, passed)
    passed = (passed + piece).slice(-contextChars)
    held = held.slice(length)
    return clean
  }

  /** The last place, up to `end`, that cuts no word and nothing that is or may become a value. */
  function cutBefore(end: number): number {
    let cut = end
    while (cut > 0 && !boundary.test(held.charAt(cut - 1))) cut--
    for (const value of redactor.values)
      for (let start = Math.max(0, cut - value.length + 1); start < cut; start++)
        if (held[start] === value[0] && value.startsWith(held.slice(start, start + value.length)))
          return cutBefore(start)
    return cut
  }

  return {
    add(text) {
      held += text
      const clean = release(cutBefore(openKeyAt(held) ?? held.length))
      return held.length > maxHeldChars ? clean + release(held.length) : clean
    },
    end: () => release(held.length),
  }
}
