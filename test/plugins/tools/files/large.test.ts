import { applyPatch } from 'diff'
import fc from 'fast-check'
import { isIgnored, newlinesIn, parseRules, unifiedDiff } from 'taploop/kit/tools'
import { expect, test } from 'vitest'
import { project } from '../harness.ts'
import { patchOf } from './batches.ts'

// Over a megabyte, the work is always done in a thread.
const rows = Array.from({ length: 60_000 }, (_, at) => `const value${at} = 'é'`)
const large = `\uFEFF${rows.join('\r\n')}\n`

test('a large file is edited like a small one', async () => {
  const { edit, onDisk } = await project({ f: large })
  expect((await edit('f', "value7 = 'é'\nconst", "value7 = 'è'\nlet")).text).toContain('at line 8')
  expect(onDisk('f')).toBe(large.replace("value7 = 'é'\r\nconst", "value7 = 'è'\r\nlet"))
  const missed = await edit('f', "const  value59000 = 'é'", 'x')
  expect(missed.text).toContain("59001\tconst value59000 = 'é'")
})

test('a large file that is replaced keeps its BOM and each line ending', async () => {
  const { read, run, onDisk } = await project({ f: large })
  await read('f', { limit: 1 })
  const content = `new\n${rows.at(-1)}\n`
  const { details } = await run('Write', { file_path: 'f', content, discard_unread: true })
  expect(onDisk('f')).toBe(`\uFEFFnew\r\n${rows.at(-1)}\n`)
  expect(details.diff).toMatch(/^@@ -1,60000 \+1,2 @@\n-\uFEFFconst value0 = 'é'\r\n-const/m)
})

test('changes far apart in a large file give a short diff', async () => {
  const before = `${rows.slice(0, 40_000).join('\n')}\n`
  const after = before.replace('value300 ', 'a ').replace('value39000 ', 'b ')
  const diff = await unifiedDiff('f', Buffer.from(before), Buffer.from(after))
  expect(diff.match(/^@@/gm)).toHaveLength(2)
  expect(applyPatch(before, diff)).toBe(after)
})

test('a patch past a limit is refused with that limit', async () => {
  const { run } = await project({ f: 'a\n'.repeat(250_001) })
  const long = patchOf('*** Add File: g', ...Array(20_000).fill('+a'))
  expect((await run('apply_patch', long)).text).toContain('over 20000 lines')
  const short = patchOf('*** Update File: f', '+b')
  expect((await run('apply_patch', short)).text).toContain('over 250000 lines. Change it with Edit')
})

test('the patterns of an ignore file are counted once expanded', async () => {
  const rules = await parseRules('a{1..100}\r\n'.repeat(100))
  expect(await isIgnored([{ folder: '/p', rank: 0, rules }], '/p', 'a7', false)).toBe(true)
  expect(await parseRules('a{1..100}\n'.repeat(101))).toBeUndefined()
})

test('line feeds are counted at any offset, among any bytes', () => {
  const bytes = fc.array(fc.constantFrom(10, 11, 0, 9, 0x8a, 0x80, 0xff), { maxLength: 40 })
  const property = fc.property(bytes, fc.nat(5), (all, from) => {
    const expected = all.slice(from).filter(byte => byte === 10).length
    expect(newlinesIn(Buffer.from(all).subarray(from))).toBe(expected)
  })
  fc.assert(property, { seed: 25, numRuns: 500 })
})

test('a diff that is cut short counts the lines that went', async () => {
  const diff = await unifiedDiff(
    'f',
    Buffer.from('a\n'.repeat(90_000)),
    Buffer.from('b\n'.repeat(50_000)),
  )
  const [, added, removed] = diff.match(/^\\ Left out: \+(\d+) -(\d+)$/m).map(Number)
  const shown = pattern => diff.match(pattern).length
  expect([added + shown(/^\+(?!\+)/gm), removed + shown(/^-(?!-)/gm)]).toEqual([50_000, 90_000])
})
