import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { getAttribute, setAttribute } from '@napi-rs/xattr'
import { rgPath } from '@vscode/ripgrep'
import { build } from 'esbuild'
import { call } from 'taploop/testing'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { serve, writeFolder } from '../../marketplace/support.ts'
import { pdf, png } from '../../support/documents.ts'
import { npm, packInto } from '../../support/packed.ts'
import { start } from '../../support/programs.ts'
import { providers, testServer } from '../../support/sample-task.ts'
import { startServer } from '../../support/server.ts'
import { tempPrefix } from '../../support/temp-prefix.ts'

vi.setConfig({ testTimeout: 300_000, hookTimeout: 300_000 })

const root = mkdtempSync(tempPrefix())
const app = mkdtempSync(join(root, 'app-'))
beforeAll(() => {
  writeFileSync(join(app, 'package.json'), '{ "private": true }')
  npm(app, 'install', '--prefer-offline', packInto(app))
  cpSync('test/live/package/bundled-program.mjs', join(app, 'program.mjs'))
  writeFileSync(
    join(app, 'client.mjs'),
    `import { connect } from 'taploop/client'
    connect(JSON.parse(process.argv[2])).then(client => client.close()).then(() => console.log(1))`,
  )
})
afterAll(() => rmSync(root, { recursive: true, force: true }))

const project = {
  'a.txt': 'one\n',
  'a.pdf': pdf(['On paper']),
  'n.ipynb': { cells: [], metadata: {}, nbformat: 4, nbformat_minor: 5 },
  '.claude/settings.json': '{ /* A comment. */ "permissions": { "deny": ["Read(secret)"] } }',
  '.claude/skills/greet/SKILL.md': '---\nname: greet\ndescription: Greets\n---\nSay hello.\n',
  '.claude/commands/go.md': '---\ndescription: Goes\n---\nWork on $ARGUMENTS.\n',
  'dice.ts': `import { toolPlugin } from 'taploop/plugins'
    const side: number = 4
    export default toolPlugin({ name: 'Dice', description: 'Rolls.', inputSchema: { type: 'object' }, run: () => 'rolled ' + side })`,
}
const mcpServer = resolve('node_modules/@modelcontextprotocol/server-everything/dist/index.js')

describe.each([
  ['cjs', false],
  ['esm', false],
  ['cjs', true],
  ['esm', true],
])('a program bundled as %s (minified: %s), with no node_modules', (format, minify) => {
  const outdir = mkdtempSync(join(root, 'out-'))
  const extension = format === 'cjs' ? '.cjs' : '.mjs'
  beforeAll(async () => {
    const { warnings } = await build({
      ...{ absWorkingDir: app, entryPoints: ['program.mjs', 'client.mjs'] },
      ...{ bundle: true, platform: 'node', format, minify },
      ...{ outdir, outExtension: { '.js': extension } },
    })
    expect(warnings).toEqual([])
  })

  async function run(name, given) {
    const args = [name + extension, JSON.stringify(given)]
    const { code, stdout, stderr } = await start(process.execPath, args, { cwd: outdir }).ended
    expect(code, stderr.slice(-2000)).toBe(0)
    return { printed: stdout.trim().split('\n').map(JSON.parse), stderr }
  }
  const modelsAt = ({ baseUrls }, provider = 'anthropic') => ({
    main: { provider, model: 'test-model', baseUrl: baseUrls[provider], apiKey: 'dummy-key' },
  })
  const has = words => expect.stringContaining(words)

  test.each(providers)('runs a turn with every kind of tool over %s', async provider => {
    const cwd = writeFolder(project)
    writeFileSync(join(cwd, 'wide.png'), png(9000, 9))
    await setAttribute(join(cwd, 'a.txt'), 'user.tag', 'kept')
    const site = await serve((_, response) => {
      response.writeHead(200, { 'content-type': 'text/html; charset=latin1' })
      response.end(Buffer.from('<h1>Caf\xe9</h1>', 'latin1'))
    })
    const steps = [
      ['Read', { file_path: 'a.txt' }, 'one'],
      ['Edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' }, 'a.txt'],
      ['Bash', { command: 'cat a.txt | tr a-z A-Z' }, 'TWO'],
      ['Grep', { pattern: '^two' }, 'a.txt'],
      ['Read', { file_path: 'secret' }, 'Read(secret)'],
      ['Read', { file_path: 'a.pdf' }, '2\tOn paper'],
      ['Read', { file_path: 'wide.png' }, 'to 2000x2 px'],
      ['Read', { file_path: 'n.ipynb' }, ''],
      [
        'NotebookEdit',
        { notebook_path: 'n.ipynb', edit_mode: 'insert', cell_type: 'code', new_source: 'x = 1' },
        '',
      ],
      ['Skill', { skill: 'greet' }, 'Say hello.'],
      ['mcp__all__echo', { message: 'hi' }, 'Echo: hi'],
      ['WebFetch', { url: site.url }, '# Café'],
      ['Dice', {}, 'rolled 4'],
      ['Recall', { query: 'paper' }, 'On paper'],
    ]
    const model = await testServer([...steps.map(([name, input]) => call(name, input)), 'Done.'])
    const options = {
      home: writeFolder(),
      models: modelsAt(model, provider),
      workspace: { ripgrep: rgPath },
      permissions: {
        mode: 'accept-edits',
        allow: ['Bash', 'Skill', 'Dice', 'WebFetch', 'mcp__all'],
      },
      mcp: { servers: { all: { command: process.execPath, args: [mcpServer] } } },
      'web-fetch': { allowAddresses: ['127.0.0.1'] },
      loader: { plugins: [join(cwd, 'dice.ts')] },
      cron: {},
    }
    const { printed, stderr } = await run('program', { options, cwd, inputs: ['/go a.txt'] })
    expect(printed).toEqual([
      ...steps.map(([name, , words]) => ({ [name]: has(words) })),
      { text: 'Done.' },
      { schema: has('must be string'), format: has('email'), pattern: false },
    ])
    expect(model.requests[0].raw.toString()).toContain('Work on a.txt.')
    expect(readFileSync(join(cwd, 'n.ipynb'), 'utf8')).toContain('x = 1')
    expect(String(await getAttribute(join(cwd, 'a.txt'), 'user.tag'))).toBe('kept')
    expect(stderr).toMatch(/^[^\n]*TAPLOOP_NO_XATTR[^\n]*\n[^\n]*--trace-warnings[^\n]*\n$/)
  })

  test('serves its own client, and names the option for ripgrep', async () => {
    const model = await testServer([call('Glob', { pattern: '*' }), 'Done.'])
    const given = { cwd: writeFolder(project), state: writeFolder(), inputs: ['Look'] }
    expect(await run('program', { ...given, options: { models: modelsAt(model) } })).toEqual({
      printed: [{ Glob: has('the "ripgrep" option') }, { text: 'Done.' }],
      stderr: '',
    })
  })

  test('connects with the client alone', async () => {
    const { url, alice } = await startServer()
    expect(await run('client', { url, key: alice.key })).toEqual({ printed: [1], stderr: '' })
  })
})
