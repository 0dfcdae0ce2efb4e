import { createHash } from 'node:crypto'
import type { Encode } from './onnx.ts'
import { direction } from './vectors.ts'

/** Gives vectors of length 1. */
export interface Model {
  /** One for a whole text. */
  embed(text: string): Promise<Float32Array>
  /** One for each of its tokens. */
  tokens(text: string): Promise<Float32Array[]>
}

/** Loads a model on first use, and keeps its latest vectors, since a rewind or a pause drops an index. */
export function cachedModel(load: () => Promise<Encode>, maxVectors: number): Model {
  /** The least recently used come first. */
  const vectors = new Map<string, Float32Array>()
  let loading: Promise<Encode> | undefined
  const encode: Encode = async text => {
    loading ??= load().catch(error => {
      loading = undefined
      throw error
    })
    return (await loading)(asProse(text))
  }
  return {
    async embed(text) {
      const key = createHash('sha256').update(asProse(text)).digest('base64')
      const vector = vectors.get(key) ?? direction(await encode(text))
      vectors.delete(key)
      vectors.set(key, vector)
      const [oldest = ''] = vectors.keys()
      if (vectors.size > maxVectors) vectors.delete(oldest)
      return vector
    },
    tokens: async text => (await encode(text)).slice(1, -1).map(token => direction([token])),
  }
}

/** The model was trained on prose, and reads only so many tokens, so code loses its symbols. */
function asProse(text: string): string {
  return text
    .replace(/^\d+\t/gm, '')
    .replace(/(?<=\p{Ll})(?=\p{Lu})/gu, ' ')
    .replace(/[^\p{L}\p{M}\p{N}.,'?]+/gu, ' ')
    .trim()
}
