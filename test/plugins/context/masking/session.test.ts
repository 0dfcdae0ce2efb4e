import { inputTokens, promptTokens } from 'taploop/kit'
import { expect, test } from 'vitest'
import { tapping } from '../../../support/fixtures.ts'
import { prefixOf, user } from '../compaction/setup.ts'
import { fills, lineOf, masked, named } from './setup.ts'

const model = { promptCache: false }

test('a resumed session sends what it sent before', async () => {
  const state = await masked({ stored: true })
  await state.work(fills(0, 35))
  const before = prefixOf(state.answered.at(-1))
  await state.open()
  await state.work()
  expect(state.sent('c0')).toBe(lineOf('c0'))
  expect(prefixOf(state.answered.at(-1)).startsWith(before)).toBe(true)
})

test('a rewind takes a pass back, undoing it brings the pass back, and /clear starts afresh', async () => {
  const state = await masked({ model })
  await state.work(fills(0, 5))
  await state.work(fills(5, 10))
  expect(state.sent('c0')).toBe(lineOf('c0'))
  const rewindLast = async () => {
    const { id } = (await state.session.call('checkpoint.list')).at(-1)
    await state.session.call('checkpoint.rewind', { id })
  }
  const context = async () => (await state.send('/context')).text

  expect(await context()).toContain('can be recalled')
  await rewindLast()
  expect(await context()).not.toContain('can be recalled')
  await rewindLast()
  await state.work()
  expect(state.sent('c0')).toBe(lineOf('c0'))
  expect(state.maskings()).toHaveLength(1)

  await state.send('/clear')
  await state.work(fills(20, 15))
  expect(state.sent('c20')).toBe(lineOf('c20'))
})

test('the size of the request of a pass is near what the server then counts', async () => {
  const state = await masked()
  await state.work(fills(0, 35))
  const [{ length, before, after }] = state.maskings()
  const counted = inputTokens(state.session.messages[length].usage)
  expect(promptTokens(state.requests.find(each => each.messages.length === length))).toBe(after)
  expect(after / counted).toBeCloseTo(1, 1)
  expect(before / counted).toBeGreaterThan(2)
})

test('masking puts compaction off, which then works on what is sent', async () => {
  const remind = tapping('remind', hooks =>
    hooks.request.tap('remind', prompt => ({
      ...prompt,
      messages: [user('For this step.'), ...prompt.messages],
    })),
  )
  const state = await masked({ model, window: 60_000, plugins: [remind] })
  await state.work(fills(0, 45))
  expect(state.passes()).toEqual([])

  await state.work(fills(45, 2, 12_000))
  expect(state.passes()).toMatchObject([{ method: 'summary' }])
  expect(state.summaries[0].raw.toString()).not.toContain('out-0.')
  expect(state.last().split('For this step.')).toHaveLength(2)
  expect(JSON.stringify(state.session.messages)).not.toContain('For this step.')

  await state.work(fills(50, 14))
  expect(state.sent('c46')).toBe(lineOf('c46'))
  expect(state.server.refusals).toEqual([])
})

test('/compact starts from the size that is sent', async () => {
  const state = await masked({ model })
  await state.work(fills(0, 25))
  const { context } = await state.session.call('usage.get')
  await state.send('/compact')
  expect(state.passes()[0].before).toBe(context.tokens)
  expect(state.summaries[0].raw.toString()).not.toContain('out-0.')
})

test('a million masked tokens leave the history too, and the next request still extends', async () => {
  const preset = { masking: { keepSteps: 2 }, files: {} }
  const restored = []
  const plugins = [
    tapping('reminder', hooks =>
      hooks.restore.tap('remind', (_agent, { reason }) => void restored.push(reason)),
    ),
  ]
  const state = await masked({ model, preset, plugins, window: 10_000_000 })
  const batch = { calls: fills(0, 45, 24_000).flatMap(({ calls }) => calls) }
  const write = id => named(id, 'Write', { file_path: 'a.txt', content: id })
  await state.work(batch, fills(45, 1, 1), write('first'))
  expect(state.sent('c0')).toBe(lineOf('c0'))
  expect(state.stored('c0')).toContain('out-0.')

  const before = prefixOf(state.answered.at(-1))
  await state.work(named('back', 'Recall', { id: 'c0' }), write('second'))
  expect(state.sent('second')).toContain('Replaced')
  expect(state.stored('c0')).toBe(lineOf('c0'))
  expect(state.entries.filter(({ type }) => type === 'splice')).toHaveLength(1)
  expect(prefixOf(state.answered.at(-1)).startsWith(before)).toBe(true)
  expect(state.sent('back')).toContain('out-0.')
  await state.send('/clear')
  expect(restored).toEqual(['clear'])
})
