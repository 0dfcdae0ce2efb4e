import { createHash } from 'node:crypto'
import type { Encode } from './onnx.ts'
import { pack, type Vectors } from './vectors.ts'

/** What a text means: one vector for all of it, and one for each of its distinct words. */
export interface Meaning {
  readonly whole: Vectors
  readonly words: Vectors
}

/** Gives the meaning of a text. */
export type Model = (text: string) => Promise<Meaning>

/** They tell little, like punctuation, and would take memory and time. */
const stopWords =
  /^(a|an|and|are|as|at|be|by|did|do|does|for|from|how|i|in|is|it|me|my|of|on|or|s|that|the|this|to|was|we|what|when|where|which|who|why|with|you|[.,'?])$/u

/** Loads a model on first use, and keeps its latest vectors, since a rewind or a pause drops an index. */
export function cachedModel(load: () => Promise<Encode>, maxTexts: number): Model {
  /** The least recently used come first. */
  const cache = new Map<string, Meaning>()
  let loading: Promise<Encode> | undefined
  const encode: Encode = async text => {
    loading ??= load().catch(error => {
      loading = undefined
      throw error
    })
    return (await loading)(text)
  }
  return async text => {
    const prose = asProse(text)
    const key = createHash('sha256').update(prose).digest('base64')
    const meaning = cache.get(key) ?? meaningOf(await encode(prose))
    cache.delete(key)
    cache.set(key, meaning)
    const [oldest = ''] = cache.keys()
    if (cache.size > maxTexts) cache.delete(oldest)
    return meaning
  }
}

/** A token that starts with `##` goes on with a word. */
function meaningOf(tokens: Awaited<ReturnType<Encode>>): Meaning {
  const words = new Map<string, Float32Array[]>()
  let [word, vectors] = ['', [] as Float32Array[]]
  for (const [at, { token, vector }] of tokens.entries()) {
    word += token
    vectors.push(vector)
    if (tokens[at + 1]?.token.startsWith('##')) continue
    if (!stopWords.test(word)) words.set(word, [...(words.get(word) ?? []), ...vectors])
    word = ''
    vectors = []
  }
  const all = tokens.map(({ vector }) => vector)
  return { whole: pack(all.length > 0 ? [all] : []), words: pack([...words.values()]) }
}

/** The model was trained on prose, and reads only so many tokens, so code loses its symbols. */
function asProse(text: string): string {
  return text
    .replace(/^\d+\t/gm, '')
    .replace(/(?<=\p{Ll})(?=\p{Lu})/gu, ' ')
    .replace(/[^\p{L}\p{M}\p{N}.,'?]+/gu, ' ')
    .trim()
}
