import { textOf } from 'taploop'
import { hasWebSearch } from 'taploop/kit/models'
import { defaultPlugins } from 'taploop/plugins'
import { call, resultsOf } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder, testSession } from '../../support/fixtures.ts'
import {
  chatStream,
  itemStream,
  messageStream,
  settingsFor,
  testServer,
  text,
} from '../models/setup.ts'

const source = { url: 'https://docs.test/a', title: 'Notes' }
const search = () => call('WebSearch', { query: 'latest version' })

function fromAnthropic(content = [{ type: 'web_search_result', ...source }], stop) {
  const use = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} }
  const result = { type: 'web_search_tool_result', tool_use_id: use.id, content }
  const stream = messageStream([[use], [result], [text('It is ')], [text('2.0.')]], stop)
  stream.chunks.at(-2).usage = { input_tokens: 10, server_tool_use: { web_search_requests: 2 } }
  return stream
}

const searched = { type: 'web_search_call', status: 'completed' }
const fromOpenai = itemStream(
  [
    { ...searched, action: { type: 'search', sources: [{ type: 'url', url: source.url }] } },
    { ...searched, action: { type: 'open_page', url: source.url } },
    {
      type: 'message',
      content: [
        {
          type: 'output_text',
          text: 'It is 2.0.',
          annotations: [{ type: 'url_citation', ...source }],
        },
      ],
    },
  ],
  { usage: { input_tokens: 10, output_tokens: 1 } },
)
const fromOpenrouter = chatStream(
  [{ content: 'It is 2.0.', annotations: [{ type: 'url_citation', url_citation: source }] }],
  'stop',
  { choices: [], usage: { prompt_tokens: 10, completion_tokens: 1, cost: 0.005 } },
)

async function searching(script, { protocol = 'anthropic', model, permissions, interactive } = {}) {
  const server = await testServer(script)
  const plain = settingsFor(protocol, server, {
    contextWindow: 1e5,
    price: { input: 0, output: 0 },
  })
  const plugins = defaultPlugins({
    models: { main: { ...plain, webSearch: true, ...model }, plain },
    permissions: permissions ?? { allow: ['WebSearch'] },
  })
  const session = await testSession(plugins, { cwd: tempFolder(), interactive })
  return { server, session, results: () => resultsOf(session).map(textOf) }
}

test.each([
  ['anthropic', 'anthropic', fromAnthropic(), 'web_search_20250305', 0.02],
  ['anthropic', 'anthropic', fromAnthropic(undefined, 'pause_turn'), 'web_search_20250305', 0.02],
  ['openai', 'openai', fromOpenai, 'web_search', 0.01],
  ['openrouter', 'openai-compatible', fromOpenrouter, 'openrouter:web_search', 0.005],
])(
  '%s searches with only the query, and its fee is counted',
  async (provider, protocol, found, type, cost) => {
    const script = [search(), found, 'Done.']
    const { server, session, results } = await searching(script, { protocol, model: { provider } })
    const { usage } = await session.send('A private matter')
    expect(results()).toEqual(['It is 2.0.\n\nSources:\n- Notes: https://docs.test/a'])
    expect(server.requests[1].body.tools).toMatchObject([{ type }])
    expect(JSON.stringify(server.requests[1].body)).not.toContain('private')
    expect(usage.cost).toBeCloseTo(cost, 6)
    expect((await session.call('usage.get')).total.cost).toBeCloseTo(cost, 6)
  },
)

test.each([
  [{ type: 'web_search_tool_result_error', error_code: 'unavailable' }, /failed: unavailable/],
  [[], /^The search gave no sources/],
])('what the model remembers is not passed off as a result: %j', async (content, words) => {
  const { session, results } = await searching([search(), fromAnthropic(content), 'Done.'])
  await session.send('Go')
  expect(results()).toEqual([expect.stringMatching(words)])
})

test.each([
  [{}, false],
  [{ allow: ['WebFetch'] }, false],
  [{ mode: 'bypass', deny: ['WebSearch'] }, false],
  [{ allow: ['WebSearch'], deny: ['WebFetch'] }, true],
  [{ allow: ['WebSearch'], mode: 'plan' }, true],
])('with nobody to ask and %j, it searches: %s', async (permissions, searches) => {
  const script = [search(), ...(searches ? [fromAnthropic()] : []), 'Done.']
  const { server, session } = await searching(script, { permissions })
  await session.send('Go')
  expect(server.requests.some(({ body }) => body.tools[0].name === 'web_search')).toBe(searches)
})

test('one approval grants all later searches', async () => {
  const script = [search(), fromAnthropic(), search(), fromAnthropic(), 'Done.']
  const { session, results } = await searching(script, { permissions: {}, interactive: true })
  const asked = []
  for await (const event of session.stream('Go')) {
    if (event.type !== 'approval.requested') continue
    asked.push(event)
    await session.call('approval.respond', { id: event.id, decision: 'always' })
  }
  expect(asked).toHaveLength(1)
  expect(results()).toEqual(Array(2).fill(expect.stringContaining(source.url)))
})

test.each([{ 'web-fetch': false }, { sandbox: {} }])('it is left out with %j', options => {
  expect(defaultPlugins(options).map(({ name }) => name)).not.toContain('web-search')
})

test('the tool goes with a switch to a model that cannot search', async () => {
  const { server, session } = await searching(['One.', 'Two.'])
  await session.send('Go')
  await session.call('model.set', { name: 'plain' })
  await session.send('Go')
  const offered = server.requests.map(({ body }) =>
    body.tools.some(({ name }) => name === 'WebSearch'),
  )
  expect(offered).toEqual([true, false])
})

test.each([
  [{ provider: 'anthropic' }, true],
  [{ provider: 'anthropic', webSearch: false }, false],
  [{ provider: 'anthropic', baseUrl: 'https://gateway.test' }, false],
  [{ provider: 'openai', baseUrl: 'https://eu.api.openai.com/v1' }, true],
  [{ provider: 'openai-compatible', baseUrl: 'https://api.openai.com/v1' }, false],
  [{ provider: 'openai-compatible', baseUrl: 'https://openrouter.ai/api/v1' }, true],
  [{ provider: 'deepseek' }, false],
])('%j has search: %s', (settings, has) => {
  expect(hasWebSearch({ model: 'm', ...settings })).toBe(has)
})
