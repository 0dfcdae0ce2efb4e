import { appendFileSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { project, testGate } from '../harness.ts'

const numbered = count => Array.from({ length: count }, (_, i) => `line ${i + 1}\n`).join('')

describe('Read', () => {
  it.each(['a\n\né\n', 'a\n\né', 'a\r\n\r\né\r\n', '\uFEFFa\r\n\né'])(
    'numbers the lines of %j alike',
    async text => {
      const { read } = await project({ f: text })
      expect((await read('f')).text).toBe('1\ta\n2\t\n3\té')
    },
  )

  it('declares a read of the absolute path', async () => {
    const gate = testGate()
    const { read, cwd } = await project({ f: '' }, { gate })
    await read('./f')
    expect(gate.declared).toEqual([[{ kind: 'read', path: join(cwd, 'f') }]])
  })

  it('shows a range, and says how to go on only if there is more', async () => {
    const { read } = await project({ f: numbered(4) })
    expect((await read('f', { offset: 2, limit: 2 })).text).toBe(
      '2\tline 2\n3\tline 3\n[The file goes on. Continue with offset 4.]',
    )
    expect((await read('f', { offset: 4, limit: 1 })).text).toBe('4\tline 4')
    expect((await read('f', { offset: 5 })).text).toBe('Offset 5 is past the last line, 4.')
  })

  it('bounds the lines, their length and the total', async () => {
    const { read } = await project({
      many: numbered(3000),
      long: `x${'😀'.repeat(500_000)}\nend`,
      wide: `${'w'.repeat(1000)}\n`.repeat(100),
    })
    expect((await read('many')).text).toMatch(/2000\tline 2000\n.*offset 2001\.]$/)
    expect((await read('long')).text).toBe(
      `1\tx${'😀'.repeat(999)}[… line cut at column 2000 …]\n2\tend\n[To see past a cut, read with offset 1 and column 2000.]`,
    )
    expect((await read('wide')).text).toMatch(/\n49\tw+\n.*offset 50\.]$/)
  })

  it('reads a range of a file too large to load, across chunks', async () => {
    const { read, cwd } = await project({ f: 'é😀\r\n'.repeat(30_000) })
    appendFileSync(join(cwd, 'f'), 'last\n')
    truncateSync(join(cwd, 'f'), 600_000_000)
    const { text } = await read('f', { offset: 28_002, limit: 1999 })
    expect(text.match(/^\d+\té😀$/gm)).toHaveLength(1999)
    expect(text).toMatch(/offset 30001\.]$/)
  })

  it('says what is there when it is no text', async () => {
    const { read } = await project({
      empty: '',
      'folder/f': '',
      binary: Buffer.from([1, 0, 2]),
      huge: Buffer.alloc(10_000_001),
      utf16: Buffer.from('\uFEFF中文', 'utf16le'),
    })
    expect(await read('empty')).toMatchObject({ status: 'ok', text: '[The file is empty.]' })
    for (const [path, words] of [
      ['folder', 'is a folder'],
      ['binary', 'is binary'],
      ['huge', 'is binary'],
      ['utf16', 'is UTF-16'],
      ['absent', 'does not exist'],
    ])
      expect(await read(path)).toMatchObject({
        status: 'error',
        text: expect.stringContaining(words),
      })
  })

  it('warns that a legacy encoding is not shown as it is', async () => {
    const { read } = await project({ f: Buffer.from('caf\xe9', 'latin1') })
    expect((await read('f')).text).toMatch(/^1\tcaf\uFFFD\n\[The file is not UTF-8/)
  })
})
