import { abortable } from 'taploop'
import { type Passage, type PassageHit, type PassageIndex, yieldThread } from 'taploop/kit'
import type { Model } from './model.ts'
import { dot, tokenSimilarity } from './vectors.ts'

/** What an index works with. */
export interface Terms {
  readonly model: Model
  readonly maxMs: number
  readonly maxPassages: number
  /** Told why a search had to go by words alone. */
  onFailure(error: unknown): void
}

/** A score is the similarity, plus this for the best hit by words and less for the others. */
const wordWeight = 0.2
/** What was said is asked about more often than a piece of a file, and there is less of it. */
const bonus = { user: 0.12, note: 0.04, reply: 0.04, call: -0.1, result: 0 }
/** A few words such as "Now let me fix it" are near many queries, and answer none. */
const [shortChars, shortUserChars, shortPenalty] = [300, 100, 0.2]
/** Below this, a passage without any of the query's words is about something else. */
const leastSimilarity = 0.15
/** For a hit by words that has no vector yet. */
const assumedSimilarity = 0.3
/** One vector blurs a long passage, so the best are compared again, token by token. */
const [rerankedHits, maxQueryTokens] = [24, 64]
/** Similarities of tokens differ less than those of whole texts. */
const tokenWeight = 1.5

interface Hit extends PassageHit {
  /** The part of the score that comes of the passage's vector. */
  readonly similarity: number
}

/** Ranks by meaning and by words together. Vectors are made during searches, as time allows. */
export class FusedIndex implements PassageIndex {
  readonly #words: PassageIndex
  readonly #terms: Terms
  readonly #passages: Passage[] = []
  #vectors = new Map<number, Float32Array>()
  /** How many passages there were when all that should have a vector had one. */
  #embedded = 0

  constructor(words: PassageIndex, terms: Terms) {
    this.#words = words
    this.#terms = terms
  }

  get bytes(): number {
    const [vector] = this.#vectors.values()
    const perVector = (vector?.byteLength ?? 0) + 200
    return this.#words.bytes + 60 * this.#passages.length + perVector * this.#vectors.size
  }

  async add(passages: readonly Passage[]): Promise<void> {
    await this.#words.add(passages)
    this.#passages.push(...passages)
  }

  async search(query: string, limit: number, signal: AbortSignal): Promise<readonly PassageHit[]> {
    const byWords = await this.#words.search(query, Math.max(limit, 500), signal)
    try {
      const wanted = await abortable(this.#terms.model.embed(query), signal)
      await this.#catchUp(signal)
      const hits = await this.#fused(wanted, byWords)
      const best = await this.#reranked(query, hits.slice(0, rerankedHits), signal)
      return [...best, ...hits.slice(rerankedHits, limit)].slice(0, limit)
    } catch (error) {
      signal.throwIfAborted()
      this.#terms.onFailure(error)
      return byWords.slice(0, limit)
    }
  }

  close(): void {
    this.#words.close()
  }

  async #fused(wanted: Float32Array, byWords: readonly PassageHit[]): Promise<Hit[]> {
    const best = byWords[0]?.score || 1
    const shares = new Map(byWords.map(({ position, score }) => [position, score / best]))
    const hits: Hit[] = []
    let count = 0
    for (const position of new Set([...shares.keys(), ...this.#vectors.keys()])) {
      if (++count % 1000 === 0) await yieldThread()
      const [vector, share] = [this.#vectors.get(position), shares.get(position)]
      const similarity = vector ? dot(vector, wanted) : assumedSimilarity
      if (share === undefined && similarity < leastSimilarity) continue
      const { kind, text } = this.#passages[position] as Passage
      const shortness = Math.max(
        0,
        1 - text.length / (kind === 'user' ? shortUserChars : shortChars),
      )
      const prior = bonus[kind] - shortPenalty * shortness
      hits.push({ position, similarity, score: similarity + wordWeight * (share ?? 0) + prior })
    }
    return hits.sort((a, b) => b.score - a.score)
  }

  async #reranked(query: string, hits: readonly Hit[], signal: AbortSignal): Promise<PassageHit[]> {
    const { model } = this.#terms
    const wanted = (await abortable(model.tokens(query), signal)).slice(0, maxQueryTokens)
    const reranked: PassageHit[] = []
    for (const { position, score, similarity } of hits) {
      await yieldThread()
      signal.throwIfAborted()
      const tokens = await model.tokens((this.#passages[position] as Passage).text)
      const closer = tokenWeight * tokenSimilarity(wanted, tokens)
      reranked.push({ position, score: score - similarity + closer })
    }
    return reranked.sort((a, b) => b.score - a.score)
  }

  /** What was said comes before calls and results, and of each the latest first. */
  async #catchUp(signal: AbortSignal): Promise<void> {
    const passages = this.#passages
    if (this.#embedded === passages.length) return
    const { model, maxMs, maxPassages } = this.#terms
    const [said, others] = [[] as number[], [] as number[]]
    for (let at = passages.length - 1; at >= 0 && said.length < maxPassages; at--) {
      const list = bonus[(passages[at] as Passage).kind] > 0 ? said : others
      if (list.length < maxPassages) list.push(at)
    }
    const chosen = new Set([...said, ...others].slice(0, maxPassages))
    this.#vectors = new Map([...this.#vectors].filter(([position]) => chosen.has(position)))

    const end = performance.now() + maxMs
    for (const position of chosen) {
      if (this.#vectors.has(position)) continue
      await yieldThread()
      signal.throwIfAborted()
      if (performance.now() > end) return
      this.#vectors.set(position, await model.embed((passages[position] as Passage).text))
    }
    this.#embedded = passages.length
  }
}
