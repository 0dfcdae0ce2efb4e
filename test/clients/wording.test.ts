import fc from 'fast-check'
import { expect, test } from 'vitest'
import {
  describeApproval,
  diffLines,
  displayOf,
  escapeControls,
  oneLine,
  subjectLines,
} from '../../clients/common/wording/index.ts'

const text = fc.string({
  unit: fc.constantFrom(...'a \n\r\t\x1b\x9b\u061c\u200b\u200f\u202e\u2028😀│'),
})
const seeded = { seed: 18, numRuns: 200 }
const hidden = /(?![ \t])[\p{Cc}\p{Cf}\p{Z}]/u

const request = fields => ({
  agentId: 'main',
  call: { id: '1', name: 'Edit', input: {} },
  asks: [],
  grants: [],
  decisions: ['once', 'always', 'reject'],
  ...fields,
})
const edit = (lines, path = '/p/a') => ({
  operation: { kind: 'edit', path, realPath: path, diff: `--- a\n+++ a\n@@ -1 +1 @@\n${lines}` },
})
const shown = (...asks) => subjectLines(describeApproval(request({ asks }), '/p'))

test('no part of an approval hides a character, or adds a line that is not behind a bar', () => {
  const property = fc.property(text, words => {
    const described = describeApproval(
      request({
        call: { id: '1', name: `T${words}`, input: { [`k${words}`]: words } },
        asks: [{ ...edit(`+${words}\n`, `/p/${words}`), reason: `r${words}` }, {}],
        grants: [{ kind: 'shell', subject: words, scope: 'project' }],
        warning: `w${words}`,
      }),
      '/p',
    )
    const { reasons, warning, grants, always } = described
    const lines = subjectLines(described)
    for (const line of [...lines, ...reasons, ...grants, warning, always])
      expect(line).not.toMatch(hidden)
    // The call, its one field, and the file.
    expect(lines.filter(line => !line.startsWith('│ '))).toHaveLength(3)
  })
  fc.assert(property, seeded)
})

test('a file is shown once, unless its changes differ', () => {
  expect(shown(edit('+x\n'), edit('+x\n'))).toEqual(shown(edit('+x\n')))
  expect(shown(edit('+x\n'), edit('+y\n'))).toEqual(expect.arrayContaining(['│ +x', '│ +y']))
})

test('a carriage return shows only where lines differ in having one', () => {
  expect(shown(edit('-x\r\n+y\r\n')).slice(-2)).toEqual(['│ -x', '│ +y'])
  expect(shown(edit('-x\n+x\r\n')).slice(-2)).toEqual(['│ -x', '│ +x\\u{d}'])
  expect(shown(edit('-x\r\n+x\n')).slice(-2)).toEqual(['│ -x\\u{d}', '│ +x'])
})

test('grants are worded only where "always" is on offer', () => {
  const grants = [{ kind: 'shell', subject: 'make', scope: 'project' }]
  expect(describeApproval(request({ grants }), '/p').always).toBe(
    '“Always” allows the command make, for this project.',
  )
  expect(describeApproval(request({ grants, decisions: ['once'] }), '/p')).toMatchObject({
    grants: [],
    always: undefined,
  })
})

test('escaped text has no control character, and one line keeps to its limit', () => {
  const property = fc.property(text, fc.integer({ min: 1, max: 20 }), (words, limit) => {
    expect(escapeControls(words)).not.toMatch(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/u)
    const line = oneLine(words, limit)
    expect(line).not.toMatch(/[\p{Cc}\p{Cs}]/u)
    expect(line.length).toBeLessThanOrEqual(limit)
  })
  fc.assert(property, seeded)
})

test('lines after a cut in a diff have no number', () => {
  const lines = diffLines('@@ -7,3 +7,3 @@\n a\n[… 9 characters left out …]\n+b\n')
  expect(lines.map(({ number }) => number)).toEqual([7, undefined, undefined])
})

test('a tool that is named like a property of every object is a tool like any other', () => {
  expect(displayOf({ name: 'constructor' })).toEqual({})
})
