import { head, tail } from 'taploop/kit'

/** The start and the end of a text that arrives in pieces, in bounded memory. */
export class Excerpt {
  readonly #half: number
  #start = ''
  #end = ''
  #length = 0

  constructor(maxChars: number) {
    this.#half = Math.floor(maxChars / 2)
  }

  /** `skipped` characters came before the text, and are not known. */
  add(text: string, skipped = 0): void {
    this.#length += skipped
    if (skipped > 0) this.#end = ''
    const filling = this.#length === this.#start.length
    const first = filling ? head(text, this.#half - this.#start.length) : ''
    this.#start += first
    this.#length += text.length
    this.#end += text.slice(first.length)
    // Cut only now and then, as each cut copies.
    if (this.#end.length > this.#half * 2) this.#end = tail(this.#end, this.#half)
  }

  get text(): string {
    const end = tail(this.#end, this.#half)
    const omitted = this.#length - this.#start.length - end.length
    return this.#start + (omitted > 0 ? `\n[… ${omitted} characters left out …]\n` : '') + end
  }
}
