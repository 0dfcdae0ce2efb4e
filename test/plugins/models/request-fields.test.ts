import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { defaultPlugins, retry } from 'taploop/plugins'
import { expect, onTestFinished, test } from 'vitest'
import { tapping, tempFolder, testEngine } from '../../support/fixtures.ts'
import { connected, providers, settingsFor, testServer } from './setup.ts'

const tuning = fields =>
  tapping('tuner', hooks => hooks.request.tap('tune', prompt => ({ ...prompt, ...fields })))

/** The request as it arrives, whether or not a current model would take it. */
async function sentBy(provider, fields, settings, files, text = 'Hi') {
  const seen = []
  const server = createServer(async (request, response) => {
    if (request.method === 'POST')
      seen.push({ headers: request.headers, body: await json(request) })
    response.writeHead(400).end('{}')
  })
  await new Promise(resolve => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => server.close())
  const baseUrl = `http://127.0.0.1:${server.address().port}`
  const main = {
    provider,
    model: 'm',
    apiKey: 'dummy',
    baseUrl,
    contextWindow: 100_000,
    ...settings,
  }
  const engine = await testEngine([...defaultPlugins({ models: { main } }), tuning(fields)])
  const { error } = await (await engine.openSession({ cwd: tempFolder(files) })).send(text)
  return { ...seen[0], error }
}

test.each(providers)(
  "%s sends a plugin's temperature, headers and fields over the model's own",
  async provider => {
    const { headers, body } = await sentBy(
      provider,
      {
        temperature: 0,
        headers: { 'X-Team': 'new' },
        providerFields: { metadata: { user_id: 'u' } },
      },
      {
        headers: { 'x-team': 'old', 'x-kept': 'kept' },
        quirks: { body: { temperature: 1, metadata: { kept: 'kept' } } },
      },
    )
    expect(headers).toMatchObject({ 'x-team': 'new', 'x-kept': 'kept' })
    expect(body).toMatchObject({ temperature: 0, metadata: { user_id: 'u', kept: 'kept' } })
  },
)

test("a command's effort is sent over the model's own", async () => {
  const skill = { '.claude/commands/a.md': '---\neffort: low\n---\nGo.' }
  const settings = { model: 'claude-opus-4-6', effort: 'high' }
  const { body } = await sentBy('anthropic', {}, settings, skill, '/a')
  expect(body.output_config).toEqual({ effort: 'low' })
})

test.each([
  { prompt: { temperature: 1 } },
  { model: () => ({ quirks: { body: { temperature: 1 } } }) },
])(
  'Anthropic is asked for a temperature in the version of its API that takes one (%#)',
  async options => {
    const { session } = await connected('anthropic', ['Hello.'], options)
    expect(await session.send('Hi')).toMatchObject({ status: 'done', text: 'Hello.' })
  },
)

test.each([
  [{ temperature: '0.2' }, 'temperature'],
  [{ headers: { 'x-a': 'one\r\nx-b: two' } }, 'one line of ASCII'],
  [{ providerFields: { messages: [] } }, '"messages" in providerFields'],
  [{ providerFields: 'seed' }, 'other than an object'],
])('%j is refused, and nothing is sent', async (fields, cause) => {
  const { body, error } = await sentBy('openai-compatible', fields)
  expect([body, error.code, error.message]).toEqual([
    undefined,
    'invalid_request',
    expect.stringContaining(cause),
  ])
})

test.each(providers)("a plugin's header that %s echoes is hidden in the error", async provider => {
  const body = { error: { message: 'The token tok-0123456789 has expired.' } }
  const { session } = await connected(provider, [{ type: 'http', status: 401, body }], {
    prompt: { headers: { Authorization: 'Bearer tok-0123456789' } },
  })
  expect((await session.send('Hi')).error.message).toContain('The token [hidden] has expired.')
})

test.each([
  ['the same server', true],
  ['another server', false],
])("a fallback on %s gets a plugin's headers and fields: %s", async (_where, isSame) => {
  const other = await testServer(['Hello.'])
  const { session, server } = await connected(
    'anthropic',
    [{ type: 'http', status: 503 }, 'Hello.'],
    {
      prompt: { headers: { 'x-token': 'secret' }, providerFields: { metadata: { user_id: 'u' } } },
      models: own => ({
        spare: settingsFor('anthropic', isSame ? own : other, { model: 'spare' }),
      }),
      plugins: [retry({ attempts: 1, fallback: 'spare' })],
    },
  )
  expect((await session.send('Hi')).text).toBe('Hello.')
  const { headers, body } = (isSame ? server : other).requests.at(-1)
  expect([body.model, 'x-token' in headers, 'metadata' in body]).toEqual(['spare', isSame, isSame])
})
