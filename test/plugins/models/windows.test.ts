import { call, nextEvent } from 'taploop/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { promptTokens } from '../../../plugins/kit/tokens.ts'
import { deferred, never } from '../../support/fixtures.ts'
import { codes, connectedAs, modelsSpy } from './probes.ts'
import { chatStream, connected, key, png, providers, text } from './setup.ts'

const chat = 'openai-compatible'
const listing = fields => () => ({
  data: [
    { id: 'other', max_model_len: 1 },
    { id: 'test-model', ...fields },
  ],
})

async function watched(provider, script, settings = {}, server = {}) {
  const spy = modelsSpy()
  const options = { server, plugins: [spy.plugin] }
  const setup = providers.includes(provider)
    ? await connected(provider, script, { ...options, model: () => settings })
    : await connectedAs(provider, script, settings, options)
  return { ...setup, spy }
}

describe('the window', () => {
  test.each([
    ['anthropic', { model: 'claude-sonnet-5-6', contextWindow: 5000 }, 5000],
    ['anthropic', { contextWindow: 5000 }, 5000],
    ['anthropic', { model: 'claude-haiku-4-5-20251001' }, 200_000],
    ['openai', { model: 'gpt-6.2-sol' }, 272_000],
    ['glm', { model: 'glm-5.4' }, 1_000_000],
  ])('of %s with %j is %i, and the server is not asked', async (provider, settings, size) => {
    const { session, server, spy } = await watched(provider, ['Done.'], settings)
    expect((await session.send('Go')).status).toBe('done')
    expect([await spy.window(), server.lookups]).toEqual([size, []])
  })

  test.each([
    ['anthropic', '/v1/models/test-model', () => ({ max_input_tokens: 7000 })],
    ['vllm', '/v1/models', listing({ max_model_len: 7000 })],
    ['openrouter', '/v1/models', listing({ context_length: 7000 })],
    [
      chat,
      '/v1/models',
      () => ({ data: [{ id: 'a.gguf', meta: { n_ctx: 7000, n_ctx_train: 9e4 } }] }),
    ],
    [
      'ollama',
      '/api/ps',
      () => ({ models: [{ name: 'test-model:latest', context_length: 7000 }] }),
    ],
  ])('is asked of %s at %s, once for all sessions', async (provider, path, lookUp) => {
    const { engine, session, server, spy, events } = await watched(
      provider,
      () => 'Done.',
      {},
      { lookUp },
    )
    await Promise.all([session.send('One'), (await engine.openSession()).send('Two')])
    await session.call('model.set', { effort: 'low' })
    await session.send('Three')
    expect([await spy.window(), codes(events)]).toEqual([7000, []])
    expect(server.lookups).toMatchObject([{ path, headers: { authorization: `Bearer ${key}` } }])
  })

  test("of a known id is not taken for a server of one's own", async () => {
    const lookUp = () => ({ data: [{ id: 'glm-5.4', max_model_len: 7000 }] })
    const { spy } = await watched('vllm', [], { model: 'glm-5.4' }, { lookUp })
    expect([await spy.window(), spy.service.get().price]).toEqual([7000, undefined])
  })

  test('is asked of Ollama again once it has loaded the model', async () => {
    const models = []
    const load = () => models.push({ name: 'test-model', context_length: 4096 }) && 'Done.'
    const { session, spy, events } = await watched(
      'ollama',
      [load],
      {},
      { lookUp: () => ({ models }) },
    )
    expect(await spy.window()).toBe(128_000)
    await session.send('Go')
    expect([await spy.window(), codes(events)]).toEqual([4096, []])
  })

  test.each([undefined, '<html>', null, { data: [null] }, listing({ max_model_len: -1 })()])(
    'is assumed, with one warning, if the server says %j',
    async answer => {
      const { session, server, spy, events } = await watched(
        chat,
        ['Done.'],
        {},
        { lookUp: () => answer },
      )
      expect([await spy.window(), (await session.send('Go')).status]).toEqual([128_000, 'done'])
      await spy.window()
      expect([server.lookups.length, codes(events)]).toEqual([1, ['context_window_assumed']])
    },
  )

  test('is not waited for past a limit, or past an interrupt', async () => {
    const [asked, limit] = [deferred(), new AbortController()]
    const timeout = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(limit.signal)
    onTestFinished(() => timeout.mockRestore())
    const lookUp = () => {
      asked.resolve()
      return never()
    }
    const { session, spy } = await watched(chat, ['Done.'], {}, { lookUp })
    const first = session.send('One')
    await asked.promise
    await session.interrupt()
    expect((await first).status).toBe('interrupted')
    expect(await spy.service.contextWindow(undefined, AbortSignal.abort())).toBe(128_000)
    const second = session.send('Two')
    limit.abort()
    expect([(await second).status, timeout.mock.calls]).toEqual(['done', [[5000]]])
  })

  test.each([
    { message: 'prompt is too long: 9001 tokens > 8192 maximum' },
    { message: "This model's maximum context length is 8,192 tokens. However, you requested 9001" },
    { message: 'request (9001 tokens) exceeds the available context size (8192 tokens)' },
    { message: 'Too big.', type: 'exceed_context_size_error', n_prompt_tokens: 9001, n_ctx: 8192 },
    {
      message: 'The input token count (9001) exceeds the maximum number of tokens allowed (8192).',
    },
    { message: 'Range of input length should be [1, 8192]' },
    {
      message: 'The decoder prompt (length 9000) is longer than the maximum model length of 8192.',
    },
  ])('is learnt from $message', async error => {
    const refusal = { type: 'http', status: 400, body: { error } }
    const { session, spy } = await watched(chat, [refusal], { contextWindow: 50_000 })
    expect((await session.send('Go')).error.code).toBe('context_overflow')
    expect(await spy.window()).toBe(8192)
  })
})

describe('the output allowance', () => {
  const limitOf = body => body.max_tokens ?? body.max_output_tokens

  test.each(providers)('of %s shrinks to the room that is left', async provider => {
    const settings = { contextWindow: 8000, maxOutputTokens: 8000 }
    const script = [call('Echo', { output: 'word '.repeat(1600) }), 'Done.']
    const { session, server, sent } = await watched(provider, script, settings, {
      contextWindow: 8000,
    })
    expect((await session.send('hi')).status).toBe('done')
    expect(server.refusals).toEqual([])
    expect(limitOf(sent(0))).toBeGreaterThan(7500)
    expect(limitOf(sent(0))).toBeLessThan(8000)
    expect(limitOf(sent(1))).toBeLessThan(4000)
  })

  test('is cut, and the request made again, when it alone overflows an unknown window', async () => {
    const script = [call('Echo'), 'Done.']
    const { session, server } = await watched(
      chat,
      script,
      { maxOutputTokens: 8000 },
      { contextWindow: 8000 },
    )
    expect([(await session.send('hi')).status, server.refusals.length]).toEqual(['done', 1])
  })

  test("stays within the model's own limit", async () => {
    const settings = { model: 'claude-haiku-4-5', maxOutputTokens: 100_000 }
    const { session, sent } = await watched('anthropic', ['Done.'], settings)
    await session.send('Go')
    expect(sent().max_tokens).toBe(64_000)
  })
})

describe('usage', () => {
  const usage = {
    inputTokens: 1000,
    cacheReadTokens: 20_000,
    cacheWriteTokens: 400,
    outputTokens: 50,
  }
  const pricing = { prompt: '0.000002', completion: '0.00001', input_cache_read: '0.0000001' }

  test.each([
    ['anthropic', { model: 'claude-sonnet-5-6' }, usage, 0.0055],
    ['anthropic', { model: 'claude-sonnet-5-6', price: { input: 1, output: 2 } }, usage, 0.0215],
    ['anthropic', { model: 'claude-haiku-5-5' }, { inputTokens: 200_000 }, 0.1],
    ['openrouter', {}, usage, 0.0053],
  ])('at %s with %j has a cost', async (provider, settings, used, cost) => {
    const script = [{ text: 'Done.', usage: used }]
    const { session } = await watched(provider, script, settings, { lookUp: listing({ pricing }) })
    const counted = nextEvent(session, 'usage')
    expect((await session.send('Go')).usage.cost).toBeCloseTo(cost, 9)
    expect((await counted).usage.cost).toBeCloseTo(cost, 9)
  })

  test('has no cost where the price varies', async () => {
    const lookUp = listing({ pricing: { prompt: '-1', completion: '-1' } })
    const { session } = await watched('openrouter', ['Done.'], {}, { lookUp })
    expect((await session.send('Go')).usage).not.toHaveProperty('cost')
  })

  test.each([[[]], [[{ choices: [], usage: { prompt_tokens: 0, completion_tokens: 0 } }]]])(
    'is asked for, and with %j the size is estimated',
    async last => {
      const script = [chatStream([{ content: 'Hi.' }], 'stop', ...last)]
      const { session, sent, events } = await watched(chat, script)
      await session.send('word '.repeat(9600))
      expect([sent().stream_options, codes(events)]).toEqual([{ include_usage: true }, []])
      expect(promptTokens({ system: [], tools: [], messages: session.messages })).toBeGreaterThan(
        12_000,
      )
    },
  )

  test.each([
    [{ inputTokens: 4096 }, ['prompt_trimmed']],
    [{ inputTokens: 96, cacheReadTokens: 9000 }, []],
  ])('of %j for 12,000 tokens of text gives the warnings %j', async (used, warnings) => {
    const { session, events } = await watched('ollama', () => ({ text: 'Done.', usage: used }))
    await session.send([text('word '.repeat(9600)), png, png, png, png])
    await session.send('More')
    expect(codes(events)).toEqual(warnings)
  })
})
