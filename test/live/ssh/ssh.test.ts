import { execFileSync } from 'node:child_process'
import {
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { rgPath } from '@vscode/ripgrep'
import { textOf } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import {
  call,
  nextEvent,
  resultsOf,
  scriptedModel,
  scriptedServer,
  workspaceConformance,
} from 'taploop/testing'
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import sshWorkspace from '../../../marketplace/first-party/ssh-workspace/index.ts'
import { isAlive } from '../../support/alive.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../../support/programs.ts'
import { startSshd } from './sshd.ts'

let sshd
beforeAll(async () => {
  sshd = await startSshd()
})
afterAll(() => sshd.close())
beforeEach(() => void Object.assign(sshd.state, { logins: 0, isDown: false, isUnnoticed: false }))

async function open(cwd, { keys, options, ssh, id } = {}) {
  const model = scriptedModel()
  const defaults = defaultPlugins({ permissions: { mode: 'bypass' }, ...options })
  const plugins = [...defaults, model, sshWorkspace({ ssh, args: sshd.args(keys) })]
  const session = await testSession(plugins, { cwd, id })
  async function use(name, input) {
    model.add(call(name, input), 'Done.')
    await session.send('Go')
    return textOf(resultsOf(session).at(-1))
  }
  return { session, model, use, bash: command => use('Bash', { command }) }
}

const ended = file => {
  const pid = Number(readFileSync(file, 'utf8'))
  return vi.waitFor(() => expect(isAlive(pid)).toBe(false), { timeout: 20_000 })
}

describe('conformance', () => {
  const create = () => ({
    cwd: sshd.url(tempFolder()),
    plugins: [sshWorkspace({ args: sshd.args() })],
  })
  test.each(workspaceConformance(create))('$name', ({ run }) => run())
})

test("one login serves a session, with the user's alias and that machine's variables", async () => {
  const name = `it's a $(touch x) 100% #1?`
  mkdirSync(join(sshd.home, name))
  const options = { workspace: { env: { ONLY_HERE: 'private' } } }
  const { use, bash, model } = await open(`ssh://box/~/${name}`, { options })
  await use('Write', { file_path: 'a', content: 'text' })
  expect(await bash('pwd; cat a; echo " $FROM_LOGIN [$ONLY_HERE]"')).toBe(
    `${join(sshd.home, name)}\ntext yes []\n[Exit code 0]`,
  )
  expect(model.requests[0].system.join()).toContain(`Location: ssh://box${sshd.home}/${name}`)
  expect(sshd.state.logins).toBe(1)
})

test('a write keeps other names of a file, and leaves nothing behind', async () => {
  const root = tempFolder({ a: 'old', c: 'old' })
  linkSync(join(root, 'a'), join(root, 'b'))
  const { ino } = statSync(join(root, 'c'))
  const { use } = await open(sshd.url(root))
  for (const file_path of ['a', 'c'])
    await use('Edit', { file_path, old_string: 'old', new_string: 'new' })
  expect(readdirSync(root).map(name => readFileSync(join(root, name), 'utf8'))).toEqual([
    'new',
    'new',
    'new',
  ])
  expect(statSync(join(root, 'c')).ino).not.toBe(ino)
  execFileSync('mkfifo', [join(root, 'pipe')])
  expect(await use('Read', { file_path: 'pipe' })).toMatch(/pipe/)
})

test('more jobs run than one connection has room for, and end with the session', async () => {
  const root = tempFolder()
  const { session, bash } = await open(sshd.url(root))
  for (const job of [1, 2, 3, 4])
    expect(await bash(`sleep 600 & echo $! >${job}`)).toBe('[Exit code 0]')
  await session.close()
  for (const job of '1234') await ended(join(root, job))
})

test('a lost connection is named, ends what ran there, and is made again', async () => {
  const root = tempFolder({ 'sub/a': 'text' })
  const { session, use, bash } = await open(sshd.url(root))
  await bash('cd sub')
  const printed = nextEvent(session, 'tool.output')
  const running = bash('sleep 600 & echo $! >../job; echo started; wait')
  await printed
  sshd.state.isDown = true
  sshd.cut()
  expect(await running).toMatch(/Lost the connection to .*127\.0\.0\.1/)
  await ended(join(root, 'job'))
  for (const [name, input] of [
    ['Bash', { command: 'ls' }],
    ['Read', { file_path: 'sub/a' }],
    ['Grep', { pattern: 'text' }],
  ])
    expect(await use(name, input)).toMatch(/Cannot connect to .*127\.0\.0\.1/)
  sshd.state.isDown = false
  expect(await bash('cat a')).toBe('text\n[Exit code 0]')
})

test('what a lost connection has left running ends with the next one', async () => {
  const root = tempFolder()
  const { session, bash } = await open(sshd.url(root))
  const printed = nextEvent(session, 'tool.output')
  const running = bash('sleep 600 & echo $! >job; echo started; wait')
  await printed
  sshd.state.isUnnoticed = true
  sshd.cut()
  expect(await running).toMatch(/Lost the connection/)
  expect(await bash('true')).toBe('[Exit code 0]')
  await ended(join(root, 'job'))
})

test('a search runs there if that machine has ripgrep', async () => {
  const bashrc = join(sshd.home, '.bashrc')
  const before = readFileSync(bashrc, 'utf8')
  onTestFinished(() => writeFileSync(bashrc, before))
  writeFileSync(bashrc, `PATH=${dirname(rgPath)}:$PATH`)
  const { use } = await open(sshd.url(tempFolder({ "it's": 'a b', other: 'ab' })))
  // Only ripgrep knows this flag.
  expect(await use('Grep', { pattern: '(?x) a [\\ ] b', output_mode: 'content' })).toBe(
    "it's:1:a b",
  )
})

test.each([
  ['an unknown host', { keys: { known: '' } }, /Host key verification failed.*run: ssh -p \d+ /s],
  ['a changed host key', { keys: { known: 'other' } }, /why its host key has changed/],
  ['a key that is refused', { keys: { identity: 'other' } }, /Permission denied.*no prompt/s],
  ['a key with a passphrase', { keys: { identity: 'locked' } }, /Permission denied.*ssh-add/s],
  ['no ssh', { ssh: '/no/such/ssh' }, /Install OpenSSH/],
])('%s keeps a session from opening, with no prompt', async (_, how, message) => {
  await expect(open(sshd.url(tempFolder()), how)).rejects.toThrow(message)
})

test('a wrong address or folder is explained', async () => {
  for (const host of ['-oLogLevel=quiet', 'a b', 'me:secret@box', 'box:0', 'box:path', ''])
    await expect(open(`ssh://${host}/tmp`)).rejects.toThrow(/^(?!.*secret).*Write the address as/)
  expect(sshd.state.logins).toBe(0)
  await expect(open(sshd.url(join(tempFolder(), 'none')))).rejects.toThrow(/none does not exist/)
})

test('the command works there once the package is installed, and resumes there', async () => {
  const root = tempFolder({ 'AGENTS.md': 'Remote rule.', 'a.txt': 'far away' })
  const command = 'sleep 600 & echo $! >job; echo started; wait'
  const server = await scriptedServer([
    ...[call('Read', { file_path: 'a.txt' }), 'Read it.'],
    ...[call('Bash', { command: 'echo made >b.txt' }), 'Made it.'],
    call('Bash', { command }),
  ])
  onTestFinished(() => server.close())
  const home = tempFolder()
  // A killed engine leaves its socket's folder.
  const TMPDIR = tempFolder()
  const env = cleanEnvironment({ TAPLOOP_HOME: home, TMPDIR, ANTHROPIC_API_KEY: 'dummy' })
  const start = (...args) => taploop(args, { env, cwd: tempFolder() })
  const model = ['--provider', 'anthropic', '--base-url', server.url, '--model', 'test']
  const run = (...args) => start('run', ...model, '--mode', 'bypass', '--session', 'far', ...args)
  const cwd = ['--cwd', `${sshd.url(root)}/`]

  expect((await run(...cwd, 'Go').ended).stderr).toContain('taploop install ssh-workspace')
  expect(await start('install', 'ssh-workspace', '--yes').ended).toMatchObject({ code: 0 })
  const options = { 'ssh-workspace': { args: sshd.args() } }
  writeFileSync(join(home, 'settings.json'), JSON.stringify({ loader: { options } }))
  expect(await run(...cwd, 'Go').ended).toMatchObject({ code: 0, stdout: 'Read it.\n' })
  expect(JSON.stringify(server.requests.at(-1).body)).toMatch(/Remote rule.*far away/)
  expect(await run('Go on').ended).toMatchObject({ code: 0 })
  expect(readFileSync(join(root, 'b.txt'), 'utf8')).toBe('made\n')

  const killed = start(
    ...model,
    '--mode',
    'bypass',
    '--continue',
    '--cwd',
    sshd.url(root),
    'And on',
  )
  await vi.waitFor(
    () => expect(existsSync(join(root, 'job')) && statSync(join(root, 'job')).size).toBeTruthy(),
    { timeout: 30_000 },
  )
  killed.child.kill('SIGKILL')
  await ended(join(root, 'job'))
})

test('output is plain, its middle is read unasked, and a virtualenv outlasts a resume', async () => {
  const folder = tempFolder({
    'src/a.txt': 'inner',
    '.venv/bin/activate': 'export VIRTUAL_ENV=$PWD/.venv',
  })
  const permissions = { allow: ['Bash(printf *)', 'Bash(source *)', 'Bash(printenv *)'] }
  const options = { home: tempFolder(), permissions }
  const first = await open(sshd.url(folder), { options })
  const command = String.raw`printf '\033[32m%s\033[0m\n' {1..20000}`
  await first.bash('source .venv/bin/activate && cd src')
  const [, old] = /are in (\S+), lines/.exec(await first.bash(command))
  await first.session.close()
  expect(existsSync(old)).toBe(false)

  const { use, bash } = await open(sshd.url(folder), { options, id: first.session.id })
  expect(await bash('printenv VIRTUAL_ENV')).toContain(`${folder}/.venv\n`)
  expect(await use('Read', { file_path: 'a.txt' })).toMatch(/^1\tinner/)
  const results = [await bash(command)]
  await use('Bash', { command, run_in_background: true })
  results.push(await use('TaskOutput', { task_id: 'task-1' }))
  for (const text of results) {
    const [, file_path] = /^1\n2\n.*are in (\S+), lines/s.exec(text)
    expect(await use('Read', { file_path, offset: 10_000, limit: 1 })).toMatch(/^10000\t10000\n/)
  }
})
