import { createHash } from 'node:crypto'
import { type Markdown, parseMarkdown } from './front-matter.ts'

/**
 * One engine's parsed files, each for as long as a session holds it. They are found by their bytes,
 * so none is ever out of date, and a session gets only what it was allowed to read for itself.
 */
export class ParsedFiles {
  readonly #known = new Map<string, WeakRef<Markdown>>()
  readonly #freed = new FinalizationRegistry<string>(digest => {
    if (!this.#known.get(digest)?.deref()) this.#known.delete(digest)
  })

  async parse(bytes: Uint8Array): Promise<Markdown> {
    const digest = createHash('sha256').update(bytes).digest('base64')
    return this.#known.get(digest)?.deref() ?? this.#keep(digest, await parseMarkdown(bytes))
  }

  /** Sessions that open together may each have parsed it. */
  #keep(digest: string, markdown: Markdown): Markdown {
    const earlier = this.#known.get(digest)?.deref()
    if (earlier) return earlier
    this.#known.set(digest, new WeakRef(markdown))
    this.#freed.register(markdown, digest)
    return markdown
  }
}
