import { abortable } from 'taploop'
import {
  type Passage,
  type PassageHit,
  type PassageIndex,
  type PassagePrior,
  yieldThread,
} from 'taploop/kit'
import type { Model } from './model.ts'
import { nearest, type Vectors } from './vectors.ts'

/** What an index works with. */
export interface Terms {
  readonly model: Model
  readonly maxMs: number
  readonly maxPassages: number
  /** Told why a search had to go by words alone. */
  onFailure(error: unknown): void
}

/** Log-odds for a standard deviation of similarity. */
const meaningWeight = 3
/** For the best hit by words, divided among the query's words: a lone name or hash is meant exactly. */
const exactWeight = 20
/** Work on a subject takes many steps, so the mean of the passages that are this near counts too. */
const nearbyPassages = 100
/** Below this, a passage without any of the query's words is about something else. */
const leastSimilarity = 0.15
/** So many of the best hits by words get their vectors before all others. */
const firstHits = 50
const maxQueryChars = 400

/** Ranks by meaning and by words together. Vectors are made during searches, as time allows. */
export class FusedIndex implements PassageIndex {
  readonly #words: PassageIndex
  readonly #terms: Terms
  readonly #passages: Passage[] = []
  #vectors = new Map<number, Vectors>()

  constructor(words: PassageIndex, terms: Terms) {
    this.#words = words
    this.#terms = terms
  }

  get bytes(): number {
    let bytes = this.#words.bytes + 60 * this.#passages.length
    for (const { values } of this.#vectors.values()) bytes += values.length + 250
    return bytes
  }

  async add(passages: readonly Passage[]): Promise<void> {
    await this.#words.add(passages)
    this.#passages.push(...passages)
  }

  async search(
    query: string,
    limit: number,
    signal: AbortSignal,
    prior: PassagePrior,
  ): Promise<readonly PassageHit[]> {
    const byWords = await this.#words.search(query, Math.max(limit, 500), signal, () => 0)
    try {
      const wanted = await abortable(this.#terms.model(query.slice(0, maxQueryChars)), signal)
      await this.#catchUp(byWords.slice(0, firstHits), signal)
      const { meanings, related } = await this.#compare(wanted, signal)
      const wordWeight = exactWeight / query.trim().split(/\s+/, 20).length
      const best = byWords[0]?.score || 1
      // Cubed, so that a hit on a rare word stands out from those on common ones.
      const shares = new Map(byWords.map(({ position, score }) => [position, (score / best) ** 3]))
      const hits = [...new Set([...shares.keys(), ...related])].map(position => {
        const around = meanings.subarray(
          Math.max(0, position - nearbyPassages),
          position + nearbyPassages + 1,
        )
        const nearby = around.reduce((a, b) => a + b) / (2 * nearbyPassages + 1)
        const meaning = (meanings[position] as number) + nearby
        const score = meaningWeight * meaning + wordWeight * (shares.get(position) ?? 0)
        return { position, score: score + prior(position) }
      })
      return hits.sort((a, b) => b.score - a.score).slice(0, limit)
    } catch (error) {
      signal.throwIfAborted()
      this.#terms.onFailure(error)
      return this.#words.search(query, limit, signal, prior)
    }
  }

  close(): void {
    this.#words.close()
  }

  /**
   * By position, how far a passage's matches for the query's words are above those of the others,
   * in standard deviations. A word that everything is near thus counts for little.
   */
  async #compare(
    wanted: Vectors,
    signal: AbortSignal,
  ): Promise<{ meanings: Float32Array; related: number[] }> {
    const rows: { position: number; cosines: number[] }[] = []
    for (const [position, vectors] of this.#vectors) {
      await yieldThread()
      signal.throwIfAborted()
      rows.push({ position, cosines: nearest(wanted, vectors) })
    }
    const meanings = new Float32Array(this.#passages.length)
    for (let word = 0; word < wanted.count; word++) {
      const column = rows.map(({ cosines }) => cosines[word] as number)
      const mean = meanOf(column)
      const deviation = Math.sqrt(meanOf(column.map(cosine => (cosine - mean) ** 2))) || 1
      for (const [at, { position }] of rows.entries())
        meanings[position] =
          (meanings[position] as number) +
          ((column[at] as number) - mean) / deviation / wanted.count
    }
    const related = rows.filter(({ cosines }) => meanOf(cosines) >= leastSimilarity)
    return { meanings, related: related.map(({ position }) => position) }
  }

  /** After these hits comes what was said, then calls and results, and of each the latest first. */
  async #catchUp(hits: readonly PassageHit[], signal: AbortSignal): Promise<void> {
    const passages = this.#passages
    const { model, maxMs, maxPassages } = this.#terms
    const [said, others] = [[] as number[], [] as number[]]
    for (let at = passages.length - 1; at >= 0 && said.length < maxPassages; at--) {
      const { kind } = passages[at] as Passage
      const list = kind === 'call' || kind === 'result' ? others : said
      if (list.length < maxPassages) list.push(at)
    }
    const wanted = new Set([...hits.map(({ position }) => position), ...said, ...others])
    const chosen = new Set([...wanted].slice(0, maxPassages))
    this.#vectors = new Map([...this.#vectors].filter(([position]) => chosen.has(position)))

    const end = performance.now() + maxMs
    for (const position of chosen) {
      if (this.#vectors.has(position)) continue
      await yieldThread()
      signal.throwIfAborted()
      if (performance.now() > end) return
      this.#vectors.set(position, await model((passages[position] as Passage).text))
    }
  }
}

const meanOf = (values: readonly number[]): number =>
  values.reduce((a, b) => a + b, 0) / values.length
