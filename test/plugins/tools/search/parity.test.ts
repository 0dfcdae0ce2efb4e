// A search of a workspace that has only files gives what ripgrep gives.
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { rgPath } from '@vscode/ripgrep'
import fc from 'fast-check'
import { workspacePlugin } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { fileTypes } from '../../../../plugins/tools/search/file-types.ts'
import { memoryBackend, memoryWorkspace, plainWorkspace } from '../../../support/backends.ts'
import { deferred, tempFolder } from '../../../support/fixtures.ts'
import { project, testGate } from '../harness.ts'

async function expectSame(contents, calls, folder = '.') {
  const cwd = join(tempFolder(contents), folder)
  const filesOnly = { ...plainWorkspace({ commands: false }), replaces: 'workspace' }
  const texts = async plugins => {
    const results = await (await project({}, { cwd, plugins })).runAll(...calls)
    return results.map(({ text }, index) => [JSON.stringify(calls[index].calls[0].input), text])
  }
  expect(await texts([filesOnly])).toEqual(await texts([]))
}

test('the types of file are those of ripgrep', () => {
  const listed = execFileSync(rgPath, ['--no-config', '--type-list'], { encoding: 'utf8' })
  expect([...fileTypes()].map(([type, globs]) => `${type}: ${globs.join(', ')}\n`).join('')).toBe(
    listed,
  )
})

test('ignore files leave out the same files', async () => {
  const folders = ['', 'p/', 'p/a/', 'p/a/b/', 'p/b/']
  const files = folders.flatMap(folder =>
    ['x.js', 'y.log', '.z', 'a-b', 'É'].map(name => folder + name),
  )
  const rule = fc
    .tuple(
      fc.constantFrom('', '', '!'),
      fc.constantFrom('', '', '/', '**/', 'a/', 'a/**/', '*/'),
      fc.constantFrom('a', 'b', '*', '*.js', 'y.*', '*.{js,log}', '[xy].*', '?z', '**', '\\É', '#'),
      fc.constantFrom('', '', '/', '/**', '  ', '\r'),
    )
    .map(parts => parts.join(''))
  const names = [
    '.gitignore',
    '.gitignore',
    '.ignore',
    '.rgignore',
    '.git/info/exclude',
    '.git/HEAD',
  ]
  const path = fc
    .tuple(fc.constantFrom(...folders), fc.constantFrom(...names))
    .map(parts => parts.join(''))
  const text = fc.array(rule, { minLength: 1, maxLength: 3 }).map(rules => rules.join('\n'))
  const calls = ['.', 'a', 'a/b'].map(path => call('Glob', { pattern: '*', path }))
  await fc.assert(
    fc.asyncProperty(fc.dictionary(path, text, { minKeys: 2, maxKeys: 5 }), ignores =>
      expectSame({ ...Object.fromEntries(files.map(file => [file, ''])), ...ignores }, calls, 'p'),
    ),
    { seed: 19, numRuns: 40, endOnFailure: true },
  )
})

test('regexes find the same lines', async () => {
  const contents = {
    'a.ts': 'const één = 12\r\n\r\nfunction f(a) {\r\n\treturn a$\r\n}\r\n',
    'b.md': '\uFEFFÉén ٣ x\u00a0y\n\nfoo bar foo\nlast',
    'c.txt': Buffer.from('\uFEFFfoo wide\n', 'utf16le'),
    empty: '',
    latin: Buffer.from('foo caf\xe9\n', 'latin1'),
    long: [499, 500, 501]
      .map(length => 'foo'.padEnd(length, 'x'))
      .concat('foo'.padEnd(300, 'é'), `${'é;'.repeat(900)} foo bar {${'-'.repeat(900)}} foo\r`, '')
      .join('\n'),
  }
  const patterns =
    String.raw`foo ^$ \w+\s=\s\d+ \d\sx\sy [\w]{3}\s[=\d] a\$$ \bfoo\b \b(één|caf)\b \u00e9 \u{e9}n
    (?i)ÉÉN \p{Lu} [[:upper:]] ^\S+$ [^\x00-\x7f]n (?P<x>bar)|last$ \{$ \<bar\> x* \b{start}bar\b{end} 12\r
    fooq? lasq*t ^fooq{0} fooq|last baz?r fo+ last\b`.split(/\s+/)
  const across = String.raw`\{.*?\} foo \{\s+return bar.*last ^$ 12$`.split(' ')
  const inputs = [
    ...patterns.map(pattern => ({ pattern })),
    ...across.map(pattern => ({ pattern, multiline: true })),
    { pattern: 'one|foo|return', '-C': 1 },
    { pattern: 'foo', type: 'md', '-B': 5 },
  ]
  const modes = ['content', 'count']
  await expectSame(
    contents,
    inputs.flatMap(input => modes.map(output_mode => call('Grep', { ...input, output_mode }))),
  )
})

test('a file that the gate hides is never fetched', async () => {
  const { files, plugin } = memoryWorkspace({ a: 'hit', private: 'hit' })
  const fetched = []
  const get = files.get.bind(files)
  const gate = testGate({ hides: path => path.endsWith('private') })
  const { run } = await project({}, { gate, plugins: [plugin] })
  files.get = path => {
    fetched.push(path)
    return get(path)
  }
  expect((await run('Grep', { pattern: 'hit' })).text).toBe('a')
  expect(new Set(fetched)).toEqual(new Set(['/project/a']))
})

test('large files are searched, and fetched one at a time', async () => {
  const large = Buffer.from(`${'a'.repeat(2_000_000)}\nhit`)
  const files = new Map(['a', 'b', 'c'].map(name => [`/project/${name}`, large]))
  let [open, most] = [0, 0]
  async function read(path) {
    most = Math.max(most, ++open)
    await new Promise(setImmediate)
    open--
    return files.get(path)
  }
  const backend = { ...memoryBackend(files), read }
  const plugin = workspacePlugin({ name: 'memory', replaces: 'workspace', open: () => backend })
  const { run } = await project({}, { plugins: [plugin] })
  expect((await run('Grep', { pattern: 'hit' })).text).toBe('a\nb\nc')
  expect(most).toBe(1)
})

test('an interrupt ends a long search', async () => {
  const { plugin } = memoryWorkspace({ a: `${'ab'.repeat(200)}\n`.repeat(50_000) })
  const begun = deferred()
  const gate = testGate({ hides: () => void setImmediate(begun.resolve) })
  const { runAll, session } = await project({}, { gate, plugins: [plugin] })
  const results = runAll(call('Grep', { pattern: '(a|b)*a(a|b){200}[^ab]' }))
  await begun.promise
  await session.interrupt()
  expect((await results)[0].status).toBe('cancelled')
})
