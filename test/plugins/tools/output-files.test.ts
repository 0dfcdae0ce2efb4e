import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { textOf } from 'taploop'
import { ownerTag } from 'taploop/kit/workspace'
import { Shell, toolPlugin, workspacePlugin } from 'taploop/plugins'
import { describe, expect, test, vi } from 'vitest'
import redactSecrets from '../../../marketplace/first-party/redact-secrets/index.ts'
import { memoryBackend, plainWorkspace } from '../../support/backends.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { preset } from '../permissions/gated.ts'

const numbers = count => Array.from({ length: count }, (_, at) => `${at + 1}\n`).join('')
const fileIn = text => /are in (\S+), lines/.exec(text)?.[1]
const longTool = text =>
  toolPlugin({
    ...{ name: 'Long', description: 'Long', inputSchema: { type: 'object' }, readOnly: true },
    operations: () => [],
    run: () => text,
  })

/** The default plugins, with commands that print allowed. */
async function open({ permissions, ...options } = {}, session = {}) {
  const allow = ['Bash(seq *)', 'Bash(sh *)']
  const driven = await preset({ permissions: { allow, ...permissions }, ...options }, session)
  const bash = async (command, more) => (await driven.attempt('Bash', { command, ...more })).text
  return { ...driven, bash }
}

describe.each([
  ['on this machine', {}, []],
  ['on a backend', { workspace: false }, [plainWorkspace()]],
])('%s', (_where, options, plugins) => {
  test('the result names the lines that it lacks, and reading them never asks', async () => {
    const { bash, attempt, session } = await open(options, { plugins })
    const text = await bash('seq 400000')
    const [start, from, to, end] = text.split(/\n\[… .* lines (\d+)-(\d+) …\]\n/)
    const path = fileIn(text)
    expect(readFileSync(path, 'utf8')).toBe(numbers(400_000))
    expect([from, to].map(Number)).toEqual([
      start.split('\n').length,
      Number(end.split('\n')[1]) - 1,
    ])
    for (const mode of ['default', 'plan']) {
      await session.call('mode.set', { mode })
      const results = [
        await attempt('Read', { file_path: path, offset: 200_000, limit: 1 }),
        await attempt('Grep', { path, pattern: '^200000$', output_mode: 'content' }),
        await attempt('Bash', { command: `grep -x 200000 ${path} | tail -n 1` }),
      ]
      for (const result of results)
        expect(result).toMatchObject({ verdict: 'allow', text: expect.stringContaining('200000') })
    }
  })

  test('the files are private, and end with the session', async () => {
    const [mine, other] = [await open(options, { plugins }), await open(options, { plugins })]
    const path = fileIn(await mine.bash('seq 20000'))
    expect(statSync(dirname(path)).mode & 0o777).toBe(0o700)
    expect(statSync(path).mode & 0o777).toBe(0o600)
    expect((await other.attempt('Read', { file_path: path })).verdict).toBe('ask')
    expect((await mine.attempt('Do', { kind: 'edit', path })).verdict).toBe('ask')
    await mine.session.close()
    expect(existsSync(dirname(path))).toBe(false)
  })
})

test('the same output gives the same result', async () => {
  const { bash } = await open()
  expect(await bash('seq 20000')).toBe(await bash('seq 20000'))
})

test('of a flood the file has the start and the end, and the result says how much', async () => {
  const { bash } = await open()
  const text = await bash('seq 3000000')
  const [, omitted, kept] = /(\d+) characters left out\. (\d+) of them are in/.exec(text)
  expect(Number(omitted)).toBe(numbers(3_000_000).length - 30_000)
  const [start, , end] = readFileSync(fileIn(text), 'utf8').split(/\n\[… (\d+) .* …\]\n/)
  expect([start.length + end.length, end.slice(-8)]).toEqual([Number(kept) + 30_000, '3000000\n'])
  expect(start.length).toBeGreaterThan(3_900_000)
  expect(numbers(700_000).startsWith(start)).toBe(true)
})

test('past the limit the oldest file says that it was removed', async () => {
  const { bash } = await open({ 'output-files': { maxSessionBytes: 250_000 } })
  const paths = []
  for (const count of [20_000, 20_001, 20_002]) paths.push(fileIn(await bash(`seq ${count}`)))
  expect(paths.map(path => readFileSync(path, 'utf8'))).toEqual([
    expect.stringContaining('was removed'),
    numbers(20_001),
    numbers(20_002),
  ])
  expect(await bash('seq 100000')).toMatch(/\[… \d+ characters left out …\]/)
})

test("a task's long output is kept, and so is any tool's", async () => {
  const { bash, attempt } = await open({}, { plugins: [longTool(numbers(50_000))] })
  await bash('seq 100000', { run_in_background: true })
  const { text } = await attempt('TaskOutput', { task_id: 'task-1' })
  expect(readFileSync(fileIn(text), 'utf8')).toBe(numbers(100_000))
  expect(readFileSync(fileIn((await attempt('Long')).text), 'utf8')).toBe(numbers(50_000))
})

test('a file has no secret, though a colour changes within it', async () => {
  const variables = {
    name: 'variables',
    needs: [Shell],
    apply: ({ use }) => void use(Shell).addEnv({ MY_TOKEN: 'dummy-token-4711' }),
  }
  const plugins = [variables, redactSecrets({ values: ['dummy-value-0815'] })]
  const { bash } = await open({}, { plugins })
  const print = String.raw`printf "dummy-\033[1m%s\n" token-4711 value-0815`
  const text = await bash(`sh -c 'seq 9000; ${print}; seq 9000'`)
  expect(readFileSync(fileIn(text), 'utf8')).toMatch(/9000\n\[REDACTED.*\]\n\[REDACTED.*\]\n1\n/)
})

test('after a resume the model is told once that the files are gone', async () => {
  const home = tempFolder()
  const first = await open({ home })
  const path = fileIn(await first.bash('seq 20000'))
  await first.engine.close()
  const { bash, session } = await open({ home }, { cwd: first.cwd, id: first.session.id })
  const again = fileIn(await bash('seq 20000'))
  await bash('pwd')
  const notes = session.messages.filter(({ source }) => source === 'output-files').map(textOf)
  expect(notes).toEqual([expect.stringContaining(`${dirname(path)} is gone`)])
  expect([existsSync(path), existsSync(again)]).toEqual([false, true])
})

test('a folder that was cleaned away is made anew', async () => {
  const { bash, attempt } = await open()
  rmSync(dirname(fileIn(await bash('seq 20000'))), { recursive: true })
  const file_path = fileIn(await bash('seq 20000'))
  expect(await attempt('Read', { file_path })).toMatchObject({ verdict: 'allow', status: 'ok' })
})

test("what a dead engine left is removed, and a live one's stays", async () => {
  const { bash } = await open()
  const temp = tempFolder({
    'taploop-output-dead/.owner-v1': ownerTag().replace(/_\d+_/, '_4194305_'),
    'taploop-output-live/.owner-v1': ownerTag(),
  })
  vi.stubEnv('TMPDIR', temp)
  const path = fileIn(await bash('seq 20000').finally(() => vi.unstubAllEnvs()))
  const left = readdirSync(temp).map(name => join(temp, name))
  expect(left.sort()).toEqual([dirname(path), join(temp, 'taploop-output-live')].sort())
})

test('without a shell it is read and searched unasked, and never reaches the backend', async () => {
  const files = new Map()
  const realPath = path => {
    if (!path.startsWith('/project')) throw new Error('outside the project')
    return path
  }
  const backend = () => ({ ...memoryBackend(files), realPath })
  const memory = workspacePlugin({ name: 'memory', replaces: 'workspace', open: backend })
  const plugins = [memory, longTool(numbers(50_000))]
  const { attempt, ofType } = await open({}, { cwd: '/project', plugins })
  const path = fileIn((await attempt('Long')).text)
  const lines = { file_path: path, offset: 25_000, limit: 1 }
  expect((await attempt('Read', lines)).text).toContain('25000\t25000')
  for (const where of [path, dirname(path)]) {
    const search = { pattern: '^25000$', path: where, output_mode: 'content' }
    expect((await attempt('Grep', search)).text).toBe(`${path}:25000:25000`)
  }
  expect([files.size, ofType('approval.requested')]).toEqual([0, []])
})

test('where no file can be made, the result names none', async () => {
  const { bash, ofType } = await open()
  vi.stubEnv('TMPDIR', join(tempFolder(), 'missing'))
  const text = await bash('seq 20000').finally(() => vi.unstubAllEnvs())
  expect(text).toMatch(/\[… \d+ characters left out …\]/)
  expect(ofType('diagnostic').map(({ code }) => code)).toContain('spill_failed')
})
