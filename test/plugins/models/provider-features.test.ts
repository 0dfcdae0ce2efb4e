import { createEngine } from 'taploop'
import { models, openai, openaiCompatible } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { connected, messageStream, text } from './setup.ts'

const refusal = (status, error) => ({ type: 'http', status, body: { error } })

test.each([undefined, 'high'])(
  'a GPT model that refuses tools in Chat Completions goes on in Responses (effort: %s)',
  async effort => {
    const model = () => ({ model: 'gpt-6.2-sol', contextWindow: 1e5, effort })
    const { session, server, sent } = await connected(
      'openai-compatible',
      [call('Echo', {}), 'Done.'],
      { model },
    )
    expect((await session.send('Go')).text).toBe('Done.')
    expect([server.refusals.length, sent().reasoning.effort]).toEqual([1, effort])
    expect(server.requests.at(-1).path).toBe('/v1/responses')
  },
)

test('it goes on without reasoning, and says so, where the server has no Responses', async () => {
  const script = [refusal(404, { message: 'Not found' }), 'One.', 'Two.']
  const model = () => ({ model: 'gpt-5.6-sol', contextWindow: 1e5 })
  const { session, server, sent, events } = await connected('openai-compatible', script, { model })
  await session.send('Go')
  expect((await session.send('Go')).text).toBe('Two.')
  expect([server.refusals.length, sent().reasoning_effort]).toEqual([1, 'none'])
  expect(events.filter(({ type }) => type === 'diagnostic')).toMatchObject([
    { code: 'reasoning_off' },
  ])
})

test("GLM's 1113 is no rate limit", async () => {
  const script = [refusal(429, { code: '1113', message: 'Insufficient balance.' })]
  const { session, errors } = await connected('openai-compatible', script)
  await session.send('Go')
  expect(errors).toMatchObject([{ code: 'quota_spent', retryable: false }])
})

test.each([
  [{ category: 'cyber', explanation: 'It looks\nlike malware.' }, 'It looks like malware.'],
  [{ category: 'bio', explanation: null }, 'Category: bio.'],
])("a refusal has the provider's explanation: %j", async (details, words) => {
  const stream = messageStream([[text('I')]], 'refusal')
  stream.chunks.at(-2).delta.stop_details = { type: 'refusal', ...details }
  const { session, events } = await connected('anthropic', [stream])
  const message = `The model declined to answer. Its provider says: ${words}`
  expect(await session.send('Go')).toMatchObject({ status: 'refused', error: { message } })
  expect(JSON.stringify(events.find(({ type }) => type === 'turn.ended'))).toContain(message)
})

test('the one-hour cache is on every marker, and a write costs twice the input', async () => {
  const stream = messageStream([[text('Hi.')]])
  stream.chunks[0].message.usage = { input_tokens: 0, cache_creation_input_tokens: 1e6 }
  const model = () => ({ model: 'claude-sonnet-5-6', promptCache: '1h' })
  const { session, sent } = await connected('anthropic', [stream], { model })
  expect((await session.send('Go')).usage.cost).toBe(4)
  const markers = JSON.stringify(sent()).match(/"cache_control":{.*?}/g)
  expect(markers).toEqual(Array(2).fill('"cache_control":{"type":"ephemeral","ttl":"1h"}'))
})

test.each([
  [{ provider: 'openai', promptCache: '1h' }, /can be "1h" only/],
  [{ provider: 'ollama', webSearch: true }, /has no search/],
])('a setting that would do nothing is refused: %j', async (settings, problem) => {
  const plugins = [models({ main: { model: 'm', ...settings } }), openai(), openaiCompatible()]
  await expect(createEngine({ plugins })).rejects.toThrow(problem)
})
