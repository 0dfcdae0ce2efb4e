import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, closeSync, existsSync, openSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { processTable, tableFromPs } from '../../../plugins/workspace/lib/process-table.ts'
import { isAlive } from '../../support/alive.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { host, openWorkspace, textFrom } from './open.ts'

const linux = process.platform === 'linux'
const patiently = { timeout: 30_000 }

const bash = (workspace, script, more = {}) =>
  workspace.spawn({ program: 'bash', args: ['-c', script], cwd: workspace.root, ...more })
const output = async (...args) => (await textFrom((await bash(...args)).stdout)).trimEnd()
const firstLine = async ({ stdout }) =>
  String((await stdout[Symbol.asyncIterator]().next()).value).trim()

describe('a program', () => {
  test('gets its input, and its output can be read after it has gone', async () => {
    const HOME = tempFolder({ '.bashrc': 'echo start-up file' })
    const workspace = await openWorkspace({}, { env: { HOME } })
    const started = await bash(workspace, 'cat; echo err >&2; exit 3', { input: Buffer.from('in') })
    expect(await started.exited).toEqual({ code: 3, signal: null })
    await started.stop()
    expect([await textFrom(started.stdout), await textFrom(started.stderr)]).toEqual([
      'in',
      'err\n',
    ])
  })

  test('has no descriptor that the engine inherited', () => {
    const folder = tempFolder({ file: 'inherited' })
    const file = openSync(join(folder, 'file'))
    onTestFinished(() => closeSync(file))
    const stdio = ['ignore', 'pipe', 'pipe', ...Array(37).fill('ignore'), file]
    const args = [host, folder, 'close', 'cat <&40 || echo closed']
    expect(String(execFileSync(process.execPath, args, { stdio }))).toBe('closed\n')
  })

  test('may be ripgrep, with arguments that no shell reads', async () => {
    const { spawn, root } = await openWorkspace({ a: 'x $(y) *\n' })
    const { stdout } = await spawn({ program: 'ripgrep', args: ['-F', '$(y) *'], cwd: root })
    expect(await textFrom(stdout)).toBe('a:x $(y) *\n')
  })

  test('is refused in a missing folder, without bash, and after the close', async () => {
    const workspace = await openWorkspace()
    const cwd = join(workspace.root, 'gone')
    await expect(bash(workspace, ':', { cwd })).rejects.toMatchObject({ code: 'not_a_folder' })
    await expect(bash(workspace, 'a\0')).rejects.toMatchObject({ code: 'spawn_failed' })
    const without = await openWorkspace({}, { bash: cwd })
    await expect(bash(without, ':')).rejects.toMatchObject({ code: 'program_not_found' })
    await workspace.session.close()
    await expect(bash(workspace, ':')).rejects.toMatchObject({ code: 'session_closed' })
  })

  test("is never the project's own file named bash", async () => {
    const root = tempFolder({ bash: 'echo false', 'bin/bash': 'echo false' })
    for (const name of ['bash', 'bin/bash']) chmodSync(join(root, name), 0o755)
    const PATH = `.::bin:${relative('.', root)}:${root}/bin:/usr/bin`
    const workspace = await openWorkspace({}, { env: { PATH } }, root)
    expect(await output(workspace, 'echo $PATH')).toBe(`${root}/bin:/usr/bin`)
    await expect(openWorkspace({}, { bash: './bash' })).rejects.toThrow(/absolute path/)
  })
})

describe('a program that leaves nothing running', () => {
  const brief = { leavesNothing: true }
  const all = ({ stdout, stderr, exited }) =>
    Promise.all([textFrom(stdout), textFrom(stderr), exited.then(({ code }) => code)])

  test('gives what any other would, whatever ran before it', async () => {
    const workspace = await openWorkspace({ "it's\n/a": 'x' })
    const script = 'cat; printf "%s|" "$@" "$PWD" "$A" "$OLDPWD"; ls /dev/fd; seq 40000 >&2; exit 3'
    const launches = [
      { program: 'bash', args: ['-c', script, 'name', '', ' a\nb\\', '$(é)'], cwd: "it's\n" },
      { program: 'bash', args: ['-c', script], cwd: '.', env: { ...workspace.env, A: 'a' } },
      { program: 'bash', args: ['-c', 'seq 200000; kill -9 $$'], cwd: '.' },
      { program: 'ripgrep', args: ['x'], cwd: '.' },
    ]
    for (const launch of [...launches, ...launches]) {
      const [usual, started] = [workspace.spawn(launch), workspace.spawn({ ...launch, ...brief })]
      expect(await started.then(all)).toEqual(await usual.then(all))
    }
  })

  test("has none of bash's warnings among its errors, where they would fail a search", async () => {
    const workspace = await openWorkspace({}, { env: { LC_ALL: 'xx_YY.UTF-8' } })
    const launch = { program: 'ripgrep', args: ['--no-messages', 'x', 'gone'], cwd: '.', ...brief }
    expect(await workspace.spawn(launch).then(all)).toEqual(['', '', 2])
  })

  test('is refused like any other', async () => {
    const workspace = await openWorkspace()
    await output(workspace, ':', brief)
    const gone = { ...brief, cwd: 'gone' }
    await expect(bash(workspace, ':', gone)).rejects.toMatchObject({ code: 'not_a_folder' })
    await expect(bash(workspace, 'a\0', brief)).rejects.toMatchObject({ code: 'spawn_failed' })
    await workspace.session.close()
    await expect(bash(workspace, ':', brief)).rejects.toMatchObject({ code: 'session_closed' })
  })

  test('is stopped alone, also with its output unread, and leaves an idle session no process', async () => {
    const workspace = await openWorkspace()
    const ended = await bash(workspace, ':', brief)
    await all(ended)
    const [flood, other] = [
      await bash(workspace, 'echo $$; exec yes', brief),
      await bash(workspace, 'echo $$; exec sleep 99', brief),
    ]
    const pids = [Number.parseInt(await firstLine(flood), 10), await firstLine(other)]
    await ended.stop()
    expect(pids.map(isAlive)).toEqual([true, true])
    await flood.stop()
    expect((await flood.exited).code).not.toBe(0)
    expect(pids.map(isAlive)).toEqual([false, true])
    const parent = await output(workspace, 'echo $PPID', brief)
    await vi.waitUntil(() => !isAlive(parent), patiently)
  })
})

describe('the environment', () => {
  test("is minimal, and not this process's", async () => {
    const workspace = await openWorkspace()
    expect(Object.keys(workspace.env)).toEqual(['PATH', 'LANG'])
    expect(workspace.env.PATH.split(':')).toContain(dirname(process.execPath))
    expect(await output(workspace, 'x=é; echo ${HOME-none} ${#x}')).toBe('none 1')
  })

  test('never holds a provider key, however it was passed', async () => {
    const keys = `ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS OPENAI_API_KEY
      openai_api_key VITE_OPENAI_API_KEY AZURE_OPENAI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY HF_TOKEN
      DEEPSEEK_API_KEY OPENROUTER_API_KEY AWS_BEARER_TOKEN_BEDROCK CLAUDE_CODE_OAUTH_TOKEN`
    const kept = { OLLAMA_HOST: 'kept', HF_HOME: 'kept', LLM_MAX_TOKENS: 'kept' }
    const env = { ...Object.fromEntries(keys.split(/\s+/).map(name => [name, 'dummy'])), ...kept }
    const workspace = await openWorkspace({}, { env })
    expect(workspace.env).toMatchObject(kept)
    expect(JSON.stringify(workspace.env)).not.toContain('dummy')
    expect(await output(workspace, 'env')).not.toContain('dummy')
    const passed = await output(workspace, 'export', { env })
    expect(passed).toContain('kept')
    expect(passed).not.toContain('dummy')
  })
})

describe('stopping', () => {
  test('lets a program clean up first', async () => {
    const workspace = await openWorkspace()
    const started = await bash(workspace, 'trap ": >clean; exit" TERM; sleep 99 & echo $!; wait')
    await firstLine(started)
    await started.stop()
    expect(existsSync(join(workspace.root, 'clean'))).toBe(true)
  })

  const sleeper = `sh -c 'trap "" TERM; echo $$; exec sleep 99'`
  test.for([
    ['a child that ignores TERM', `${sleeper} & wait`],
    ['an orphan with no environment', `env -i ${sleeper} &`],
    ['a job in its own group', `set -m; env -i ${sleeper} & wait`],
    ['a child whose supervisor was killed', `kill -9 $PPID; ${sleeper}`],
    ['an orphan in its own group', `set -m; env -i ${sleeper} &`, 'Linux'],
    ['a child in its own session', `env -i setsid ${sleeper} & wait`, 'Linux'],
    ['a daemon', `(setsid ${sleeper} >&3 &) 3>&1`, 'Linux'],
  ])('ends %s, and no neighbour', async ([_name, script, only], { skip }) => {
    skip(only === 'Linux' && !linux, 'Only Linux can trace these.')
    const workspace = await openWorkspace()
    const neighbour = await firstLine(await bash(workspace, 'sleep 99 & echo $!'))
    const started = await bash(workspace, script)
    const pid = await firstLine(started)
    await started.stop()
    await started.exited
    expect([isAlive(pid), isAlive(neighbour)]).toEqual([false, true])
  })

  test('sends no signal once a program and its group are gone', async () => {
    const workspace = await openWorkspace()
    const started = await bash(workspace, 'echo $PPID')
    const supervisor = await textFrom(started.stdout)
    await vi.waitUntil(() => !isAlive(supervisor), patiently)
    const kill = vi.spyOn(process, 'kill')
    onTestFinished(() => kill.mockRestore())
    await started.stop()
    await workspace.session.close()
    expect(kill).not.toHaveBeenCalled()
  })

  test('catches a program that has only just started when the session closes', async () => {
    const workspace = await openWorkspace()
    const started = await bash(workspace, 'sleep 99')
    await workspace.session.close()
    expect((await started.exited).code).not.toBe(0)
    expect(await textFrom(started.stdout)).toBe('')
  })

  test('leaves nothing that keeps Node alive, even with output unread', () => {
    const script = 'sleep 99 & echo $!; yes >&2 &'
    const pid = execFileSync(process.execPath, [host, tempFolder(), 'close', script], patiently)
    expect(isAlive(String(pid))).toBe(false)
  })

  test('happens even if the engine is killed', async () => {
    const daemon = linux ? 'setsid' : ''
    const script = `trap "" TERM; sleep 99 & a=$!; ${daemon} sleep 99 & echo $$ $a $!; wait`
    const engine = spawn(process.execPath, [host, tempFolder(), 'stay', script])
    onTestFinished(() => void engine.kill())
    const pids = String(await once(engine.stdout, 'data')).split(' ')
    expect(pids.map(isAlive)).toEqual([true, true, true])
    engine.kill('SIGKILL')
    await vi.waitUntil(() => !pids.some(isAlive), patiently)
  })

  test('finds older processes if the ids have started again, or another reader needs them', async () => {
    const [aboveAnyId, child] = [2 ** 23, spawn('sleep', ['99'])]
    onTestFinished(() => void child.kill())
    const idsIn = async table => (await table).map(({ pid }) => pid)
    expect(await idsIn(processTable(child.pid))).toContain(child.pid)
    expect(await idsIn(processTable(aboveAnyId))).toContain(process.pid)
    const [, whole] = [processTable(child.pid), processTable()]
    expect(await idsIn(whole)).toContain(process.pid)
  })

  test('takes no thread for a process', async () => {
    const workspace = await openWorkspace()
    const started = await bash(
      workspace,
      `exec node -e 'console.log(1); setTimeout(() => {}, 99_000)'`,
    )
    await firstLine(started)
    expect(await started.count()).toBe(1)
  })

  test('can find processes through ps, where there is no /proc', async () => {
    const row = (await tableFromPs()).find(({ pid }) => pid === process.pid)
    expect(row.parent).toBe(process.ppid)
    expect(row.started).toBeGreaterThan(0)
  })
})
