import { call } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { codes, connectedAs } from './probes.ts'
import { connected, text } from './setup.ts'

const levels = [undefined, 'none', 'low', 'medium', 'high', 'xhigh', 'max']
const summarised = { type: 'adaptive', display: 'summarized' }
const adaptive = effort => ({ thinking: summarised, output_config: { effort } })
const budget = budget_tokens => ({ thinking: { type: 'enabled', budget_tokens } })
const asked = ({ thinking, output_config }) => ({ thinking, output_config })

describe('anthropic', () => {
  const claude = (settings, script = ['Done.'], server = {}) =>
    connected('anthropic', script, { model: () => settings, server })

  test.each(
    [
      'haiku-4-5-20251001 opus-4-5 opus-4-6 sonnet-4-6 opus-4-7 opus-4-8 opus-5 sonnet-5 fable-5',
      'fable-5-2 opus-5-5 opus-5-6 sonnet-5-5 sonnet-5-6 haiku-5-5 opus-7',
    ].flatMap(ids => ids.split(' ')),
  )('claude-%s accepts every level at the first try', async id => {
    const { session, server, events } = await claude({ model: `claude-${id}` }, () => 'Done.')
    for (const effort of levels) {
      await session.call('model.set', { effort: effort ?? null })
      expect((await session.send('Go')).status).toBe('done')
    }
    expect([server.refusals, codes(events)]).toEqual([[], []])
  })

  test.each([
    ['claude-sonnet-5-6', undefined, { thinking: summarised }],
    ['claude-sonnet-5-6', 'none', adaptive('low')],
    ['claude-sonnet-5-6', 'xhigh', adaptive('xhigh')],
    ['claude-sonnet-5', undefined, { thinking: summarised }],
    ['claude-opus-5', 'none', { thinking: { type: 'disabled' } }],
    ['claude-opus-4-8', undefined, {}],
    ['claude-opus-4-6', 'xhigh', adaptive('max')],
    ['claude-haiku-4-5', undefined, {}],
    ['claude-haiku-4-5', 'medium', budget(8192)],
    ['us.anthropic.claude-sonnet-4-20250514-v1:0', 'low', budget(2048)],
    ['anthropic/claude-sonnet-4.6', 'xhigh', adaptive('max')],
    ['claude-opus-7', undefined, { thinking: summarised }],
    ['our-alias', undefined, {}],
    ['our-alias', 'high', adaptive('high')],
  ])('%s at %s is sent %j', async (model, effort, fields) => {
    const { session, sent } = await claude({ model, effort })
    await session.send('Go')
    expect(asked(sent())).toEqual(fields)
  })

  test.each([
    [4000, budget(2000)],
    [500, {}],
  ])('a thinking budget fits an output limit of %i', async (maxOutputTokens, fields) => {
    const settings = { model: 'claude-haiku-4-5', effort: 'high', maxOutputTokens }
    const { session, sent } = await claude(settings)
    expect((await session.send('Go')).status).toBe('done')
    expect(asked(sent())).toEqual(fields)
  })

  test('an alias of an older model gets a budget after one refusal', async () => {
    const refuse = ({ body }) =>
      body.thinking?.type === 'adaptive' && 'adaptive thinking is not supported on this model'
    const script = [call('Echo'), 'Done.']
    const { session, server, sent, events } = await claude({ effort: 'low' }, script, { refuse })
    expect((await session.send('Go')).status).toBe('done')
    expect([server.refusals.length, asked(sent()), codes(events)]).toEqual([1, budget(2048), []])
  })

  test.each([
    [undefined, []],
    ['high', ['effort_refused']],
  ])('a gateway that knows no thinking is served without, at effort %s', async (effort, said) => {
    const refuse = ({ body }) => body.thinking && 'thinking: Extra inputs are not permitted'
    const settings = { model: 'claude-sonnet-5-6', effort }
    const { session, server, events } = await claude(settings, () => 'Done.', { refuse })
    await session.send('One')
    const refused = server.refusals.length
    expect((await session.send('Two')).status).toBe('done')
    expect([server.refusals.length, codes(events)]).toEqual([refused, said])
  })

  test('quirks give the words for a level, and more fields', async () => {
    const quirks = { efforts: { high: budget(3000) }, body: { service_tier: 'auto' } }
    const { session, sent } = await claude({ effort: 'max', quirks })
    await session.send('Go')
    expect(sent()).toMatchObject({ ...budget(3000), service_tier: 'auto', max_tokens: 64_000 })
  })
})

describe('a level that Chat Completions refuses', () => {
  const levelOf = body =>
    body.reasoning?.effort ?? body.reasoning_effort ?? body.chat_template_kwargs?.reasoning_effort
  const template = 'Unexpected reasoning effort high. Supported types are xhigh, medium, and low.'

  test.each([
    ['openrouter', 'none', 'low', 'Reasoning is mandatory for this endpoint.'],
    ['llama.cpp', 'high', 'xhigh', template],
    ['vllm', 'high', 'xhigh', template],
    ['vllm', 'xhigh', 'high', "reasoning_effort should be 'low', 'medium' or 'high', not 'xhigh'"],
  ])('at %s goes from %s to %s, for good', async (name, effort, nearest, words) => {
    const refuse = ({ body }) => levelOf(body) === effort && words
    const script = [call('Echo'), 'Done.']
    const { session, server, events } = await connectedAs(
      name,
      script,
      { effort },
      { server: { refuse } },
    )
    expect((await session.send('Go')).status).toBe('done')
    expect(server.requests.map(({ body }) => levelOf(body))).toEqual([effort, nearest, nearest])
    expect(codes(events)).toEqual([])
  })

  test('is left out once the listed ones are refused too, and never becomes none', async () => {
    const refuse = ({ body }) =>
      levelOf(body) && 'Invalid effort. Supported values: none, low, high'
    const settings = { effort: 'high' }
    const { session, server, events } = await connectedAs('ollama', ['Done.'], settings, {
      server: { refuse },
    })
    await session.send('Go')
    expect(server.requests.map(({ body }) => levelOf(body))).toEqual(['high', 'low', undefined])
    expect(codes(events)).toEqual(['effort_refused'])
  })
})

test('a side request has the settings of chat, and what the adapter has learnt', async () => {
  const refuse = ({ body }) =>
    body.reasoning_effort && 'Unrecognized request argument supplied: reasoning_effort'
  const { session, agent, server, sent, events } = await connected(
    'openai-compatible',
    ['Done.', 'Summary.'],
    {
      model: () => ({ effort: 'high', quirks: { limitField: 'max_completion_tokens' } }),
      server: { refuse },
    },
  )
  await session.send('Go')
  const messages = [{ role: 'user', content: [text('Sum up')] }]
  const prompt = { system: [], tools: [], messages, maxOutputTokens: 50 }
  expect((await agent.claim(active => active.ask(prompt, 'summary'))).status).toBe('done')
  expect(sent(0).reasoning_effort).toBe('high')
  expect(sent().max_completion_tokens).toBe(50)
  expect([server.refusals.length, codes(events)]).toEqual([1, ['effort_refused']])
})
