import { appendFileSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { visibleWidth } from '@earendil-works/pi-tui'
import fc from 'fast-check'
import { defaultPlugins } from 'taploop/plugins'
import { scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { approvalRows } from '../../../clients/cli/terminal/approval.ts'
import { completion } from '../../../clients/cli/terminal/completion.ts'
import { History } from '../../../clients/cli/terminal/history.ts'
import { itemRows } from '../../../clients/cli/terminal/items.ts'
import { MarkdownStream, markdownRows } from '../../../clients/cli/terminal/markdown.ts'
import { describeApproval } from '../../../clients/common/wording/index.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'

const seeded = { seed: 1, numRuns: 100 }
const textOf = pieces =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 40 }).map(all => all.join(''))
const width = fc.integer({ min: 20, max: 100 })
const hostile = [
  '\x1b[31m',
  '\x1b]8;;http://a\x07',
  '\x9b2J',
  '\u202e',
  '\u200f',
  '\r',
  '\b',
  '&#27;[1m',
]
const markdown = [
  'word ',
  '宽字',
  '\n',
  '\n\n',
  '- ',
  '1. ',
  '```',
  '**',
  '> ',
  '  ',
  '[a](http://b)',
  '# ',
]

test('no item lets a control character through, or is wider than the window', () => {
  fc.assert(
    fc.property(textOf([...hostile, ...markdown]), width, (text, columns) => {
      const tool = {
        type: 'tool',
        name: text,
        summary: text,
        agent: text,
        output: text,
        status: 'error',
      }
      const others = ['user', 'text', 'thinking', 'answer', 'notice'].map(type => ({
        type,
        text,
        level: 'info',
      }))
      for (const item of [tool, { ...tool, exitCode: 1 }, { ...tool, diff: text }, ...others]) {
        for (const row of itemRows(item, columns)) {
          expect(row).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u)
          expect(visibleWidth(row)).toBeLessThanOrEqual(columns)
        }
      }
    }),
    seeded,
  )
})

test('Markdown looks the same however it is cut into deltas', () => {
  fc.assert(
    fc.property(fc.array(textOf(markdown), { maxLength: 5 }), width, (deltas, columns) => {
      const stream = new MarkdownStream()
      const rows = deltas.flatMap(delta => stream.write(delta, columns))
      expect([...rows, ...stream.preview(columns)]).toEqual(markdownRows(deltas.join(''), columns))
    }),
    seeded,
  )
  expect(markdownRows('See [here](http://b)\n```js\nif (a)\n\n  b\n```\n1. x\n\n1. y', 40)).toEqual(
    ['See here (http://b)', '', '  if (a)', '  ', '    b', '', '1. x', '2. y'],
  )
  expect(markdownRows(`${'>'.repeat(7000)} deep`, 40).join('')).toContain('deep')
})

test('a command can be read back from its approval, to the last character', () => {
  const pieces = [
    ...hostile,
    'rm',
    '   ',
    '\n',
    '宽',
    '👩‍💻',
    '\u200b',
    '\u00a0',
    '\r\n',
    '\u{e0041}',
    '  │ ',
    '\t',
    '⇥',
  ]
  fc.assert(
    fc.property(textOf(pieces), width, (command, columns) => {
      const request = { call: { name: 'Bash', input: { command } }, asks: [{}] }
      const rows = approvalRows(
        describeApproval({ ...request, decisions: [] }, '/p'),
        columns,
      ).slice(1)
      for (const row of rows) {
        expect(row).not.toMatch(/[\p{Cc}\p{Cf}\u00a0]/u)
        expect(visibleWidth(row)).toBeLessThanOrEqual(columns)
      }
      const joined = rows.map(row => (row[2] === '│' ? '\n' : '') + row.slice(4)).join('')
      expect(joined).not.toMatch(/ $/m)
      const read = joined
        .replaceAll('⇥', '\t')
        .replace(/\\u\{(\w+)\}/g, (_, code) => String.fromCodePoint(Number.parseInt(code, 16)))
      expect(read).toBe(`\n${command}`)
    }),
    seeded,
  )
})

test('an edit whose diff was cut short shows what would be written', () => {
  const diff = '@@ -0,0 +1,3 @@\n+start\n[… 9 characters left out …]\n+end\n'
  const operation = { kind: 'edit', path: '/p/a', realPath: '/etc/a', diff }
  const call = { name: 'Write', input: { content: 'start\nmiddle\nend' } }
  const rows = approvalRows(
    describeApproval({ call, asks: [{ operation }], decisions: [] }, '/p'),
    80,
  )
  expect(rows).toContain('  │ middle')
  expect(rows).toContain('  Edit a, which leads to /etc/a')
})

test('completion offers files that are not ignored, and quotes a name with a space', async () => {
  const cwd = tempFolder({ '.ignore': 'out', 'out/notes.md': '', 'docs/my notes.md': '' })
  const provider = completion(
    await testSession([...defaultPlugins(), scriptedModel()], { cwd }),
    async () => [],
  )
  const { items, prefix } = await provider.getSuggestions(['see @note'], 0, 9)
  expect(items.map(({ value }) => value)).toEqual(['@"docs/my notes.md"'])
  expect(provider.applyCompletion(['see @note'], 0, 9, items[0], prefix).lines).toEqual([
    'see @"docs/my notes.md" ',
  ])
  expect(provider.applyCompletion(['see @note x'], 0, 11, items[0], prefix).lines).toEqual([
    'see @note x',
  ])
})

test('history is private, by folder, bounded, and outlives a torn line', () => {
  const home = join(tempFolder(), 'home')
  const path = join(home, 'history.jsonl')
  const history = new History(home, '/a')
  expect(history.load()).toEqual([])
  history.add('one\ntwo')
  appendFileSync(path, '\n{"version":2,"cwd":"/a","text":"newer"}\n{"version":1,"cw')
  new History(home, '/b').add('elsewhere')
  history.add('three')
  expect(history.load()).toEqual(['one\ntwo', 'three'])
  expect(statSync(path).mode & 0o777).toBe(0o600)
  appendFileSync(path, '\n{"version":1,"cwd":"/a","text":"many"}'.repeat(2000))
  history.load()
  expect(readFileSync(path, 'utf8').split('\n')).toHaveLength(1000)
  expect(statSync(path).mode & 0o777).toBe(0o600)
})

test('a streamed table of 500 rows has one heading, and columns that line up', () => {
  const body = Array.from({ length: 500 }, (_, n) => `| file-${n}.ts | ${'word '.repeat(n % 7)}|\n`)
  const stream = new MarkdownStream()
  const rows = ['Here:\n| Name | Words |\n|---|---|\n', ...body].flatMap(text =>
    stream.write(text, 80),
  )
  expect(stream.preview(80).join('\n')).toMatch(/│ file-499\.ts +│/)
  const table = [...rows, ...stream.end(80)].filter(row => /Name|file-/.test(row))
  expect(table).toHaveLength(501)
  expect(new Set(table.map(row => `${row.indexOf('│', 1)} ${row.length}`)).size).toBe(1)
})
