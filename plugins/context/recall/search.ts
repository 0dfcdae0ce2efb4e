import type { ActiveAgent } from 'taploop'
import { type Passage, type PassageIndex, weightOf, yieldThread } from 'taploop/kit'
import { type Shown, shownOf, spansOf } from './passages.ts'
import type { Item, Past } from './past.ts'
import { priorFor } from './prior.ts'

/** A passage, and where it stands. */
export interface Found {
  readonly item: Item
  /** The whole item, as it was indexed. */
  readonly shown: Shown
  readonly start: number
  readonly end: number
  /** In the index, where a passage that comes again has the position of its first time. */
  readonly position: number
  /** In the order of all passages. */
  readonly place: number
  /** The same passage from the same source, at an earlier time. */
  readonly earlier?: Found
}

/** How many passages are indexed without a pause. */
const batchSize = 96
const maxMatches = 100

/** The passages of an agent's past. One that comes again, as when a file is read twice, is ranked once. */
export class Search {
  /** In the order that they came. */
  readonly passages: Found[] = []
  readonly #past: Past
  readonly #index: PassageIndex
  /** By position in the index, the latest time that each passage came. */
  readonly #found: Found[] = []
  /** The positions, by source and text. */
  readonly #positions = new Map<string, Map<string, number>>()
  #indexed = 0
  #bytes = 0

  constructor(past: Past, index: PassageIndex) {
    this.#past = past
    this.#index = index
  }

  get bytes(): number {
    return this.#bytes + this.#index.bytes
  }

  /** Indexes what is new. It stops early if the turn ends, and goes on from there next time. */
  async catchUp(agent: ActiveAgent): Promise<void> {
    const { items } = this.#past
    let batch: Passage[] = []
    for (; this.#indexed < items.length && !agent.signal.aborted; this.#indexed++) {
      await yieldThread()
      for (const passage of this.#newPassages(items[this.#indexed] as Item, agent)) {
        if (batch.push(passage) < batchSize) continue
        await this.#index.add(batch)
        batch = []
        await yieldThread()
      }
    }
    if (batch.length > 0) await this.#index.add(batch)
  }

  /** The passages that fit a query and may be shown, the best first. */
  async matches(
    query: string,
    mayShow: (item: Item) => Promise<boolean>,
    signal: AbortSignal,
  ): Promise<Found[]> {
    const priorOf = priorFor(query)
    const prior = (position: number): number => {
      const { item, shown } = this.#found[position] as Found
      return priorOf(item.kind, shown.text.length)
    }
    const [seen, matches] = [new Set<number>(), [] as Found[]]
    for (let limit = 2 * maxMatches; ; limit *= 8) {
      const hits = await this.#index.search(query, limit, signal, prior)
      for (const { position } of hits.filter(hit => !seen.has(hit.position))) {
        seen.add(position)
        let found = this.#found[position]
        while (found && !(await mayShow(found.item))) found = found.earlier
        if (found && matches.push(found) === maxMatches) return matches
      }
      if (hits.length < limit || limit >= this.#found.length) return matches
    }
  }

  close(): void {
    this.#index.close()
  }

  *#newPassages(item: Item, agent: ActiveAgent): Generator<Passage> {
    if (item.call?.name === 'Recall') return
    const shown = shownOf(item, agent)
    const { source } = shown
    if (item.kind === 'call') this.#bytes += weightOf(shown.text)
    const key = `${item.kind} ${source}`
    const positions = this.#positions.get(key) ?? new Map<string, number>()
    this.#positions.set(key, positions)
    for (const [start, end] of spansOf(shown.text)) {
      const text = shown.text.slice(start, end)
      const position = positions.get(text) ?? this.#found.length
      const earlier = this.#found[position]
      const found = { item, shown, start, end, position, place: this.passages.length, earlier }
      this.#found[position] = found
      this.passages.push(found)
      this.#bytes += 200
      positions.set(text, position)
      if (!earlier) yield { text, kind: item.kind, source }
    }
  }
}
