import { createHash } from 'node:crypto'
import type { Embed } from './onnx.ts'

/** Loads a model on first use, and keeps its latest vectors, since a rewind or a pause drops an index. */
export function cachedModel(load: () => Promise<Embed>, maxVectors: number): Embed {
  /** The least recently used come first. */
  const vectors = new Map<string, Float32Array>()
  let loading: Promise<Embed> | undefined
  return async given => {
    loading ??= load().catch(error => {
      loading = undefined
      throw error
    })
    const embed = await loading
    const text = asProse(given)
    const key = createHash('sha256').update(text).digest('base64')
    const vector = vectors.get(key) ?? (await embed(text))
    vectors.delete(key)
    vectors.set(key, vector)
    const [oldest = ''] = vectors.keys()
    if (vectors.size > maxVectors) vectors.delete(oldest)
    return vector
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
