import { createRequire } from 'node:module'
import { pathToFileURL } from 'node:url'
import {
  type Passage,
  type PassageHit,
  type PassageIndex,
  type PassagePrior,
  yieldThread,
} from 'taploop/kit'

/** The part of node-sqlite3-wasm that is used. */
interface Database {
  exec(sql: string): void
  run(sql: string, values: readonly (string | number)[]): void
  all<Row>(sql: string, values?: readonly (string | number)[]): Row[]
  close(): void
}

/** A word of a query, and how many passages have it, as far as that was counted. */
interface Term {
  readonly word: string
  readonly count: number
}

/** How many matches of its words one search scores. This bounds how long it keeps the thread. */
const maxMatches = 15_000
const maxWords = 32

/** Log-odds for a passage's BM25, and for having all of a query's words in or near it. */
const [bm25Odds, coverageOdds] = [7, 12]
/** A subject runs over several passages, so a word counts this much for each one that it is away. */
const [nearbyShare, nearbyPassages] = [0.8, 8]

/** They are searched only in a query that has no others. */
const stopWords =
  /^(a|about|after|all|also|an|and|any|are|as|at|be|been|before|but|by|can|could|did|do|does|for|from|had|has|have|how|i|if|in|into|is|it|its|me|my|no|not|of|on|or|our|s|should|so|than|that|the|their|them|then|there|these|they|this|to|was|we|were|what|when|where|which|while|who|why|will|with|would|you|your)$/

const camelCase = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu
const unspaced = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/gu

/** An index that ranks by BM25, with English stems: SQLite's FTS5, in memory. */
export async function wordIndex(): Promise<PassageIndex> {
  const library = pathToFileURL(createRequire(import.meta.url).resolve('node-sqlite3-wasm')).href
  const { default: sqlite } = await import(library)
  return new WordIndex(new sqlite.Database())
}

class WordIndex implements PassageIndex {
  bytes = 0
  readonly #database: Database
  #count = 0

  constructor(database: Database) {
    this.#database = database
    database.exec(
      "create virtual table passages using fts5(text, source, content='', tokenize='porter unicode61 remove_diacritics 2')",
    )
  }

  add(passages: readonly Passage[]): void {
    const rows = passages.map(({ text, source }) => [this.#count++, spaced(text), spaced(source)])
    const places = rows.map(() => '(?, ?, ?)').join()
    this.#database.run(`insert into passages(rowid, text, source) values ${places}`, rows.flat())
    this.bytes = this.#number(
      'select page_count * page_size from pragma_page_count, pragma_page_size',
    )
  }

  /** The rarer words decide. Those that are too common to score them all only fill up the list. */
  async search(
    query: string,
    limit: number,
    _signal: AbortSignal,
    prior: PassagePrior = () => 0,
  ): Promise<PassageHit[]> {
    const terms = await this.#rarestFirst([...new Set(wordsOf(query))].slice(0, maxWords))
    let matches = 0
    const rare = terms.filter(({ count }) => {
      matches += count
      return matches <= maxMatches
    })
    const hits = await this.#best(rare, limit, prior)
    if (hits.length === limit || rare.length === terms.length) return hits

    const common = terms.slice(rare.length, rare.length + 4)
    const found = new Set(hits.map(({ position }) => position))
    const latest = await this.#best(common, limit, prior, this.#count - maxMatches)
    const rest = latest.filter(({ position }) => !found.has(position))
    return [...hits, ...rest.map(hit => ({ ...hit, score: 0 }))].slice(0, limit)
  }

  close(): void {
    this.#database.close()
  }

  async #rarestFirst(words: readonly string[]): Promise<Term[]> {
    const terms: Term[] = []
    for (const word of words) {
      await yieldThread()
      const sql = 'select count(*) from (select 1 from passages(?) limit ?)'
      terms.push({ word, count: this.#number(sql, word, maxMatches + 1) })
    }
    return terms.sort((a, b) => a.count - b.count)
  }

  /** A score is a share of the whole query, so it is low if even the best hit has few of its words. */
  async #best(
    terms: readonly Term[],
    limit: number,
    prior: PassagePrior,
    from = 0,
  ): Promise<PassageHit[]> {
    if (terms.length === 0) return []
    await yieldThread()
    const hits = this.#database.all<{ position: number; score: number }>(
      'select rowid as position, -bm25(passages, 1, 0.5) * ? as score from passages(?) where rowid >= ? order by score desc, rowid desc limit ?',
      [bm25Odds, terms.map(({ word }) => word).join(' OR '), from, limit + 1000],
    )
    let total = 0
    for (const { word, count } of terms) {
      await yieldThread()
      const rarity = Math.log((this.#count + 1) / (count + 0.5))
      const positions = this.#positions(word, from)
      for (const hit of hits) hit.score += coverageOdds * rarity * nearness(hit.position, positions)
      total += rarity
    }
    return hits
      .map(({ position, score }) => ({ position, score: score / total + prior(position) }))
      .sort((a, b) => b.score - a.score)
      .slice(0, limit)
  }

  #positions(word: string, from: number): Set<number> {
    const sql = 'select json_group_array(rowid) as list from passages(?) where rowid >= ?'
    const [row] = this.#database.all<{ list: string }>(sql, [word, from])
    return new Set(JSON.parse(row?.list ?? '[]'))
  }

  #number(sql: string, ...values: (string | number)[]): number {
    return Number(Object.values(this.#database.all<object>(sql, values)[0] ?? {})[0])
  }
}

function nearness(position: number, others: ReadonlySet<number>): number {
  for (let by = 0; by <= nearbyPassages; by++)
    if (others.has(position - by) || others.has(position + by)) return nearbyShare ** by
  return 0
}

/** Sets apart the words of `camelCase` and of scripts without spaces. The whole names follow. */
function spaced(given: string): string {
  const text = given.normalize('NFKC').replaceAll('\0', ' ')
  const names: string[] = []
  const parted = text.replace(/[\p{L}\p{N}]{3,}/gu, name => {
    const parts = name.replace(camelCase, ' ')
    if (parts !== name) names.push(name)
    return parts
  })
  return `${parted.replace(unspaced, ' $& ')} ${names.join(' ')}`
}

/** Each in quotes, so that nothing in a query is an operator. */
function wordsOf(query: string): string[] {
  const all =
    spaced(query)
      .toLowerCase()
      .match(/[\p{L}\p{N}][\p{L}\p{N}\p{M}]*/gu) ?? []
  const telling = all.filter(word => !stopWords.test(word))
  return (telling.length > 0 ? telling : all).map(word => `"${word}"`)
}
