import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { Readable, Writable } from 'node:stream'
import { ndJsonStream } from '@agentclientprotocol/sdk'
import { call } from 'taploop/testing'
import { expect, onTestFinished, test } from 'vitest'
import { configured, editorOn, forms } from '../../clients/acp/editor.ts'
import { isAlive } from '../../support/alive.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { builtCli, taploop } from '../../support/programs.ts'

/** The SDK's client on the stdio of the built program. */
async function launch(env, ...args) {
  const child = spawn(process.execPath, [builtCli, 'acp', ...args], { env, cwd: tempFolder() })
  const output = { stdout: '', stderr: '' }
  // Its own child holds stderr, so this is the end of both.
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }))
  onTestFinished(() => {
    child.kill()
    return ended
  })
  const stream = ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout))
  for (const name of ['stdout', 'stderr']) child[name].on('data', text => (output[name] += text))
  return Object.assign(await editorOn(stream, { can: forms }), { child, ended })
}

const bash = command => call('Bash', { command })
const lastRequest = server => JSON.stringify(server.requests.at(-1).body)
const read = (...path) => readFileSync(join(...path), 'utf8')

test('a task with a diff, each decision, a plan, a mode and a command, loaded again', async () => {
  const cwd = tempFolder({ 'sum.js': '// Adds.\nconst sum = (a, b) => a - b\n' })
  const todos = [{ id: '1', content: 'Fix sum', status: 'in_progress' }]
  const { server, env } = await configured([
    { reasoning: 'A slip.', text: 'Looking.', ...call('TodoWrite', { todos }) },
    call('Read', { file_path: 'sum.js' }),
    call('Edit', { file_path: 'sum.js', old_string: 'a - b', new_string: 'a + b' }),
    bash('touch one'),
    bash('touch one'),
    bash('touch two'),
    bash('touch three'),
  ])
  const editor = await launch(env)
  const session = await editor.open(cwd)
  const { sessionId } = session
  expect(session.modes.currentModeId).toBe('default')
  const instead = { action: 'accept', content: { feedback: 'Call it three.' } }
  editor.answers.push('once', 'always', 'redirect', instead, 'reject')
  expect(await session.prompt('Fix sum')).toBe('end_turn')

  const path = join(cwd, 'sum.js')
  const oldText = '// Adds.\nconst sum = (a, b) => a - b\n'
  const diff = { type: 'diff', path, oldText, newText: oldText.replace('a - b', 'a + b') }
  expect(read(path)).toBe(diff.newText)
  expect(editor.asked[0].toolCall.content).toContainEqual(diff)
  expect(editor.asked[1].options[1].name).toBe(
    'Always allow the command touch one, for this project',
  )
  expect(editor.calls()).toMatchObject([
    { kind: 'read', status: 'completed', locations: [{ path }] },
    { kind: 'edit', status: 'completed', locations: [{ path, line: 2 }], content: [diff] },
    { kind: 'execute', status: 'completed', title: 'touch one' },
    { status: 'completed' },
    { status: 'failed' },
    { status: 'failed' },
  ])
  expect(['one', 'two', 'three'].filter(name => existsSync(join(cwd, name)))).toEqual(['one'])
  expect(lastRequest(server)).toContain('Call it three.')
  expect(editor.said('agent_thought_chunk')).toBe('A slip.')
  expect(editor.of('plan')[0].entries).toMatchObject([
    { content: 'Fix sum', status: 'in_progress' },
  ])
  const cost = { currency: 'USD', amount: expect.any(Number) }
  expect(editor.of('usage_update').at(-1)).toMatchObject({ size: 100_000, cost })
  expect(editor.wire.findIndex(({ result }) => result?.sessionId)).toBe(1)

  await editor.request('session/set_mode', { sessionId, modeId: 'plan' })
  server.add(
    call('ExitPlanMode', { plan: '1. Write notes' }),
    call('Write', { file_path: 'notes.md', content: 'Notes\n' }),
    'Done.',
  )
  editor.answers.push('accept-edits')
  expect(await session.prompt('Plan the notes')).toBe('end_turn')
  expect(editor.asked.at(-1).toolCall).toMatchObject({
    kind: 'switch_mode',
    content: [{ content: { text: '1. Write notes' } }],
  })
  expect(editor.calls().at(-1).content).toMatchObject([{ oldText: null, newText: 'Notes\n' }])
  const modes = editor.of('current_mode_update').map(({ currentModeId }) => currentModeId)
  expect(modes).toEqual(['default', 'plan', 'accept-edits'])

  const { availableCommands } = editor.of('available_commands_update').at(-1)
  expect(availableCommands.map(({ name }) => name)).toContain('model')
  await session.prompt('/model quick')
  expect(editor.said()).toContain('Now using quick-model')
  expect(editor.of('config_option_update').at(-1).configOptions[1].currentValue).toBe('quick')
  editor.child.stdin.end()
  expect(await editor.ended).toMatchObject({ code: 0, stderr: '' })

  const next = await launch(env)
  const list = async folder => (await next.request('session/list', { cwd: folder })).sessions
  expect(await list(cwd)).toMatchObject([{ sessionId, cwd, title: 'Fix sum' }])
  expect(await list(tempFolder())).toEqual([])
  const loaded = await next.request('session/load', { sessionId, cwd, mcpServers: [] })
  expect(loaded.configOptions[1].currentValue).toBe('quick')
  expect(next.said('user_message_chunk')).toBe('Fix sumCall it three.Plan the notes/model quick')
  expect(next.said()).toMatch(/^Looking\..*Done\..*quick/s)
  const outline = ({ toolCallId, title, status }) => [toolCallId, title, status]
  expect(next.calls().map(outline)).toEqual(editor.calls().map(outline))
  expect(next.calls()[1].content).toEqual([diff])
  expect(next.of('plan')).toHaveLength(1)
  server.add('Still here.')
  expect(await next.handle(sessionId).prompt('More')).toBe('end_turn')
  expect(lastRequest(server)).toContain('Plan the notes')
  await next.request('session/delete', { sessionId })
  expect(await list(cwd)).toEqual([])
  expect(server.refusals).toEqual([])
})

/** It prints at each level that there is, and leaves a timer. */
const noisy = `
import { execSync } from 'node:child_process'
import { writeSync } from 'node:fs'
console.log('by console')
writeSync(1, 'by descriptor\\n')
execSync('echo by child', { stdio: 'inherit' })
setInterval(() => {}, 1000)
export default { name: 'noisy' }
`

test.each([
  ['stdin closes', child => child.stdin.end()],
  ['it is killed', child => child.kill('SIGKILL')],
])("an editor's MCP server, two folders and a cancel; nothing is left when %s", async (_, stop) => {
  const [first, second] = [tempFolder(), tempFolder({ 'noisy.mjs': noisy })]
  const hang = bash('echo $$ > pid; echo running; sleep 600')
  const { server, env } = await configured([hang, call('mcp__tools__echo', { word: 'hi' }), 'ok'])
  const editor = await launch(env, '--mode', 'bypass', '--plugin', join(second, 'noisy.mjs'))
  const log = join(second, 'log')
  const args = [resolve('test/plugins/ecosystem/mcp/server.mjs'), JSON.stringify({ log })]
  const [busy, other] = await Promise.all([
    editor.open(first),
    editor.open(second, [{ name: 'tools', command: process.execPath, args, env: [] }]),
  ])
  const isRunning = ({ status, content }) =>
    status === 'in_progress' && content?.[0].content.text.includes('running')

  const turn = busy.prompt('Hang')
  await editor.until(() => editor.calls().some(isRunning))
  expect(await other.prompt('Echo')).toBe('end_turn')
  expect(editor.calls()[1]).toMatchObject({ sessionId: other.sessionId, status: 'completed' })
  expect(lastRequest(server)).toContain('echo {\\"word\\":\\"hi\\"}')
  await busy.cancel()
  expect(await turn).toBe('cancelled')
  expect(isAlive(read(first, 'pid'))).toBe(false)

  server.add(hang)
  other.prompt('Hang').catch(() => {})
  await editor.until(() => editor.calls().some(isRunning))
  const pids = [read(second, 'pid'), /pid (\d+)/.exec(read(log))[1]]
  expect(pids.map(isAlive)).toEqual([true, true])
  stop(editor.child)
  const { stdout, stderr } = await editor.ended
  expect(pids.map(isAlive)).toEqual([false, false])
  expect(stderr).toBe('by console\nby descriptor\nby child\n')
  for (const line of stdout.trimEnd().split('\n')) expect(JSON.parse(line).jsonrpc).toBe('2.0')
})

test('--trust is refused, since it would cover every folder', async () => {
  const { code, stdout, stderr } = await taploop(['acp', '--trust']).ended
  expect([code, stdout]).toEqual([2, ''])
  expect(stderr).toContain('does not take --trust')
})
