import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { historyProblem, textOf } from 'taploop'
import { call } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { promptTokens } from '../../../../plugins/kit/tokens.ts'
import { tempFolder } from '../../../support/fixtures.ts'
import {
  answer,
  fill,
  filler,
  isSummary,
  prefixOf,
  providers,
  round,
  turns,
  user,
  world,
} from './setup.ts'

test('a 1,000-step task in a 32k window finishes, with its request intact and none refused', async () => {
  const lines = Array.from({ length: 1100 }, (_, at) => `export const value${at} = compute(${at})`)
  const steps = at => {
    const read = call('Read', { file_path: 'a.js', offset: at + 1, limit: 1 + (at % 60) })
    return at < 999 ? { ...read, reasoning: `Now line ${at}.` } : 'All read.'
  }
  const cwd = tempFolder({ 'a.js': lines.join('\n') })
  const w = await world('anthropic', {
    full: true,
    window: 32_000,
    cwd,
    steps,
    summary: filler(600),
  })
  const request = 'Read a.js piece by piece, and never touch the tests.'
  expect(await w.send(request)).toMatchObject({ status: 'done', text: 'All read.' })
  expect(w.answered).toHaveLength(1000)
  expect(w.server.refusals).toEqual([])
  expect(w.last()).toContain(request)
  expect(new Set(w.passes().map(({ method }) => method))).toEqual(new Set(['summary']))
  expect(w.passes().length).toBeLessThan(50)
})

test.each(providers)(
  'on %s, between passes each request extends the last, across midnight, cd, an edit and a resume',
  async provider => {
    vi.useFakeTimers({ toFake: ['Date'], now: new Date('2030-01-01T23:59:00Z') })
    onTestFinished(() => vi.useRealTimers())
    const cwd = tempFolder({ 'AGENTS.md': 'Use tabs.', 'sub/a.txt': 'a' })
    const turn = at => [call('Bash', { command: at < 4 ? 'cd sub' : 'pwd' }), fill(at, 1500), 'ok']
    const steps = at => {
      const step = turn(at)[at % 3]
      return step === 'ok' ? step : { ...step, reasoning: `thought-${at}` }
    }
    const preset = { home: tempFolder(), permissions: { mode: 'bypass' } }
    const w = await world(provider, { full: true, window: 16_000, cwd, steps, preset })
    for (let day = 2; day < 12; day++) {
      expect((await w.send(`turn ${day}`)).status).toBe('done')
      vi.setSystemTime(new Date(Date.UTC(2030, 0, day)))
      writeFileSync(join(cwd, 'AGENTS.md'), `Indent by ${day}.`)
      if (day % 2) await w.open()
    }

    expect(w.server.refusals).toEqual([])
    expect(w.summaries.length).toBeGreaterThan(0)
    expect(w.last()).toMatch(/2030-01-10.*Indent by 10\./)
    const { requests } = w.server
    const pairs = requests.slice(1).map((request, at) => [requests[at], request])
    const between = pairs.filter(pair => !pair.some(isSummary)).map(pair => pair.map(prefixOf))
    expect(between.length).toBeGreaterThan(20)
    for (const [earlier, later] of between) expect(later.slice(0, earlier.length)).toBe(earlier)
    const heads = w.answered.map(({ body }) => [
      body.tools,
      body.system ?? body.instructions ?? body.messages[0],
    ])
    expect(new Set(heads.map(head => JSON.stringify(head))).size).toBe(1)
  },
)

const size = fc.oneof(fc.nat(60), fc.nat(1500), fc.nat(15_000))
const piece = fc.oneof(
  size.map(tokens => () => [user(`words 😀 ${filler(tokens)}`)]),
  size.map(tokens => () => [{ ...user(`note ${filler(tokens)}`), source: 'plugin' }]),
  size.map(tokens => () => [answer(`answer ${'😀漢'.repeat(tokens / 2)}`)]),
  fc.constant(() => [{ ...answer(''), content: [{ type: 'reasoning', text: 'only' }] }]),
  fc.tuple(size, fc.integer({ min: 1, max: 12 })).map(
    ([tokens, width]) =>
      id =>
        round(id, tokens, width),
  ),
  size.map(tokens => id => {
    const [reply, results] = round(id, 1)
    const input = { content: filler(tokens), list: Array(tokens).fill(1) }
    return [{ ...reply, content: [{ ...reply.content[0], input }] }, results]
  }),
)

test('any history in any window ends as a valid request that fits', async () => {
  const cases = fc.record({
    provider: fc.constantFrom(...providers),
    window: fc.integer({ min: 1500, max: 40_000 }),
    overstated: fc.constantFrom(1, 1, 20),
    pieces: fc.array(piece, { maxLength: 25, size: 'max' }),
    request: fc.option(size),
    summary: fc.constantFrom('SUMMARY', ' ', `${'abc'.repeat(33)} `.repeat(120)),
  })
  const holds = async ({ provider, window, overstated, pieces, request, summary }) => {
    const history = [user('start'), ...pieces.flatMap((make, id) => make(id))]
    const model = { contextWindow: window * overstated }
    const w = await world(provider, { window, model, history, summary })
    const words = `THE REQUEST ${filler(request ?? 0)}`
    const goesOn = request === null && history.at(-1).role === 'tool'
    expect(await (goesOn ? w.agent.claim(() => {}) : w.send(words))).toMatchObject({
      status: 'done',
    })
    expect(w.answered).toHaveLength(1)
    expect(historyProblem(w.session.messages)).toBeUndefined()
    expect(w.session.messages[0].role).toBe('user')
    for (const { message } of w.server.refusals) expect(message).toMatch(/too long|context/)
    if (!goesOn && request < window / 2)
      expect(
        w.session.messages.some(message => !message.results && textOf(message) === words),
      ).toBe(true)
    expect((await w.send('next')).status).toBe('done')
  }
  await fc.assert(fc.asyncProperty(cases, holds), { seed: 3, numRuns: 60, endOnFailure: true })
})

test('measuring a step reads only what is new, with or without usage', () => {
  for (const usage of [
    undefined,
    { inputTokens: 9, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 1 },
  ]) {
    const prompt = { system: ['Be brief.'], tools: [], messages: turns(500, 10) }
    const earlier = { prompt, tokens: promptTokens(prompt) }
    const messages = [...prompt.messages, user('a'), { ...answer('b'), usage }, user('c')]
    let reads = 0
    const get = (list, key) => {
      if (key !== 'length') reads++
      return list[key]
    }
    const tokens = promptTokens({ ...prompt, messages: new Proxy(messages, { get }) }, earlier)
    expect(tokens).toBe(promptTokens({ ...prompt, messages }))
    expect(reads).toBeLessThan(6)
  }
})
