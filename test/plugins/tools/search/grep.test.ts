import { Workspace } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { describe, expect, it, vi } from 'vitest'
import { deferred } from '../../../support/fixtures.ts'
import { project, testGate } from '../harness.ts'

const content = { output_mode: 'content' }
const modes = ['files_with_matches', 'count', 'content']

async function grepping(contents, options) {
  const made = await project(contents, options)
  const grep = async (pattern, more) => (await made.run('Grep', { pattern, ...more })).text
  return { ...made, grep }
}

describe('Grep', () => {
  const sample = {
    'b.py': '\uFEFFHit\r\nhit\r\n',
    'a.js': 'hit\n2\n3\n4\nhit hit',
    'out.js': 'hit',
    '.git/c.js': 'hit',
    '.gitignore': 'out.js',
  }

  it.each([
    ['hit', {}, 'a.js\nb.py'],
    ['hit', { output_mode: 'count' }, 'a.js:2\nb.py:1'],
    ['hit', { output_mode: 'count', path: 'a.js' }, 'a.js:2'],
    ['^hit$', content, 'a.js:1:hit\nb.py:2:hit'],
    ['^hit', { ...content, '-i': true, path: 'b.py' }, 'b.py:1:Hit\nb.py:2:hit'],
    ['hit', { glob: '*.js' }, 'a.js'],
    ['hit', { glob: '!*.js' }, 'b.py'],
    ['hit', { type: 'py' }, 'b.py'],
    ['3', { ...content, '-C': 1 }, 'a.js-2-2\na.js:3:3\na.js-4-4'],
    ['3', { ...content, '-C': 1, '-B': 0 }, 'a.js:3:3\na.js-4-4'],
    ['^(2|Hit)', { ...content, '-A': 1 }, 'a.js:2:2\na.js-3-3\n--\nb.py:1:Hit\nb.py-2-hit'],
    ['2.*4', { ...content, multiline: true }, 'a.js:2:2\na.js:3:3\na.js:4:4'],
    ['hit', { head_limit: 2 }, 'a.js\nb.py'],
    ['hit', { head_limit: 1 }, 'a.js\n[There is more. Narrow the search, or raise head_limit.]'],
    ['absent', {}, 'No matches. Ignored files and links are left out.'],
  ])('finds %s with %j', async (pattern, more, expected) => {
    expect(await (await grepping(sample)).grep(pattern, more)).toBe(expected)
  })

  it('keeps patterns and paths as text', async () => {
    const { grep } = await grepping({ '-v': '--files $(x)', '~': '--files' })
    expect(await grep('--files', { ...content, path: '-v' })).toBe('-v:1:--files $(x)')
    expect(await grep('--files')).toBe('-v\n./~')
  })

  it.skipIf(process.platform === 'win32')('keeps odd names whole', async () => {
    const { grep } = await grepping({ 'a\nb:1:': 'hit', 'é 😀': 'hit' })
    expect(await grep('hit', content)).toBe('"a\\nb:1:":1:hit\né 😀:1:hit')
    expect(await grep('hit', { output_mode: 'count' })).toBe('"a\\nb:1:":1\né 😀:1')
  })

  it.each([
    ['f(', {}, /(unclosed group|missing closing).*backslash/s],
    ['a\\nb', {}, /set multiline/],
    ['a', { type: 'nonsense' }, /unrecognized file type: nonsense/],
    ['a\0', {}, /impossible to match/],
  ])('explains what is wrong with %j and %j', async (pattern, more, message) => {
    const result = await (await project({ f: '' })).run('Grep', { pattern, ...more })
    expect(result).toMatchObject({ status: 'error', text: expect.stringMatching(message) })
  })

  it('bounds a long line and a long result', async () => {
    const { grep } = await grepping({ line: 'x'.repeat(2e6), lines: 'y\n'.repeat(1e6) })
    expect((await grep('x', content)).length).toBeLessThan(1700)
    const text = await grep('y', { ...content, head_limit: 0 })
    expect(text.length).toBeLessThan(30_100)
    expect(text).toMatch(/more than fits/)
  })

  it('shows the matches of a minified file, with the column at which Read goes on', async () => {
    const filler = 'é😀;'.repeat(50_000)
    const bundle = `short needle\n${filler}needle(1);${filler}needle(2)\n${filler}`
    const { run, read } = await project({ 'a.min.js': bundle })
    const { text } = await run('Grep', { pattern: 'ne+dle', ...content, '-A': 1 })
    const [short, long, after] = text.split('\n')
    expect(short).toBe('a.min.js:1:short needle')
    expect(long).toMatch(/^a.min.js:2:\[column 199921\] ….{60}needle\(1\);.+… \[column 399931\] …/u)
    expect(long).toMatch(/needle\(2\)$/)
    expect(long.isWellFormed()).toBe(true)
    expect(after).toMatch(/^a.min.js-3-é.*omitted end of long line\]$/)
    const more = await read('a.min.js', { offset: 2, column: 399_931, limit: 1 })
    expect(more.text).toContain(`\t${long.split('…').at(-1)}\n`)
  })

  it('finds the same beside a line that is slow to match', async () => {
    const { grep } = await grepping({ f: `é one\n${'é'.repeat(1e6)}\r\nan é two\r\n` })
    expect(await grep('(é|a|b)+ \\w+$', content)).toBe('f:1:é one\nf:3:an é two')
    expect(await grep('(é|a|b)+ t.o', { ...content, multiline: true })).toBe('f:3:an é two')
  })

  it('says where the matches of a long line go on', async () => {
    const { grep } = await grepping({ a: `${'-'.repeat(997)}hit`.repeat(9) })
    const text = await grep('hit', content)
    expect(text.match(/hit/g)).toHaveLength(3)
    expect(text).toMatch(/\[more matches from column 3998\]$/)
  })

  it('is not confused by binary files', async () => {
    const late = `hit\n${'filler\n'.repeat(30_000)}\0`
    const { grep } = await grepping({ a: '\0hit', b: late, c: 'hit' })
    expect(await grep('hit', content)).toBe('b:1:hit\nc:1:hit')
  })

  it.each(modes)('gives the same %s whatever a hidden file holds', async output_mode => {
    const gate = testGate({ hides: path => path.endsWith('private') })
    const { grep, save } = await grepping({ a: 'hit', z: 'hit' }, { gate })
    const search = async () => [
      await grep('hit', { output_mode, head_limit: 2 }),
      await grep('hit', { output_mode, '-C': 1 }),
      await grep('secret', { output_mode }),
    ]
    const without = await search()
    for (const text of ['hit secret\n'.repeat(20_000).concat('\0'), 'hit secret', '']) {
      save('private', text)
      expect(await search()).toEqual(without)
    }
    expect(new Set(gate.findings.map(found => found.reveals))).toEqual(new Set(['contents']))
  })

  /** Swaps ripgrep for a script that prints and then never ends. */
  function endless(script) {
    const started = deferred()
    const plugin = {
      name: 'endless',
      needs: [Workspace],
      apply({ use }) {
        const { spawn } = use(Workspace)
        vi.spyOn(use(Workspace), 'spawn').mockImplementation(async ({ cwd }) => {
          const args = ['-c', `${script}; sleep 600`]
          const child = await spawn({ program: 'bash', args, cwd })
          started.resolve(child)
          return child
        })
      },
    }
    return { plugins: [plugin], child: started.promise }
  }

  it('stops the process once it has enough', async () => {
    const { plugins, child } = endless(`printf '%s\\0' "$PWD/a" "$PWD/b"`)
    const { grep } = await grepping({}, { plugins })
    expect(await grep('x', { head_limit: 1 })).toMatch(/a\n\[There is more/)
    expect((await (await child).exited).code).not.toBe(0)
  })

  it('stops the process on an interrupt', async () => {
    const { plugins, child } = endless('true')
    const { runAll, session } = await grepping({}, { plugins })
    const results = runAll(call('Grep', { pattern: 'x' }))
    const { exited } = await child
    await session.interrupt()
    expect((await results)[0].status).toBe('cancelled')
    expect((await exited).code).not.toBe(0)
  })
})
