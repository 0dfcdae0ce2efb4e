import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { Bill } from '../../../bench/harness/bill.mjs'
import { prefixOf, providers } from '../compaction/setup.ts'
import { fills, lineOf, masked, price } from './setup.ts'

describe.each(providers)('with %s', provider => {
  test('old results leave in rare passes, and each other request extends the one before', async () => {
    const state = await masked({ provider, model: { price: undefined } })
    await state.work(fills(0, 45, 1000).map(step => ({ ...step, reasoning: 'Hm.' })))

    expect(state.server.refusals).toEqual([])
    expect(state.maskings()).toHaveLength(2)
    const prefixes = state.answered.map(prefixOf)
    const changed = prefixes.filter((now, at) => at > 0 && !now.startsWith(prefixes[at - 1]))
    expect(changed).toHaveLength(2)
    expect(state.sent('c0')).toBe(lineOf('c0'))
    expect(state.stored('c0')).toContain('out-0. abc')
    for (const [step, { raw }] of state.answered.entries())
      for (let old = Math.max(0, step - 10); old < step; old++)
        expect(raw.includes(`out-${old}. `)).toBe(true)
  })
})

test('after a pass, Anthropic reads the part that has not changed from its cache', async () => {
  const state = await masked()
  await state.work(fills(0, 60, 600))
  const bill = new Bill()
  for (const { body } of state.answered) bill.add(body)
  expect(bill.rewrites).toBeGreaterThan(2)
  expect(bill.byMarkers.written / bill.byPrefix.written).toBeLessThan(1.02)
})

test('Claude through OpenRouter gets a marker where each pass ended, and reads it at the next', async () => {
  const model = { provider: 'openrouter', model: 'anthropic/claude-opus-5.6' }
  const state = await masked({
    provider: 'openai-compatible',
    model,
    server: { vendor: 'openrouter' },
  })
  await state.work(fills(0, 45, 1000))
  const marked = state.answered.map(({ body }) =>
    body.messages.filter(({ content }) => content?.[0]?.cache_control),
  )
  const [first, second] = state.maskings().map(({ length, results }) => ({
    step: (length - 1) / 2,
    end: {
      role: 'tool',
      tool_call_id: results.at(-1),
      content: [
        { type: 'text', text: lineOf(results.at(-1)), cache_control: { type: 'ephemeral' } },
      ],
    },
  }))
  expect(marked[first.step]).toEqual([first.end])
  expect(marked[second.step]).toEqual([first.end, second.end])
  expect(marked.at(-1)).toEqual([second.end])
  expect(state.answered.at(-1).body.cache_control).toEqual({ type: 'ephemeral' })
})

test('where writes cost extra and no marker is set, a pass must pay for the whole prompt', async () => {
  const preset = { 'system-prompt': { text: 'abc '.repeat(60_000) } }
  const passes = async (provider, cacheWrite) => {
    const state = await masked({ provider, preset, model: { price: { ...price, cacheWrite } } })
    await state.work(fills(0, 32))
    return state.maskings().length
  }
  expect(await passes('openai', 3.75)).toBe(0)
  expect(await passes('openai', 0)).toBe(1)
  expect(await passes('anthropic', 3.75)).toBe(1)
})

test('a message that one pass has masked is the same object after the next', async () => {
  const state = await masked({ model: { promptCache: false } })
  await state.work(fills(0, 16))
  const before = state.requests.at(-1).messages[2]
  await state.work(fills(16, 10))
  expect(state.maskings()).toHaveLength(2)
  expect(state.requests.at(-1).messages[2]).toBe(before)
})

test('a top-level cache marker of the user still leaves at most four', async () => {
  const quirks = { body: { cache_control: { type: 'ephemeral' } } }
  const state = await masked({ model: { quirks } })
  await state.work(fills(0, 35))
  expect(state.maskings()).toHaveLength(1)
  expect(state.last().match(/cache_control/g)).toHaveLength(4)
})

/** The number of steps before each pass, in 45 of them. */
async function passesAt(model) {
  const state = await masked({ model })
  await state.work(fills(0, 45, 600))
  return state.maskings().map(({ length }) => (length - 1) / 2)
}

test('the prices decide when a pass comes', async () => {
  const usual = await passesAt({})
  expect(await passesAt({ price: undefined })).toEqual(usual)
  expect((await passesAt({ price: { ...price, cacheWrite: 6 } }))[0]).toBeGreaterThan(usual[0])
  expect(await passesAt({ price: { ...price, cacheRead: 0 } })).toEqual([])
  expect(await passesAt({ price: { input: 0, output: 5 } })).toEqual([])
})

test('where a rewrite is very dear, six steps stay whole, unless the user has set a number', async () => {
  const model = { price: { ...price, cacheRead: 0.075 } }
  const kept = async preset => {
    const state = await masked({ model, preset })
    await state.work(fills(0, 55, 600))
    const [{ length, results }] = state.maskings()
    return (length - 1) / 2 - results.length
  }
  expect([await kept({}), await kept({ masking: { keepSteps: 10 } })]).toEqual([6, 10])
})

test.each([
  ['has no cache prices', { price: { input: 3, output: 15 } }],
  ['is not to cache', { promptCache: false }],
  ['is past the cheap cache', { price: { ...price, above: { tokens: 1, input: 6, output: 20 } } }],
])('a model that %s is masked sooner, and still in batches', async (_name, model) => {
  expect(await passesAt(model)).toEqual([17, 27, 37])
})

test.each([
  [true, 4, 0],
  [true, 6, 1],
  ['1h', 6, 0],
  ['1h', 61, 1],
])(
  'with promptCache %s, a resume after %d minutes makes %d pass',
  async (promptCache, minutes, n) => {
    const state = await masked({ model: { promptCache }, stored: true })
    await state.work(fills(0, 14))
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + minutes * 60_000 })
    onTestFinished(() => vi.useRealTimers())
    await state.open()
    await state.work()
    expect(state.maskings()).toHaveLength(n)
  },
)

test('small results are never worth a pass', async () => {
  const state = await masked({ model: { promptCache: false } })
  await state.work(fills(0, 70, 90))
  expect(state.maskings()).toEqual([])
})
