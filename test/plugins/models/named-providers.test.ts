import { createEngine } from 'taploop'
import { models, namedProviders, openaiCompatible, store } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { quirksOf, vendorOf } from '../../../plugins/models/lib/providers.ts'
import { codes, connectedAs } from './probes.ts'
import { chatStream, connected, rawCall } from './setup.ts'

const replies = body => body.messages.filter(({ role }) => role === 'assistant')

test.each(Object.keys(namedProviders))('%s runs tools at every effort, unrefused', async name => {
  const { session, server, events } = await connectedAs(name, [])
  for (const effort of [null, 'none', 'low', 'medium', 'high', 'xhigh', 'max']) {
    server.add({ reasoning: 'Hm.', ...call('Echo') }, call('Echo'), 'Done.')
    await session.call('model.set', { effort })
    expect((await session.send('Go')).status).toBe('done')
  }
  expect([server.refusals, codes(events)]).toEqual([[], []])
})

const keeping = { thinking: { type: 'enabled', clear_thinking: false }, tool_stream: true }
test.each([
  ['deepseek', {}, {}],
  ['deepseek', { effort: 'none' }, { thinking: { type: 'disabled' } }],
  ['deepseek', { effort: 'medium' }, { reasoning_effort: 'high' }],
  ['glm', { model: 'glm-5.4', effort: 'none' }, { ...keeping, reasoning_effort: 'low' }],
  ['glm', { model: 'glm-4.7', effort: 'none' }, { ...keeping, thinking: { type: 'disabled' } }],
  ['glm', { quirks: { body: { tool_stream: false } } }, { ...keeping, tool_stream: false }],
  ['qwen', { effort: 'none' }, { enable_thinking: false }],
  ['qwen', { model: 'qwen3.7-plus', effort: 'low' }, { enable_thinking: true }],
  [
    'qwen',
    { model: 'qwen3.8-max', effort: 'high' },
    { enable_thinking: true, reasoning_effort: 'xhigh' },
  ],
  ['gemini', { effort: 'max' }, { reasoning_effort: 'high' }],
  ['gemini', { effort: 'max', quirks: { efforts: { low: { seed: 1 } } } }, { seed: 1 }],
  ['openrouter', { effort: 'low' }, { reasoning: { effort: 'low' }, max_tokens: 32_000 }],
  [
    'openrouter',
    { model: 'anthropic/claude-opus-5.6' },
    { cache_control: { type: 'ephemeral' }, max_tokens: 32_000 },
  ],
  [
    'openrouter',
    { model: 'anthropic/claude-opus-5.6', promptCache: false },
    { max_tokens: 32_000 },
  ],
  ['ollama', { effort: 'none' }, { reasoning_effort: 'none' }],
  ['vllm', { effort: 'none' }, { chat_template_kwargs: { enable_thinking: false } }],
  [
    'llama.cpp',
    { effort: 'low' },
    { chat_template_kwargs: { enable_thinking: true, reasoning_effort: 'low' } },
  ],
])('%s with %j is sent %j', async (name, settings, fields) => {
  const { session, sent } = await connectedAs(name, ['Done.'], settings)
  expect((await session.send('Go')).status).toBe('done')
  const { model, messages, tools, stream, stream_options, ...rest } = sent()
  expect(rest).toEqual(fields)
})

test.each([
  ['https://api.deepseek.com/v1', 'deepseek'],
  ['https://open.bigmodel.cn/api/paas/v4', 'glm'],
  ['https://dashscope.aliyuncs.com/compatible-mode/v1', 'qwen'],
  ['http://gpu-box:11434/v1', 'ollama'],
  ['https://api.deepseek.com.example/v1', 'openai-compatible'],
  ...Object.entries(namedProviders).flatMap(([name, { baseUrl, hosts }]) =>
    hosts ? [[baseUrl, name]] : [],
  ),
])('openai-compatible at %s has the settings of %s', (baseUrl, provider) => {
  const settings = { provider: 'openai-compatible', model: 'm', baseUrl }
  expect(vendorOf(settings)).toBe(provider)
  expect(quirksOf(settings)).toEqual(quirksOf({ ...settings, provider }))
})

test('deepseek gets reasoning back on every reply, also after a resume', async () => {
  const script = [{ reasoning: 'Hm.', ...call('Echo') }, call('Echo'), 'Done.', 'Again.']
  const { engine, session, server, sent } = await connectedAs(
    'deepseek',
    script,
    {},
    { plugins: [store()] },
  )
  await session.send('One')
  await session.close()
  expect((await (await engine.openSession({ id: session.id })).send('Two')).status).toBe('done')
  expect(replies(sent()).map(reply => reply.reasoning_content)).toEqual(['Hm.', '', ''])
  expect(server.refusals).toEqual([])
})

test("gemini gets a call's signature back after a resume, and a stand-in for none", async () => {
  const extra_content = { google: { thought_signature: 'signed' } }
  const signed = { index: 0, id: 'a', function: { name: 'Echo', arguments: '{}' }, extra_content }
  const script = [chatStream([{ tool_calls: [signed] }]), call('Echo'), 'Done.', 'Again.']
  const { engine, session, sent } = await connectedAs('gemini', script, {}, { plugins: [store()] })
  await session.send('One')
  await session.close()
  await (await engine.openSession({ id: session.id })).send('Two')
  const calls = replies(sent()).flatMap(reply => reply.tool_calls ?? [])
  expect(calls.map(made => made.extra_content.google.thought_signature)).toEqual([
    'signed',
    'skip_thought_signature_validator',
  ])
})

test('a server that wants the older name of the limit gets it after one refusal', async () => {
  const refuse = ({ body }) => body.max_completion_tokens && 'Unknown field: max_completion_tokens'
  const settings = { maxOutputTokens: 99, quirks: { limitField: 'max_completion_tokens' } }
  const script = [call('Echo'), 'Done.']
  const { session, server, sent } = await connectedAs('vllm', script, settings, {
    server: { refuse },
  })
  await session.send('Go')
  expect([server.refusals.length, sent().max_tokens]).toEqual([1, 99])
})

describe.each(['anthropic', 'openai-compatible'])('%s with finishMarker off', provider => {
  const tolerant = script =>
    connected(provider, script, { model: () => ({ quirks: { finishMarker: false } }) })

  test('takes a stream that ends cleanly for a whole reply', async () => {
    const { session } = await tolerant([{ type: 'end', reply: 'A whole answer.' }])
    expect(await session.send('Go')).toMatchObject({ status: 'done', text: 'A whole answer.' })
  })

  test.each([
    { type: 'cut', reply: 'Half' },
    { type: 'end', after: 0 },
  ])('still fails on %j', async fault => {
    const { session } = await tolerant([fault])
    expect((await session.send('Go')).error.code).toBe('stream_cut')
  })

  test('still runs no call that was cut off', async () => {
    const chunks = rawCall(provider, '{"content":"ab').chunks.slice(0, -2)
    const { session, ran } = await tolerant([{ type: 'raw', chunks }, 'Sorry.'])
    expect([(await session.send('Go')).text, ran]).toEqual(['Sorry.', []])
  })
})

test.each([
  [{ finishmarker: false }, /"main.quirks.finishmarker" is unknown.*finishMarker/],
  [{ efforts: { minimal: {} } }, /"main.quirks.efforts.minimal" is unknown/],
  [{ body: { messages: [] } }, /cannot set the field "messages"/],
])('the quirks %j stop createEngine', async (quirks, message) => {
  const plugins = [models({ main: { provider: 'vllm', model: 'm', quirks } }), openaiCompatible()]
  await expect(createEngine({ plugins })).rejects.toThrow(message)
})
