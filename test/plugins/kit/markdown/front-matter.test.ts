import { expect, test } from 'vitest'
import {
  flagIn,
  listIn,
  proseIn,
  textIn,
} from '../../../../plugins/ecosystem/lib/markdown/fields.ts'
import { parseMarkdown } from '../../../../plugins/ecosystem/lib/markdown/front-matter.ts'
import { md } from '../../../support/markdown.ts'

const parse = text => parseMarkdown(Buffer.from(text))

test.each([
  ['Use when: testing', 'Use when: testing'],
  ['>-\n  Folded\n  text', 'Folded text'],
  ['"Quoted: text" # remark', 'Quoted: text'],
  ['Fixes bug #12 fast', 'Fixes bug #12 fast'],
  ['1.10', '1.10'],
  ['2024-01-02', '2024-01-02'],
  ['[x]', '[x]'],
  ['[a] [b] | --c', '[a] [b] | --c'],
  [
    'See:\n<example>\nuser: "hi"\nuser: so\n</example>',
    'See: <example> user: "hi" user: so </example>',
  ],
])(
  'the description %j is read as it was meant, and the limit after it is kept',
  async (raw, text) => {
    const clean = md(`description: ${raw}\ntools: Read, Grep`)
    for (const saved of [clean, `\ufeff${clean.replaceAll('\n', '\r\n')}`, `\n${clean.trim()}`]) {
      const file = await parse(saved)
      expect([proseIn(file, 'description'), file.body]).toEqual([text, 'Body.'])
      expect(listIn(file, 'tools')).toEqual(['Read', 'Grep'])
    }
  },
)

test.each([
  ['*', ['*']],
  ['[]', []],
  ['Read Bash(git add *), Bash(a, b)', ['Read', 'Bash(git add *)', 'Bash(a, b)']],
  ['\n  - Read # not Bash\n  - Bash (git *)', ['Read', 'Bash(git *)']],
  ['[Read, *] # not Bash', ['Read', '*']],
])('the list %j', async (raw, items) => {
  expect(listIn(await parse(md(`tools: ${raw}`)), 'tools')).toEqual(items)
})

test('numbers stay as written, and flags take the usual words', async () => {
  const file = await parse(md('name: 1.10\na: yes\nb: off\nc: perhaps'))
  expect([textIn(file, 'name'), flagIn(file, 'a'), flagIn(file, 'b')]).toEqual([
    '1.10',
    true,
    false,
  ])
  expect(() => flagIn(file, 'c')).toThrow('line 5')
})

test.each([
  ['---js\n{ a: (globalThis.ran = true) }\n---\n', 'line 1: front matter must be YAML'],
  ['---\ntools: Read\nBody', 'line 1: the front matter never ends'],
  [md('tools: Read\ntools: Bash'), 'line 3: "tools" is given twice'],
  [md('description: a: b\n  tools: Read'), 'line 3: "tools" is indented'],
  [`# Title\n\n${md('name: a\ntools: Read')}`, 'line 3: front matter with "tools" must come first'],
  [`# Title\n\n${md('isolation: worktree')}`, 'front matter with "isolation" must come first'],
])('%j is refused with its line, each time', async (text, message) => {
  await expect(parse(text)).rejects.toThrow(message)
  await expect(parse(text)).rejects.toMatchObject({ code: 'invalid_markdown' })
  expect(globalThis.ran).toBeUndefined()
})

test('comments may stand above front matter, and an example of it is only text', async () => {
  const file = await parse(`<!--\nLicence\n-->\n<!-- b -->\n${md('tools: Read')}`)
  expect(file.fields.get('tools')).toMatchObject({ line: 6, value: 'Read' })
  const example = `Write this:\n~~~\n${md('tools: Read')}~~~\n---\nTools: any`
  expect((await parse(example)).body).toBe(example)
})

test('keys after a repaired description are kept apart from it', async () => {
  const file = await parse(
    md('description: When: x\nContext: y\ncontext: fork\npaths: a\nshell: b'),
  )
  expect([...file.fields.keys()]).toEqual(['description', 'context', 'paths', 'shell'])
  expect(proseIn(file, 'description')).toBe('When: x Context: y')
})

test('front matter may have 200 keys', async () => {
  const file = length => `---\n${Array.from({ length }, (_, at) => `k${at}: 1\n`).join('')}---\n`
  expect((await parse(file(200))).fields.size).toBe(200)
  await expect(parse(file(201))).rejects.toThrow('line 1: the front matter has over 200 keys')
})
