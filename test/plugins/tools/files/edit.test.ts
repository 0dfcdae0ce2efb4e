import { applyPatch, parsePatch } from 'diff'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { project } from '../harness.ts'

const latin1 = text => Buffer.from(text, 'latin1')
const all = { replace_all: true }

describe('Edit', () => {
  it.each([
    ['mixed endings', '\uFEFFa\r\nb\r\nc\n', 'a\nb', 'x\ny', '\uFEFFx\r\ny\r\nc\n'],
    ['each replaced ending', 'a\r\nb\nc\r\n', 'a\nb\nc', 'x\ny\nz', 'x\r\ny\nz\r\n'],
    ['endings of context', 'a\r\nb\nc\r\nd', 'a\nb\nc\nd', 'b\nc\nd', 'b\nc\r\nd'],
    ['CRLF on added lines', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
    ['LF when given CRLF', 'a\nb\n', 'a\r\nb', 'x\r\ny', 'x\ny\n'],
    ['CRLF whole', 'a\r\nb\r\n', '\nb', '', 'a\r\n'],
    ['dollars literal', 'a X b', 'X', "$& $$ $'", "a $& $$ $' b"],
    ['characters whole', 'é 😀 è', '😀 è', '😁 ê', 'é 😁 ê'],
  ])('keeps %s', async (_, before, old, next, after) => {
    const { edit, onDisk } = await project({ f: before })
    expect((await edit('f', old, next)).status).toBe('ok')
    expect(onDisk('f')).toBe(after)
  })

  it('replaces all, literally, each with the ending of its line', async () => {
    const { edit, onDisk, cwd } = await project({ f: 'X\r\nX\n' })
    const { text } = await edit('f', 'X', '$&\n$$', all)
    expect(onDisk('f')).toBe('$&\r\n$$\r\n$&\n$$\n')
    expect(text.replace(cwd, '').slice(8)).toBe('f in 2 places.')
  })

  it('gives clients the diff and the model one line', async () => {
    const { edit } = await project({ f: 'a\nb\n' })
    const { text, details } = await edit('f', 'b', 'c')
    expect(text).toMatch(/^Edited .*f at line 2\.$/)
    expect(details.diff).toMatch(/^--- .*\n\+\+\+ .*\n@@ -1,2 \+1,2 @@\n a\n-b\n\+c\n$/)
  })

  it('gives a true diff of a vast change, and clips a long one', async () => {
    const before = `${'a\n'.repeat(2000)}a`
    const { edit, onDisk } = await project({ f: before, long: 'a'.repeat(2e6).concat('b') })
    const { details } = await edit('f', 'a', 'b', all)
    expect(applyPatch(before, details.diff)).toBe(onDisk('f'))
    expect((await edit('long', 'b', 'c')).details.diff.length).toBeLessThan(101_000)
  })

  it.each([
    ['a no-op', 'a\r\nb', 'a\r\nb', 'a\nb', /^No change/],
    ['an empty old_string', 'a', '', 'b', /use Write/],
    ['an ambiguous match', 'x\r\ny\nx x', 'x', 'z', /at lines 1, 3, 3\./],
    ['overlapping matches', 'aaa', 'aa', 'b', /more than once/],
    ['a miss', 'one\ntwo\n', 'three', 'x', /Nothing like it/],
    ['spaces for tabs', 'f {\n\t\tgo(a, b)\n}', '  go(a, b)', 'x', /:\n2\t→→go\(a, b\)$/],
    ['a space at the end', 'a \nb\n', 'a\nb', 'x', /:\n1\ta·\n2\tb$/],
    ['curly quotes', 'x\nsay(“hello”)\n', 'say("hello")', 'y', /:\n2\tsay\(“hello”\)$/],
    ['a no-break space', 'let\u00a0x', 'let x', 'y', /let\\u\{a0\}x$/],
    ['a late difference', `${'same\n'.repeat(40)}\tend`, `${'same\n'.repeat(40)} end`, '', /→end$/],
    ['UTF-16', Buffer.from('\uFEFFn=1\n', 'utf16le'), '1', '2', /UTF-16/],
    ['UTF-16 with no mark', Buffer.from('n=1\n', 'utf16le'), '1', '2', /UTF-16/],
    ['an accent for a legacy file', latin1('n=1\n\xe9'), '1', 'é', /ASCII/],
    ['half of a GBK character', latin1('\x81\x41\n'), 'A', 'B', /inside a character/],
  ])('reports %s and leaves the file alone', async (_, before, old, next, message) => {
    const { edit, onDisk } = await project({ f: before })
    const { status, text } = await edit('f', old, next)
    expect(text).toMatch(message)
    expect(status).toBe('error')
    expect(onDisk('f', null)).toEqual(Buffer.from(before))
  })

  it.each(['\xe9', '\xd6\xd0\xce\xc4'])('changes ASCII beside the legacy bytes %j', async other => {
    const { edit, onDisk } = await project({ f: latin1(`n=1\n${other}`) })
    await edit('f', '1', '2')
    expect(onDisk('f', 'latin1')).toBe(`n=2\n${other}`)
  })

  it('refuses work past its limits', async () => {
    const { edit } = await project({ f: 'a'.repeat(100_001), big: 'a'.repeat(10_000_001) })
    expect((await edit('f', 'a', 'b', all)).text).toMatch(/over 100000 times/)
    expect((await edit('f', 'aa', 'b'.repeat(9000), all)).text).toMatch(/would grow/)
    expect((await edit('big', 'a', 'b')).text).toMatch(/over 10000000 bytes/)
    expect((await edit('absent', 'a', 'b')).text).toMatch(/does not exist/)
  })

  it('matches as replaceAll does, with a diff that applies in place', async () => {
    const { edit, save, onDisk } = await project()
    const text = (minLength, maxLength) =>
      fc.string({ unit: fc.constantFrom('a', 'a', 'é', '\n'), minLength, maxLength, size: 'max' })
    const property = fc.asyncProperty(
      text(0, 80),
      text(1, 5),
      text(0, 5),
      async (before, old, next) => {
        save('f', before)
        const { details } = await edit('f', old, next, all)
        const after = before.replaceAll(old, next)
        expect(onDisk('f')).toBe(after)
        if (after === before) return
        expect(applyPatch(before, details.diff)).toBe(after)
        const [{ oldStart, lines }] = parsePatch(details.diff)[0].hunks
        expect(before.split('\n')[oldStart - 1]).toBe(lines.find(line => line[0] !== '+').slice(1))
      },
    )
    await fc.assert(property, { seed: 34, numRuns: 200 })
  })

  it('finds a match of many lines anywhere in a long file, and tells its line', async () => {
    const { edit, save, onDisk } = await project()
    const line = fc.tuple(
      fc.constantFrom('', '', '}', '  same', 'é'.repeat(40)),
      fc.constantFrom('\n', '\r\n'),
    )
    const lines = maxLength =>
      fc.array(line, { maxLength, size: 'max' }).map(all => all.flat().join(''))
    const property = fc.asyncProperty(
      lines(60),
      lines(6),
      lines(6),
      lines(60),
      async (a, b, c, d) => {
        save('f', `${a}${b}X${c}${d}`)
        const { text } = await edit('f', `${b}X${c}`, `${b}Y${c}`)
        expect(text).toContain(`at line ${a.split('\n').length}.`)
        expect(onDisk('f')).toBe(`${a}${b}Y${c}${d}`)
      },
    )
    await fc.assert(property, { seed: 25, numRuns: 100 })
  })

  it('leaves every byte outside the match alone', async () => {
    const { edit, save, onDisk } = await project()
    const of = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 })
    const ascii = ['a', ' ', '\t', '$&', '\\', '\n', '\r\n']
    const outside = of(...ascii, '\r', '\xef\xbb\xbf', '\xc3\xa9', '\xe9', '\x81\x41')
    const lf = text => text.replaceAll('\r\n', '\n')
    const property = fc.asyncProperty(
      fc.array(outside, { minLength: 2, maxLength: 4 }),
      of(...ascii),
      of(...ascii),
      async (others, old, next) => {
        fc.pre(lf(old) !== lf(next))
        save('f', latin1(others.join(`#${old}%`)))
        expect((await edit('f', lf(`#${old}%`), `#${next}%`, all)).status).toBe('ok')
        const parts = onDisk('f', 'latin1').split(/[#%]/)
        expect(parts.filter((_, index) => index % 2 === 0)).toEqual(others)
        expect(parts.filter((_, index) => index % 2).map(lf)).toEqual(
          others.slice(1).map(() => lf(next)),
        )
      },
    )
    await fc.assert(property, { seed: 32, numRuns: 200 })
  })
})
