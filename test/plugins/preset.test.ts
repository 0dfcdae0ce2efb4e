import { createEngine, historyProblem } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import { batch, call, resultsOf } from 'taploop/testing'
import { expect, onTestFinished, test } from 'vitest'
import { tempFolder } from '../support/fixtures.ts'
import { testServer } from '../support/sample-task.ts'

const names = defaultPlugins().map(({ name }) => name)

/** The plugins that others cannot do without, and the service that the refusal must name. */
const needed = {
  anthropic: 'adapter:anthropic',
  workspace: 'workspace',
  ui: 'ui',
  tools: 'tools',
  permissions: 'permissions',
}

/** For each call of the task, the plugins that it cannot succeed without. */
const task = [
  [call('Read', { file_path: 'a.txt' }), ['files', 'permission-read']],
  [call('Grep', { pattern: 'one' }), ['search', 'permission-read']],
  [call('Write', { file_path: 'b.txt', content: 'two' }), ['files', 'permission-edit']],
  [call('Bash', { command: 'echo hello' }), ['shell', 'permission-shell']],
  [call('TodoWrite', { todos: [{ id: '1', content: 'Do', status: 'pending' }] }), ['todos']],
]

test.each(names)('without %s, the engine works or names the service that it lacks', async name => {
  const server = await testServer([batch(...task.map(([reply]) => reply)), 'Done.'])
  const main = { provider: 'anthropic', model: 'm', baseUrl: server.url, contextWindow: 1e5 }
  const options = { home: tempFolder(), models: { main }, permissions: { mode: 'accept-edits' } }
  const starting = createEngine({ plugins: defaultPlugins({ ...options, [name]: false }) })
  if (needed[name]) {
    const message = expect.stringContaining(`needs the service "${needed[name]}"`)
    return expect(starting).rejects.toMatchObject({ code: 'missing_service', message })
  }

  const engine = await starting
  onTestFinished(() => engine.close())
  const session = await engine.openSession({ cwd: tempFolder({ 'a.txt': 'one' }) })
  const result = await session.send('Go')
  // Another plugin may answer model requests, so this cannot be known before the first.
  if (name === 'models') return expect(result.error.code).toBe('no_model')
  expect(result).toMatchObject({ status: 'done', text: 'Done.' })
  expect([server.refusals, historyProblem(session.messages)]).toEqual([[], undefined])
  const succeeded = resultsOf(session).map(({ status }) => status === 'ok')
  expect(succeeded).toEqual(task.map(([, plugins]) => !plugins.includes(name)))
})

test('the system prompt and all tools stay small', async () => {
  const server = await testServer(['ok'])
  const main = {
    provider: 'anthropic',
    model: 'm',
    baseUrl: server.url,
    contextWindow: 1e5,
    webSearch: true,
  }
  const engine = await createEngine({ plugins: defaultPlugins({ models: { main } }) })
  onTestFinished(() => engine.close())
  await (await engine.openSession({ cwd: tempFolder(), interactive: true })).send('Go')
  const { system, tools } = server.requests[0].body
  expect(Buffer.byteLength(JSON.stringify([system, tools]))).toBeLessThan(12_000)
})
