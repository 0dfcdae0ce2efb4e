import { expect, test, vi } from 'vitest'
import { cachedModel } from '../../../marketplace/first-party/recall-embeddings/model.ts'
import { FusedIndex } from '../../../marketplace/first-party/recall-embeddings/ranking.ts'
import { wordIndex } from '../../../plugins/context/recall/words.ts'

// The real model runs in the live suite `embeddings`.
const vectorOf = async text => Float32Array.from(/cat|pet/.test(text) ? [1, 0] : [0, 1])
const result = text => ({ text, kind: 'result', source: '' })
const { signal } = new AbortController()

test('what was said gets its vector first, then the latest, and words still find the rest', async () => {
  const embed = vi.fn(vectorOf)
  const index = new FusedIndex(await wordIndex(), { embed, maxMs: 1e6, maxPassages: 2 })
  await index.add([{ ...result('my cat'), kind: 'user' }, ...['cat', 'pet', 'tax'].map(result)])
  const hits = await index.search('pet', 10, signal)
  expect(hits.map(({ position }) => position)).toEqual([0, 2])
  expect(embed.mock.calls.flat()).toEqual(['pet', 'my cat', 'tax'])
  index.close()
})

test('a model that failed to load is tried again, and its latest vectors are kept', async () => {
  const embed = vi.fn(vectorOf)
  const load = vi.fn().mockRejectedValueOnce(new Error('offline')).mockResolvedValue(embed)
  const cached = cachedModel(load, 2)
  await expect(cached('a')).rejects.toThrow('offline')
  for (const text of ['a', 'b', 'a', 'c', 'a', 'b']) await cached(text)
  expect([load.mock.calls.length, embed.mock.calls.flat()]).toEqual([2, ['a', 'b', 'c', 'b']])
})
