import { abortable } from 'taploop'
import {
  type Passage,
  type PassageHit,
  type PassageIndex,
  type PassagePrior,
  yieldThread,
} from 'taploop/kit'
import type { Meaning, Model } from './model.ts'
import { nearest, type Vectors } from './vectors.ts'

/** What an index works with. */
export interface Terms {
  readonly model: Model
  readonly maxMs: number
  readonly maxPassages: number
  /** Told why a search had to go by words alone. */
  onFailure(error: unknown): void
}

/** Log-odds for a standard deviation of similarity: of a passage, those around it, and its words. */
const odds = { whole: 0.5, around: 1.5, words: 3 }
/** How much the score by words counts. Without vectors, it also stands for what they would add. */
const [withVectors, withoutVectors] = [0.7, 1.3]
/** Work on a subject takes many steps, so this many passages on each side count as around one. */
const aroundPassages = 50
/** Below this, a passage without any of the query's words is about something else. */
const leastSimilarity = 0.15
/** So many passages are compared word by word, with so many of a query's words. */
const [maxCandidates, maxWords] = [300, 20]
const maxQueryChars = 400

/**
 * Ranks by meaning and by words together: all passages by one vector each, then the best of them
 * word by word. Vectors are made during searches, as time allows.
 */
export class FusedIndex implements PassageIndex {
  readonly #words: PassageIndex
  readonly #terms: Terms
  readonly #passages: Passage[] = []
  readonly #meanings = new Map<number, Meaning>()

  constructor(words: PassageIndex, terms: Terms) {
    this.#words = words
    this.#terms = terms
  }

  get bytes(): number {
    let bytes = this.#words.bytes + 60 * this.#passages.length
    for (const { words } of this.#meanings.values()) bytes += words.values.length + 900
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
    prior: PassagePrior = () => 0,
  ): Promise<readonly PassageHit[]> {
    const byWords = await this.#words.search(query, Math.max(limit, 500), signal)
    try {
      const wanted = await abortable(this.#terms.model(query.slice(0, maxQueryChars)), signal)
      if (wanted.words.count === 0) return this.#words.search(query, limit, signal, prior)
      await this.#catchUp(signal)
      const exact = new Map(byWords.map(({ position, score }) => [position, score]))
      const hits = this.#byWhole(wanted.whole, exact, prior)
      const best = await this.#byEachWord(wanted.words, hits.slice(0, maxCandidates), signal)
      const related = best.filter(hit => exact.has(hit.position) || hit.cosine >= leastSimilarity)
      const rest = hits.slice(maxCandidates).filter(({ position }) => exact.has(position))
      const others = byWords
        .filter(({ position }) => !this.#meanings.has(position))
        .map(({ position, score }) => ({
          position,
          score: withoutVectors * score + prior(position),
        }))
      return [...bestFirst([...related, ...others]), ...rest].slice(0, limit)
    } catch (error) {
      signal.throwIfAborted()
      this.#terms.onFailure(error)
      return this.#words.search(query, limit, signal, prior)
    }
  }

  close(): void {
    this.#words.close()
  }

  /** The passages that have vectors, the best first. */
  #byWhole(wanted: Vectors, exact: ReadonlyMap<number, number>, prior: PassagePrior): PassageHit[] {
    const positions = [...this.#meanings.keys()]
    const cosines = [...this.#meanings.values()].map(({ whole }) => nearest(wanted, whole)[0] ?? 0)
    const similar = standardized(cosines)
    // By position, the sum of the similarities of all passages before it.
    const last = this.#passages.length
    const sums = new Float64Array(last + 1)
    for (const [at, position] of positions.entries()) sums[position + 1] = similar[at] as number
    for (let at = 1; at <= last; at++) sums[at] = (sums[at] as number) + (sums[at - 1] as number)
    const before = (position: number) => sums[Math.max(0, Math.min(last, position))] as number
    const hits = positions.map((position, at) => {
      const sum = before(position + aroundPassages + 1) - before(position - aroundPassages)
      const around = sum / (2 * aroundPassages + 1)
      const meaning = odds.whole * (similar[at] as number) + odds.around * around
      const byWords = withVectors * (exact.get(position) ?? 0)
      return { position, score: meaning + byWords + prior(position) }
    })
    return bestFirst(hits)
  }

  /** Each word of the query is standardized on its own, so one that everything is near adds little. */
  async #byEachWord(
    { count, values }: Vectors,
    hits: readonly PassageHit[],
    signal: AbortSignal,
  ): Promise<(PassageHit & { cosine: number })[]> {
    const kept = Math.min(count, maxWords)
    const wanted = { count: kept, values: values.subarray(0, (kept * values.length) / count) }
    const rows: number[][] = []
    for (const { position } of hits) {
      await yieldThread()
      signal.throwIfAborted()
      rows.push(nearest(wanted, (this.#meanings.get(position) as Meaning).words))
    }
    const columns = Array.from({ length: kept }, (_, word) =>
      standardized(rows.map(cosines => cosines[word] as number)),
    )
    return hits.map(({ position, score }, at) => ({
      position,
      score: score + odds.words * meanOf(columns.map(column => column[at] as number)),
      cosine: meanOf(rows[at] as number[]),
    }))
  }

  /** What was said comes first, then calls and results, and of each the latest. */
  async #catchUp(signal: AbortSignal): Promise<void> {
    const passages = this.#passages
    const { model, maxMs, maxPassages } = this.#terms
    const [said, others] = [[] as number[], [] as number[]]
    for (let at = passages.length - 1; at >= 0 && said.length < maxPassages; at--) {
      const { kind } = passages[at] as Passage
      const list = kind === 'call' || kind === 'result' ? others : said
      if (list.length < maxPassages) list.push(at)
    }
    const chosen = new Set([...said, ...others].slice(0, maxPassages))
    for (const position of this.#meanings.keys())
      if (!chosen.has(position)) this.#meanings.delete(position)

    const end = performance.now() + maxMs
    for (const position of chosen) {
      if (this.#meanings.has(position)) continue
      await yieldThread()
      signal.throwIfAborted()
      if (performance.now() > end) return
      this.#meanings.set(position, await model((passages[position] as Passage).text))
    }
  }
}

const bestFirst = (hits: PassageHit[]): PassageHit[] => hits.sort((a, b) => b.score - a.score)

/** How far each is above their mean, in standard deviations. */
function standardized(values: readonly number[]): number[] {
  const mean = meanOf(values)
  const deviation = Math.sqrt(meanOf(values.map(value => (value - mean) ** 2)))
  return values.map(value => (value - mean) / Math.max(deviation, 0.001))
}

const meanOf = (values: readonly number[]): number =>
  values.reduce((a, b) => a + b, 0) / values.length
