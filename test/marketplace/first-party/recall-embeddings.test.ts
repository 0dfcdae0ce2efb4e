import { expect, test, vi } from 'vitest'
import { cachedModel } from '../../../marketplace/first-party/recall-embeddings/model.ts'
import { FusedIndex } from '../../../marketplace/first-party/recall-embeddings/ranking.ts'
import { wordIndex } from '../../../plugins/context/recall/words.ts'

// The real model runs in the live suite `embeddings`.
const vectorOf = async text => Float32Array.from(/cat|pet/.test(text) ? [1, 0] : [0, 1])
const encode = text => Promise.all(['start', ...text.split(' '), 'end'].map(vectorOf))
const result = text => ({ text, kind: 'result', source: '' })
const { signal } = new AbortController()

test('what was said gets its vector first, then the latest, and words still find the rest', async () => {
  const embed = vi.fn(vectorOf)
  const model = { embed, tokens: async text => [await vectorOf(text)] }
  const index = new FusedIndex(await wordIndex(), { model, maxMs: 1e6, maxPassages: 2 })
  await index.add([{ ...result('my cat'), kind: 'user' }, ...['cat', 'pet', 'tax'].map(result)])
  const hits = await index.search('pet', 10, signal)
  expect(hits.map(({ position }) => position)).toEqual([2, 0])
  expect(embed.mock.calls.flat()).toEqual(['pet', 'my cat', 'tax'])
  index.close()
})

test('a passage about much else wins if it has a match for every word of the query', async () => {
  const model = cachedModel(async () => encode, 10)
  const index = new FusedIndex(await wordIndex(), { model, maxMs: 1e6, maxPassages: 10 })
  await index.add([`${'tax '.repeat(80)}cat`, 'tax '.repeat(81)].map(result))
  const hits = await index.search('pet', 10, signal)
  expect(hits.map(({ position }) => position)).toEqual([0, 1])
  expect(hits[0].score - hits[1].score).toBeGreaterThan(1)
  index.close()
})

test('a model that failed to load is tried again, and its latest vectors are kept', async () => {
  const embed = vi.fn(encode)
  const load = vi.fn().mockRejectedValueOnce(new Error('offline')).mockResolvedValue(embed)
  const { embed: cached } = cachedModel(load, 2)
  await expect(cached('a')).rejects.toThrow('offline')
  for (const text of ['a', 'b', 'a', 'c', 'a', 'b']) await cached(text)
  expect([load.mock.calls.length, embed.mock.calls.flat()]).toEqual([2, ['a', 'b', 'c', 'b']])
})
