import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins, models, toolPlugin, tools } from 'taploop/plugins'
import { collectEvents, nextEvent, resultsOf } from 'taploop/testing'
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { runtimeOf } from '../../../clients/common/setup/local-install.ts'
import { modelLocal } from '../../../plugins/models/local/index.ts'
import { importLibrary } from '../../../plugins/models/local/library.ts'
import { tapping, tempFolder, testSession } from '../../support/fixtures.ts'
import { npm, npmVariables } from '../../support/packed.ts'
import { cleanEnvironment, taploop } from '../../support/programs.ts'
import { cache, smallestModel } from './weights.ts'

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 })

const home = join(cache, 'home')
// llama.cpp's threads spin while they wait for each other, which a busy machine makes very slow.
const steady = { threads: 1, temperature: 0, gpu: false }
const main = { provider: 'model-local', model: 'smol', maxOutputTokens: 60 }
let file

beforeAll(() => {
  file = smallestModel()
})

/** The adapter, on the runtime that the first test has installed. */
async function adapter(path = file) {
  const { folder } = await runtimeOf('plugins/models/local', join(home, 'local'))
  return modelLocal({ ...steady, runtime: folder, files: { smol: path } })
}

test('taploop run --local installs its runtime and answers, with no key', async () => {
  mkdirSync(home, { recursive: true })
  const settings = { loader: { options: { 'model-local': steady } } }
  writeFileSync(join(home, 'settings.json'), JSON.stringify(settings))
  const npm_config_registry = npm('.', 'config', 'get', 'registry').trim()
  const env = cleanEnvironment({ ...npmVariables(), npm_config_registry, TAPLOOP_HOME: home })
  const args = ['run', '--local', '--model', file, '--max-cost', '1', '--output', 'json']
  const running = taploop([...args, 'What is the capital of France?'], { cwd: tempFolder(), env })
  const { code, stdout, stderr } = await running.ended

  expect(code, stderr).toBe(0)
  expect(stderr).not.toMatch(/warning/i)
  expect(JSON.parse(stdout).text).toContain('Paris')
  const { folder } = await runtimeOf('plugins/models/local', join(home, 'local'))
  expect(readdirSync(join(folder, 'node_modules/@node-llama-cpp')).join()).not.toContain('cuda')
})

test('a reply streams, stops at an interrupt, and the session goes on from its cache', async () => {
  const session = await testSession([models({ main }), await adapter()])
  const words = nextEvent(session, 'text.delta')
  const story = session.send('Tell me a long story about a fox.')
  await words
  await session.interrupt()
  expect((await story).status).toBe('interrupted')

  const events = collectEvents(session)
  const { text, usage } = await session.send('What is the capital of France?')
  const deltas = events.filter(({ type }) => type === 'text.delta')
  expect(text).toContain('Paris')
  expect(deltas.length).toBeGreaterThan(3)
  expect(deltas.map(delta => delta.text).join('')).toBe(text)
  expect(usage.cacheReadTokens).toBeGreaterThan(10)
  expect(usage.outputTokens).toBeGreaterThanOrEqual(deltas.length)
})

test('the grammar makes a call fit its schema, and the engine runs it', async () => {
  const weather = toolPlugin({
    name: 'weather',
    description: 'Tells the weather in a city.',
    readOnly: true,
    inputSchema: {
      type: 'object',
      properties: { city: { enum: ['Oslo', 'Rome', 'Lima', 'Paris'] } },
      required: ['city'],
    },
    run: ({ city }) => (city === 'Paris' ? 'snow' : 'sun'),
  })
  // A model of this size calls a tool only after it has seen that done.
  const examples = ['Oslo', 'Rome', 'Lima'].flatMap(city => [
    { role: 'user', content: [{ type: 'text', text: `Weather in ${city}?` }] },
    { role: 'assistant', content: [{ type: 'call', id: city, name: 'weather', input: { city } }] },
    {
      role: 'tool',
      results: [{ callId: city, status: 'ok', content: [{ type: 'text', text: 'sun' }] }],
    },
    { role: 'assistant', content: [{ type: 'text', text: `${city} has sun.` }] },
  ])
  const shown = tapping('examples', hooks =>
    hooks.request.tap('examples', prompt => ({
      ...prompt,
      messages: [...examples, ...prompt.messages],
    })),
  )
  const session = await testSession([models({ main }), await adapter(), tools(), weather, shown])
  const events = collectEvents(session)
  const { status, text } = await session.send('Weather in Paris?')

  expect(events.find(({ type }) => type === 'tool.ended')?.call.input, text).toEqual({
    city: 'Paris',
  })
  expect(resultsOf(session)).toMatchObject([{ status: 'ok' }])
  expect([status, text]).toEqual(['done', expect.stringContaining('snow')])
  const [first, second] = session.messages.flatMap(({ usage }) => usage ?? [])
  expect(second.cacheReadTokens).toBeGreaterThanOrEqual(first.inputTokens - 1)
})

/** A session in which the real library reads these replies as if the model had written them. */
async function dictated(...replies) {
  const { folder } = await runtimeOf('plugins/models/local', join(home, 'local'))
  const { LlamaChat } = await importLibrary(folder)
  const { generateResponse } = LlamaChat.prototype
  const spy = vi.spyOn(LlamaChat.prototype, 'generateResponse')
  onTestFinished(() => spy.mockRestore())
  spy.mockImplementation(function (...args) {
    const tokens = replies.shift().flatMap(part => this.model.tokenize(part))
    const { eos } = this.model.tokens
    this.sequence.evaluate = async function* () {
      for (;;) yield tokens.shift() ?? eos
    }
    return generateResponse.apply(this, args)
  })
  const inputSchema = { type: 'object', properties: { a: { type: 'string' } } }
  const edit = toolPlugin({
    name: 'Edit',
    description: 'Edits.',
    readOnly: true,
    inputSchema,
    run: () => 'Real.',
  })
  const session = await testSession([models({ main }), await adapter(), tools(), edit])
  return { session, events: collectEvents(session) }
}

test.each([
  '||Edit({"a": "x"})\n||result: "Edited a"',
  '<tool_call>{"name":"Edit"}</tool_call>\n<tool_response>Edited a',
])('nobody reads the result that %j makes up', async reply => {
  const { session, events } = await dictated([reply])
  expect((await session.send('Edit')).error.code).toBe('call_as_text')
  expect(events.map(({ text }) => text).join('')).not.toContain('Edited')
})

test('generation stops at a call, whatever would follow it', async () => {
  const call = ['<tool_call>\n{"name": "', 'Edit', '\n', '{"a": "x"}\n\n\n\n', '||result: "Edited"']
  const { session } = await dictated(call, ['Done.'])
  expect(await session.send('Edit')).toMatchObject({ status: 'done', text: 'Done.' })
  expect(resultsOf(session)).toMatchObject([{ status: 'ok' }])
})

test('a history that outgrows the window is compacted', async () => {
  const off = { tools: [], system: [] }
  const bare = tapping('bare', hooks =>
    hooks.request.tap({ name: 'bare', stage: 'last' }, prompt => ({ ...prompt, ...off })),
  )
  const preset = defaultPlugins({ models: { main: { ...main, contextWindow: 1024 } } })
  const session = await testSession([...preset, await adapter(), bare], { cwd: tempFolder() })
  const events = collectEvents(session)
  const filler = 'The quick brown fox jumps over the lazy dog. '.repeat(35)
  for (let turn = 0; turn < 3; turn++)
    expect((await session.send(`${filler}Which animal jumps?`)).status).not.toBe('failed')
  expect(events.map(({ type }) => type).join()).toContain('compaction.')
  expect((await session.call('usage.get')).context.window).toBe(1024)
})

test('a file that is no model is named in the error', async () => {
  const path = join(tempFolder({ 'page.gguf': '<html>Not found</html>' }), 'page.gguf')
  const session = await testSession([models({ main }), await adapter(path)])
  expect((await session.send('Hello')).error.message).toContain(`Could not load ${path}`)
})
