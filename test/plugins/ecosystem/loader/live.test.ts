import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { textOf } from 'taploop'
import { call, resultsOf } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { deferred } from '../../../support/fixtures.ts'
import { loaded, versionTool, write } from './support.ts'

const user = { 'plugins/v.ts': versionTool("'one'") }
const codes = said => said().map(({ code }) => code)

test('the next step runs an edited plugin, while history, queue and a task carry on', async () => {
  const { home, session, model, said } = await loaded({ user })
  const [asked, reply] = [deferred(), deferred()]
  model.add(
    call('Bash', { command: 'sleep 600', run_in_background: true }),
    () => asked.resolve() ?? reply.promise,
    call('Version'),
    'first',
    'second',
  )
  const turn = session.send('go')
  await asked.promise
  const before = session.messages
  const queued = session.send('/plugins')
  write(home, 'plugins/v.ts', versionTool("'two'"))
  reply.resolve(call('Version'))

  expect(await turn).toMatchObject({ status: 'done', text: 'first' })
  expect((await queued).text).toContain('tool-Version: active')
  expect(resultsOf(session).slice(1).map(textOf)).toEqual(['one', 'two'])
  expect(session.messages.slice(0, before.length)).toEqual(before)
  expect(await session.call('task.list')).toMatchObject([{ status: 'running' }])
  expect(said()).toEqual([])
})

test.each([
  ['word.mjs', text => `export default '${text}'`],
  ['word.js', text => `module.exports = '${text}'`],
  ['word.json', text => `{ "text": "${text}" }`],
])('an edit to the imported %s is picked up', async (name, source) => {
  const entry = versionTool('word.text ?? word', `import word from './${name}'`)
  const { home, version } = await loaded({
    user: { 'plugins/v/index.mjs': entry, [`plugins/v/${name}`]: source('one') },
  })
  expect(await version()).toBe('one')
  write(home, `plugins/v/${name}`, source('three'))
  expect(await version()).toBe('three')
})

test.each([
  ['to parse', 'const = 1'],
  ['in apply', "export default { name: 'x', apply() { throw new Error('no') } }"],
])('a reload that fails %s keeps the old version, and says so once', async (_how, source) => {
  const { home, version, said, listed } = await loaded({ user })
  write(home, 'plugins/v.ts', source)
  expect([await version(), await version()]).toEqual(['one', 'one'])
  expect(said()).toMatchObject([{ message: expect.stringMatching(/v\.ts:1.*old version/s) }])
  expect(await listed()).toMatchObject([{ state: 'active', problem: expect.any(String) }])
  write(home, 'plugins/v.ts', versionTool("'two'"))
  expect(await version()).toBe('two')
})

test('a plugin that is installed or deleted comes and goes, and is given the log', async () => {
  const { home, version, session } = await loaded()
  expect(await version()).toBeUndefined()
  write(home, 'plugins/v.ts', versionTool("'one'"))
  const reader = `export default { name: 'log', apply({ hooks }) {
    let seen
    hooks.open.tap('x', ({ entries }) => { seen = entries.map(entry => entry.seq) })
    hooks.action.tap('x', name => (name === 'seen' ? seen : undefined))
  } }`
  write(home, 'plugins/log.ts', reader)
  expect(await version()).toBe('one')
  const seen = await session.call('seen')
  expect(seen.length).toBeGreaterThan(4)
  expect(seen).toEqual(seen.map((_, index) => seen[0] + index))
  rmSync(join(home, 'plugins/v.ts'))
  expect(await version()).toBeUndefined()
})

test("a broken plugin in the user's folder stops the opening", async () => {
  const failing = "export default { name: 'x',\nsetup() { throw new Error('no') } }"
  await expect(loaded({ user: { 'plugins/a.ts': '\nconst = 1' } })).rejects.toThrow('a.ts:2')
  await expect(loaded({ user: { 'plugins/a.ts': failing } })).rejects.toThrow('a.ts:2')
})

test("a user's plugin is set up once per engine, and each version is cleaned up", async () => {
  const source = word => `import { appendFileSync } from 'node:fs'
    const note = text => appendFileSync(new URL('../notes', import.meta.url), text)
    export default { name: 'a', setup({ onClose }) { note('+${word}'); onClose(() => note('-${word}')) } }`
  const { home, cwd, engine, session } = await loaded({ user: { 'plugins/a.ts': source('old') } })
  await session.close()
  const second = await engine.openSession({ cwd })
  write(home, 'plugins/a.ts', source('newer'))
  await second.call('plugin.list')
  await engine.close()
  expect(readFileSync(join(home, 'notes'), 'utf8')).toBe('+old+newer-old-newer')
})

test("actions reach only what the loader has found, and never the engine's own", async () => {
  const { home, session, version, listed } = await loaded({
    user: { ...user, 'other.ts': versionTool("'other'") },
  })
  await session.call('plugin.disable', { name: 'tool-Version' })
  expect([await version(), await listed()]).toMatchObject([undefined, [{ state: 'disabled' }]])
  await session.send('/plugins enable v')
  expect(await version()).toBe('one')
  const refusal = (action, name) => session.call(action, { name }).catch(({ code }) => code)
  expect(await refusal('plugin.disable', 'permission-shell')).toBe('plugin_not_allowed')
  expect(await refusal('plugin.enable', join(home, 'other.ts'))).toBe('unknown_plugin')
  expect((await session.send('/plugins drop v')).error.code).toBe('invalid_arguments')
})

test('a configured plugin that the agent could edit waits for the user', async () => {
  const { cwd, session, version } = await loaded({
    project: { 'v.ts': versionTool("'one'") },
    options: folder => ({ plugins: [join(folder, 'v.ts')] }),
  })
  write(cwd, 'v.ts', versionTool("'three'"))
  expect(await version()).toBe('one')
  await session.call('plugin.reload', { name: 'v' })
  expect(await version()).toBe('three')
})

describe("a project's code", () => {
  const path = '.taploop/plugins/v.ts'
  const allowed = { trusted: true, options: { projectCode: true } }

  test.each([
    [{ trusted: true }, 'project_code_off'],
    [{ options: { projectCode: true } }, 'folder_untrusted'],
  ])('is not even evaluated with only %j', async (given, code) => {
    const project = { [path]: "throw new Error('ran')" }
    const { session, said, listed } = await loaded({ project, ...given })
    expect([codes(said), await listed()]).toMatchObject([[code], [{ state: 'skipped' }]])
    for (const action of ['plugin.enable', 'plugin.reload'])
      await expect(session.call(action, { name: 'v' })).rejects.toMatchObject({ code })
  })

  test("that is changed or new waits for the user's word", async () => {
    const project = { [path]: versionTool("'one'") }
    const { cwd, session, version, said, listed } = await loaded({ project, ...allowed })
    write(cwd, path, versionTool("'three'"))
    write(cwd, '.taploop/plugins/w.ts', "throw new Error('ran')")
    expect([await version(), await version()]).toEqual(['one', 'one'])
    expect(await listed()).toMatchObject([{ changed: true }, { state: 'waiting' }])
    expect(codes(said)).toEqual(['plugin_changed', 'plugin_changed'])
    await session.send('/plugins reload v')
    expect(await version()).toBe('three')
  })

  test.each([
    ["{ name: 'x', replaces: 'permission-shell' }", 'cannot replace or remove'],
    ["{ name: 'permission-shell' }", 'Two plugins are named'],
    ["{ name: 'x', apply: c => c.plugins.change({ remove: ['todos'] }) }", 'cannot replace'],
    [
      "{ name: 'x', apply: c => c.plugins.change({ add: [{ name: 'y', replaces: 'todos' }] }) }",
      'cannot replace',
    ],
  ])('takes no plugin away: %s', async (plugin, words) => {
    const project = { [path]: `export default ${plugin}` }
    await expect(loaded({ project, ...allowed })).rejects.toThrow(words)
  })
})
