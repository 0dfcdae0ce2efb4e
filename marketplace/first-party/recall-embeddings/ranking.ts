import { abortable } from 'taploop'
import { type Passage, type PassageHit, type PassageIndex, yieldThread } from 'taploop/kit'
import type { Embed } from './onnx.ts'

/** What an index works with. */
export interface Terms {
  readonly embed: Embed
  readonly maxMs: number
  readonly maxPassages: number
  /** Told why a search had to go by words alone. */
  onFailure(error: unknown): void
}

/** A score is the similarity, plus this for the best hit by words and less for the others. */
const wordWeight = 0.25
/** What was said is asked about more often than a piece of a file, and there is less of it. */
const bonus = { user: 0.08, note: 0.02, reply: 0.02, call: 0, result: 0 }
/** A few words such as "Now let me fix it" are near many queries, and answer none. */
const [shortChars, shortPenalty] = [300, 0.15]
/** Below this, a passage without any of the query's words is about something else. */
const leastSimilarity = 0.15
/** For a hit by words that has no vector yet. */
const assumedSimilarity = 0.3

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
      const wanted = await abortable(this.#terms.embed(query), signal)
      await this.#catchUp(signal)
      return (await this.#fused(wanted, byWords)).slice(0, limit)
    } catch (error) {
      signal.throwIfAborted()
      this.#terms.onFailure(error)
      return byWords.slice(0, limit)
    }
  }

  close(): void {
    this.#words.close()
  }

  async #fused(wanted: Float32Array, byWords: readonly PassageHit[]): Promise<PassageHit[]> {
    const best = byWords[0]?.score || 1
    const shares = new Map(byWords.map(({ position, score }) => [position, score / best]))
    const hits: PassageHit[] = []
    let count = 0
    for (const position of new Set([...shares.keys(), ...this.#vectors.keys()])) {
      if (++count % 1000 === 0) await yieldThread()
      const [vector, share] = [this.#vectors.get(position), shares.get(position)]
      const similarity = vector ? dot(vector, wanted) : assumedSimilarity
      if (share === undefined && similarity < leastSimilarity) continue
      const { kind, text } = this.#passages[position] as Passage
      const shortness = kind === 'user' ? 0 : Math.max(0, 1 - text.length / shortChars)
      const prior = bonus[kind] - shortPenalty * shortness
      hits.push({ position, score: similarity + wordWeight * (share ?? 0) + prior })
    }
    return hits.sort((a, b) => b.score - a.score)
  }

  /** What was said comes before calls and results, and of each the latest first. */
  async #catchUp(signal: AbortSignal): Promise<void> {
    const passages = this.#passages
    if (this.#embedded === passages.length) return
    const { embed, maxMs, maxPassages } = this.#terms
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
      this.#vectors.set(position, await embed((passages[position] as Passage).text))
    }
    this.#embedded = passages.length
  }
}

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number)
  return sum
}
