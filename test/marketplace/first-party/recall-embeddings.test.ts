import { expect, onTestFinished, test, vi } from 'vitest'
import { cachedModel } from '../../../marketplace/first-party/recall-embeddings/model.ts'
import { FusedIndex } from '../../../marketplace/first-party/recall-embeddings/ranking.ts'
import { wordIndex } from '../../../plugins/context/recall/words.ts'

// The real model runs in the live suite `embeddings`.
const subjects = [/cat|pet/, /tax|bill/, /rain|storm/]
const encode = async text =>
  text.split(' ').map(token => ({
    token,
    vector: Float32Array.from({ length: 48 }, (_, at) => Number(subjects[at % 3].test(token))),
  }))
const result = text => ({ text, kind: 'result', source: '' })
const { signal } = new AbortController()

async function indexOf(passages, terms = {}) {
  const model = cachedModel(async () => encode, 10)
  const index = new FusedIndex(await wordIndex(), { model, maxMs: 1e6, maxPassages: 999, ...terms })
  onTestFinished(() => index.close())
  await index.add(passages)
  return async (query, prior = () => 0) =>
    (await index.search(query, 10, signal, prior)).map(({ position }) => position)
}

test('what was said gets its vectors first, then the latest, and the rest go by words', async () => {
  const model = vi.fn(cachedModel(async () => encode, 10))
  const passages = [{ ...result('cat'), kind: 'user' }, ...['pet', 'cat cat', 'tax'].map(result)]
  expect(await (await indexOf(passages, { model, maxPassages: 3 }))('pet')).toEqual([1, 0, 2])
  expect(model.mock.calls.flat()).toEqual(['pet', 'cat', 'tax', 'cat cat'])
})

test('a passage about much else wins if it has a match for every word of the query', async () => {
  const search = await indexOf(['cat', `${'rain '.repeat(60)}cat tax`, 'rain'].map(result))
  expect(await search('pet bill')).toEqual([1, 0])
  expect(await search('pet bill', position => (position === 0 ? 4 : 0))).toEqual([0, 1])
  expect(await search('?')).toEqual([])
})

test('a lone word finds itself before what means the same, even in an unlikely place', async () => {
  const search = await indexOf(['pet', 'cat', 'rain'].map(result))
  expect(await search('cat', position => (position === 1 ? -4 : 1))).toEqual([1, 0])
})

test("a passage with all of a long query's words comes before many that mean the same", async () => {
  const query = 'cat tax rain one two three four five six seven'
  const alike = Array.from({ length: 400 }, (_, at) => (at % 2 ? 'pet bill storm' : 'other'))
  const search = await indexOf([query, ...alike].map(result))
  expect((await search(query, position => (position === 0 ? -4 : 0)))[0]).toBe(0)
})

test('of two equal hits, the one amid work on the subject comes first', async () => {
  const search = await indexOf(['cat', ...Array(200).fill('rain'), 'tax', 'cat'].map(result))
  expect((await search('pet bill')).filter(position => position !== 201)).toEqual([202, 0])
})

test('a model that failed to load is tried again, and its latest vectors are kept', async () => {
  const embed = vi.fn(encode)
  const load = vi.fn().mockRejectedValueOnce(new Error('offline')).mockResolvedValue(embed)
  const cached = cachedModel(load, 2)
  await expect(cached('x')).rejects.toThrow('offline')
  for (const text of ['x', 'y', 'x', 'z', 'x', 'y']) await cached(text)
  expect([load.mock.calls.length, embed.mock.calls.flat()]).toEqual([2, ['x', 'y', 'z', 'y']])
})
