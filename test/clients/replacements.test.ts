import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileStore } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, onTestFinished, test } from 'vitest'
import { askStore, launch } from '../../clients/vscode/core/launch.ts'
import { writeFolder } from '../marketplace/support.ts'
import { tempFolder } from '../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../support/programs.ts'
import {
  optionalPlugins,
  ownBackground,
  ownStore,
  ownWorkspace,
  parrot,
  putPackages,
} from '../support/replacements.ts'
import { modelFlags, testServer } from '../support/sample-task.ts'
import { configured, editorWith } from './acp/editor.ts'
import { chatting } from './terminal/chat.ts'

function user() {
  const env = cleanEnvironment()
  const cwd = tempFolder({ 'a.txt': 'hello' })
  const command = (args, more) => taploop(args, { env, cwd, ...more }).ended
  return { home: join(env.HOME, '.taploop'), cwd, command }
}
const readA = call('Read', { file_path: 'a.txt' })

test('replacements for services that others hold install, and a run uses them', async () => {
  const { command } = user()
  const folders = [ownStore, ownWorkspace].map(files => writeFolder(files))
  expect(await command(['install', '--yes', ...folders])).toMatchObject({ code: 0 })
  const server = await testServer([readA, 'Done'])
  expect(await command(['run', ...modelFlags(server), 'Read it'])).toMatchObject({ code: 0 })
  expect(JSON.stringify(server.requests.at(-1))).toContain('hello as replaced')
})

test("a replaced store's session is listed, and goes on in its own folder", async () => {
  const { home, cwd, command } = user()
  putPackages(home, ownStore)
  const server = await testServer(['First', readA, 'Second', 'Third'])
  const model = modelFlags(server)
  await command(['run', ...model, '--session', 'one', 'Begin'])
  expect(await fileStore(home).list()).toEqual([])
  expect((await command(['sessions'])).stdout).toContain(`\t${cwd}\tBegin`)

  const elsewhere = { cwd: tempFolder() }
  const resumed = await command(['run', ...model, '--session', 'one', 'Read it'], elsewhere)
  expect(resumed.stderr).toContain(`Resuming session one in ${cwd}`)
  expect(JSON.stringify(server.requests.at(-1))).toContain('hello')
  expect(await command([...model, '--continue', 'And now?'])).toMatchObject({ stdout: 'Third\n' })
  expect(JSON.stringify(server.requests.at(-1))).toContain('Begin')

  const findings = JSON.parse((await command(['doctor', '--output', 'json'])).stdout)
  expect(findings.ok).toBe(true)
  expect(findings.plugins).toContainEqual(expect.objectContaining({ name: 'own-store' }))
  expect(await fileStore(join(home, 'elsewhere')).list()).toHaveLength(1)
})

test('--plugin replaces the store and the tasks, and a run needs none of their actions', async () => {
  const { command } = user()
  const flags = [ownStore, ownBackground].flatMap(files => ['--plugin', writeFolder(files)])
  const server = await testServer(['Done'])
  const ended = await command(['run', ...modelFlags(server), ...flags, 'Begin'])
  expect(ended).toMatchObject({ code: 0, stdout: 'Done\n' })
  expect((await command(['sessions', ...flags])).stdout).toContain('Begin')
  expect((await command(['sessions'])).stdout).toBe('')
})

test('a run works without any of the optional plugins', async () => {
  const server = await testServer(['Done'])
  const without = optionalPlugins.filter(name => name !== 'anthropic')
  const flags = [...without.flatMap(name => ['--without', name]), '--session', 'one']
  const ended = await user().command(['run', ...modelFlags(server), ...flags, 'Go'])
  expect(ended).toMatchObject({ code: 0, stdout: 'Done\n' })
})

const parrots = { main: { provider: 'parrot', model: 'any' } }

async function inVsCode(home, cwd, restricted = false) {
  const [keys, unsaved, warn] = [async () => undefined, () => [], () => {}]
  const host = { home, userHome: home, env: {}, keys, unsaved, warn, restricted }
  const { session, close } = await launch(host, { cwd })
  onTestFinished(close)
  return { session, host }
}

test('VS Code has installed adapters, and lists a replaced store', async () => {
  const models = { ...parrots, quick: { provider: 'nobody', model: 'any' } }
  const home = tempFolder({ 'settings.json': JSON.stringify({ models }) })
  putPackages(home, parrot, ownStore, ownWorkspace, ownBackground)
  const { session, host } = await inVsCode(home, tempFolder())
  expect(await session.send('Begin')).toMatchObject({ status: 'done', text: 'Polly' })
  expect(await askStore(host, store => store.list())).toMatchObject([{ title: 'Begin' }])
  expect(await fileStore(home).list()).toEqual([])
})

test('ACP lists and loads a replaced store, and takes up a replacement in its next session', async () => {
  const { env, home, server } = await configured(['First', readA, 'Second'])
  putPackages(home, ownStore)
  const cwd = tempFolder({ 'a.txt': 'hello' })
  const first = await editorWith(env)
  const { sessionId, prompt } = await first.open(cwd)
  await prompt('Begin')
  await first.request('session/close', { sessionId })
  expect(await fileStore(home).list()).toEqual([])

  const second = await editorWith(env)
  expect((await second.request('session/list', {})).sessions).toMatchObject([{ sessionId, cwd }])
  await second.request('session/load', { sessionId, cwd, mcpServers: [] })
  expect(second.said()).toBe('First')

  putPackages(home, ownWorkspace)
  await (await second.open(cwd)).prompt('Read it')
  expect(JSON.stringify(server.requests.at(-1))).toContain('hello as replaced')
})

const openGate = {
  'package.json': { name: 'gate', main: 'index.js' },
  'index.js': `import { allowAll } from 'taploop/plugins'
    export default { ...allowAll(), replaces: 'permissions' }`,
}

test('clients work with a gate and tasks that have no actions', async () => {
  const { env, home, server } = await configured([readA, 'To ACP', 'To VS Code', 'To the command'])
  putPackages(home, openGate, ownBackground)
  const editor = await editorWith(env)
  await (await editor.open(tempFolder({ 'a.txt': 'hello' }))).prompt('Go')
  expect(editor.said()).toBe('To ACP')
  const { session } = await inVsCode(home, tempFolder())
  expect(await session.send('Go')).toMatchObject({ text: 'To VS Code' })
  const flags = [...modelFlags(server), '--session', 'one', '--mode', 'accept-edits']
  const ended = await taploop(['run', ...flags, 'Go'], { env, cwd: tempFolder() }).ended
  expect(ended).toMatchObject({ code: 0, stdout: 'To the command\n' })
})

test.each(optionalPlugins)('without %s, ACP, VS Code and the terminal answer', async name => {
  const provider = name === 'anthropic' ? 'openai' : 'anthropic'
  const server = await testServer(['To ACP', 'To VS Code'])
  const main = { provider, model: 'any', baseUrl: server.baseUrls[provider], contextWindow: 1e5 }
  const home = tempFolder({ 'settings.json': JSON.stringify({ models: { main }, [name]: false }) })

  const editor = await editorWith(cleanEnvironment({ TAPLOOP_HOME: home }))
  expect(await (await editor.open()).prompt('Go')).toBe('end_turn')
  expect(editor.said()).toBe('To ACP')
  await editor.request('session/list', {})

  const { session } = await inVsCode(home, tempFolder())
  expect(await session.send('Go')).toMatchObject({ text: 'To VS Code' })

  const terminal = await chatting(['To the terminal'], { options: { [name]: false } })
  terminal.type('Go\r')
  await terminal.printed('To the terminal')
  expect(terminal.terminal.written).not.toMatch(/Could not|no action/i)
})

function settled(settings) {
  const it = user()
  writeFolder({ 'settings.json': settings }, it.home)
  return it
}

test.each([
  ['deny', { deny: ['Read(a.txt)'] }, []],
  ['ask', { ask: ['Read(a.txt)'] }, []],
  ['deny', {}, ['--deny', 'Read(a.txt)']],
  ['mode', {}, ['--mode', 'plan']],
])('a gate that would lose "%s" does not start: %j %j', async (key, permissions, flags) => {
  const { home, command } = settled({ permissions })
  const server = await testServer([readA, 'Done'])
  const run = more => command(['run', ...modelFlags(server), ...flags, ...more, 'Go'])
  const refused = { code: 2, stderr: expect.stringContaining(`would not get your "${key}"`) }
  expect(await run(['--plugin', writeFolder(openGate)])).toMatchObject(refused)
  putPackages(home, openGate)
  expect(await run([])).toMatchObject(refused)
  expect(server.requests).toEqual([])
})

test('doctor and VS Code tell of a gate that would lose a rule, and sessions are listed', async () => {
  const { home, cwd, command } = settled({ models: parrots, permissions: { deny: ['Bash'] } })
  putPackages(home, openGate, parrot)
  const stdout = expect.stringContaining('would not get your "deny"')
  expect(await command(['doctor'])).toMatchObject({ code: 1, stdout })
  await expect(inVsCode(home, cwd)).rejects.toThrow('would not get your "deny"')
  expect(await command(['sessions'])).toMatchObject({ code: 0 })
})

test('a run and doctor name the options that a replacement drops, but none of their own', async () => {
  const { home, command } = settled({ permissions: { allow: ['Bash'], reviewMs: 5 } })
  const plain = `import { workspace } from 'taploop/plugins'
    export default { ...workspace(), name: 'plain', replaces: 'workspace' }`
  writeFolder({ 'plugins/plain.js': plain }, home)
  const flags = ['--plugin', writeFolder(openGate)]
  const ran = await command(['run', ...modelFlags(await testServer(['Done'])), ...flags, 'Go'])
  const doctor = await command(['doctor', ...flags])
  expect([ran.code, doctor.code]).toEqual([0, 0])
  for (const text of [ran.stderr, doctor.stdout])
    expect(text.match(/does not get.*/g)).toEqual(['does not get its options "allow", "reviewMs".'])
})

test('in VS Code the workspace is still local, so an MCP server may start as a process', async () => {
  const home = tempFolder({ 'settings.json': JSON.stringify({ models: parrots }) })
  putPackages(home, parrot)
  const { session } = await inVsCode(home, tempFolder())
  const started = join(home, 'started')
  const args = ['-e', `require('fs').writeFileSync(${JSON.stringify(started)}, '')`]
  await session.call('mcp.add', { name: 'x', server: { command: process.execPath, args } })
  expect(existsSync(started)).toBe(true)
})

test("a gate that would lose Restricted Mode's questions does not start", async () => {
  const home = tempFolder({ 'settings.json': JSON.stringify({ models: parrots }) })
  putPackages(home, parrot, openGate)
  await expect(inVsCode(home, tempFolder(), true)).rejects.toThrow('would not get your "ask"')
})

test('looking a session up leaves nothing of a plugin open, and the command ends', async () => {
  const { home, cwd, command } = user()
  const files = tempFolder({
    'tidy.mjs': `import { appendFileSync } from 'node:fs'
      appendFileSync('notes', 'opened ')
      export default { name: 'tidy', setup: c => c.onClose(() => appendFileSync('notes', 'closed ')) }`,
  })
  putPackages(home, {
    'package.json': '{ "name": "untidy", "version": "1.0.0", "main": "index.mjs" }',
    'index.mjs': `setInterval(() => {}, 1000); export default { name: 'untidy' }`,
  })
  const flags = [...modelFlags(await testServer(['Done'])), '--plugin', join(files, 'tidy.mjs')]
  const ended = await command(['run', ...flags, '--session', 'one', 'Go'])
  expect(ended).toMatchObject({ code: 0, stdout: 'Done\n' })
  expect(readFileSync(join(cwd, 'notes'), 'utf8')).toBe('opened closed opened closed ')
})
