import { type Json, TaploopError } from 'taploop'

const keptMs = 10 * 60_000
const maxRequests = 10_000
const maxChars = 2_000_000

/** A tenant's latest calls and interrupts, so that one which is repeated does not run again. */
export class Recent {
  /** When each was made, oldest first. */
  readonly #made = new Map<string, { readonly made: number; forgotten(): void }>()
  /** Answers can be large, so fewer are kept. */
  readonly #answers = new Map<string, { readonly answer: Promise<Json>; chars: number }>()
  #chars = 0

  find(key: string): Promise<Json> | undefined {
    if (!this.#made.has(key)) return undefined
    const message = 'This request has run, and its answer is no longer kept.'
    return (
      this.#answers.get(key)?.answer ?? Promise.reject(new TaploopError('answer_expired', message))
    )
  }

  add(key: string, answer: Promise<Json>, forgotten: () => void): void {
    const kept = { answer, chars: 0 }
    this.#made.set(key, { made: Date.now(), forgotten })
    this.#answers.set(key, kept)
    this.expire()
    answer
      .then(value => {
        if (this.#answers.get(key) !== kept) return
        kept.chars = JSON.stringify(value).length
        this.#chars += kept.chars
        for (const [oldest, { chars }] of this.#answers) {
          if (this.#chars <= maxChars) break
          if (chars > 0 && oldest !== key) this.#dropAnswer(oldest)
        }
      })
      .catch(() => {})
  }

  expire(): void {
    for (const [key, { made, forgotten }] of this.#made) {
      if (this.#made.size <= maxRequests && Date.now() - made < keptMs) return
      this.#made.delete(key)
      this.#dropAnswer(key)
      forgotten()
    }
  }

  #dropAnswer(key: string): void {
    this.#chars -= this.#answers.get(key)?.chars ?? 0
    this.#answers.delete(key)
  }
}
