import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { describeSource, parseSource } from '../../../marketplace/fetch/source.ts'

const cwd = resolve('/project')
const file = path => pathToFileURL(resolve(cwd, path)).href

test.each([
  ['.', { type: 'folder', path: cwd }],
  ['../a#b', { type: 'folder', path: resolve('/a#b') }],
  [cwd, { type: 'folder', path: cwd }],
  [file('a b'), { type: 'folder', path: resolve(cwd, 'a b') }],
  ['a-1.0.0.tgz', { type: 'archive', url: file('a-1.0.0.tgz') }],
  ['./out/a.ZIP', { type: 'archive', url: file('out/a.ZIP') }],
  ['https://x.test/a.tar.gz?v=1', { type: 'archive', url: 'https://x.test/a.tar.gz?v=1' }],
  ['npm:a', { type: 'npm', package: 'a' }],
  ['npm:@s/a@>=1 <3', { type: 'npm', package: '@s/a', version: '>=1 <3' }],
  ['git+https://x.test/a#v1', { type: 'git', url: 'https://x.test/a', ref: 'v1' }],
  ['https://x.test/a.git', { type: 'git', url: 'https://x.test/a.git' }],
  ['https://github.com/o/r', { type: 'git', url: 'https://github.com/o/r' }],
  ['git@x.test:o/r.git#a/b', { type: 'git', url: 'git@x.test:o/r.git', ref: 'a/b' }],
  ['git+ssh://git@x.test:o/r', { type: 'git', url: 'git@x.test:o/r' }],
  ['git+ssh://git@x.test:22/r', { type: 'git', url: 'ssh://git@x.test:22/r' }],
  ['github:o/r#v1', { type: 'git', url: 'https://github.com/o/r.git', ref: 'v1' }],
  ['./a.git#v1', { type: 'git', url: file('a.git'), ref: 'v1' }],
])('%s is a source', (text, source) => expect(parseSource(text, cwd)).toStrictEqual(source))

test.each(['a', 'a@1.0.0', '@s/a@^1', 'shop:a', 'shop:@s/a@1', 'github:a', 'io.github.o/server'])(
  '%s is a name',
  text => expect(parseSource(text, cwd)).toBeUndefined(),
)

test.each([
  'npm:',
  'npm:a@github:o/r',
  'github:o/r/x',
  'ftp://x.test/a.tgz',
  'https://x.test/a',
  'https://',
])('%s is refused', text => expect(() => parseSource(text, cwd)).toThrow('is not a source'))

test.each([
  'https://me:hunter2@x.test/a.tgz',
  'git+https://hunter2@x.test/a',
  'ssh://me:hunter2@x.test/a',
  'https://x.test/a.zip?private_token=hunter2',
  'https://me:hunter2/#x@x.test/a.git',
])('a credential is refused, and not repeated: %s', text => {
  expect(() => parseSource(text, cwd)).toThrow(/^(?!.*hunter2).*(lock file|valid)/)
})

test('a description is one line, with no credential', () => {
  const source = {
    type: 'git',
    url: 'https://me:pw@x.test/a',
    ref: 'v1',
    sha: 'f'.repeat(40),
    path: 'a\nb',
  }
  expect(describeSource(source)).toBe('https://x.test/a#v1 at ffffffffffff, in a b')
  expect(describeSource({ type: 'npm', package: '@s/a', version: '1' })).toBe('npm:@s/a@1')
})
