// Counts the input of a series of requests in Anthropic's protocol, at four bytes a token.
import { hash } from 'node:crypto'

const lifetimeMs = 5 * 60_000
const lookBack = 20

/** The input of some requests, counted in two ways. What is not read from the cache is written. */
export class Bill {
  /** A request reads what it shares with the one before it. */
  byPrefix = { read: 0, written: 0 }
  /** Anthropic's rule: it reads what was written at a marker, from up to 20 blocks before its own. */
  byMarkers = { read: 0, written: 0 }
  /** How many requests did not extend the one before them. */
  rewrites = 0
  #last = { blocks: [], time: 0 }
  /** When each prefix in the cache was last used. */
  #cached = new Map()

  add(body, time = 0) {
    const blocks = blocksOf(body, this.#last.blocks)
    const isFresh = used => time - used <= lifetimeMs
    const count = (tokens, hit) => {
      const [read, all] = [blocks[hit]?.end ?? 0, blocks.at(-1).end]
      tokens.read += read / 4
      tokens.written += (all - read) / 4
    }

    const shared = blocks.findLastIndex(({ key }, at) => key === this.#last.blocks[at]?.key)
    if (shared < this.#last.blocks.length - 1) this.rewrites++
    count(this.byPrefix, isFresh(this.#last.time) ? shared : -1)
    this.#last = { blocks, time }

    const markers = blocks.flatMap(({ marked }, at) => (marked ? at : []))
    const hit = blocks.findLastIndex(
      ({ key }, at) =>
        isFresh(this.#cached.get(key)) && markers.some(mark => mark >= at && mark - at < lookBack),
    )
    count(this.byMarkers, hit)
    // A marker before the hit renews an entry, and makes none.
    for (const at of markers)
      if (at >= hit || isFresh(this.#cached.get(blocks[at].key)))
        this.#cached.set(blocks[at].key, time)
  }
}

/** Each block with the bytes up to its end, and a key for all of those. */
function blocksOf({ tools = [], system = [], messages }, earlier) {
  let [end, key] = [0, '']
  const all = [...tools, ...system, ...messages.flatMap(({ content }) => content)]
  return all.map(({ cache_control: marker, ...block }, at) => {
    const json = JSON.stringify(block)
    end += Buffer.byteLength(json)
    const isSame = json === earlier[at]?.json && key === (earlier[at - 1]?.key ?? '')
    key = isSame ? earlier[at].key : hash('sha1', key + json)
    return { json, end, key, marked: marker !== undefined }
  })
}
