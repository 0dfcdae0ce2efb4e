import fc from 'fast-check'
import { textOf } from 'taploop'
import { mentions, notebook, store } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { describe, expect, it } from 'vitest'
import { arrayStore, tapping, tempFolder } from '../../../support/fixtures.ts'
import { project } from '../harness.ts'

const long = `${'a'.repeat(2000)}${'tail '.repeat(140)}`
const numbered = (count, width = 0) =>
  Array.from({ length: count }, (_, i) => `${`line ${i + 1}`.padEnd(width, '.')}\n`).join('')
const unnumbered = text => `${text.match(/(?<=^\d+\t).*/gm).join('\n')}\n`

/** Writes, and reads on wherever a refusal says. Gives those places. */
async function followRefusals({ read, write }, path = 'f') {
  const places = []
  for (let result = await write(path, 'new'); result.status !== 'ok'; ) {
    const [offset, column] = /offset (\d+) and column (\d+)/.exec(result.text).slice(1).map(Number)
    expect(places).not.toContainEqual([offset, column])
    places.push([offset, column])
    await read(path, { offset, column })
    result = await write(path, 'new')
  }
  return places
}

const rewriting = change =>
  tapping('rewrite', hooks =>
    hooks.tool.tap({ name: 'rewrite', stage: -1e9 }, next => async call => {
      const output = await next(call)
      if (call.name !== 'Read') return output
      return { status: output.status, content: [{ type: 'text', text: change(textOf(output)) }] }
    }),
  )

describe('a line of 2,700 characters', () => {
  it('is not lost by writing back what was shown, with the mark or without', async () => {
    const { read, write, onDisk } = await project({ f: `one\n${long}\n` })
    const shown = unnumbered((await read('f')).text)
    expect((await write('f', shown)).text).toMatch(/stands for text that you were not shown/)
    expect((await write('f', shown.replace(/\[….*/, ''))).text).toMatch(/offset 2 and column 2001/)
    expect(onDisk('f')).toBe(`one\n${long}\n`)
  })

  it('can be read to its end, and then replaced', async () => {
    const { read, write } = await project({ f: `one\n${long}\n${long}` })
    await read('f')
    expect((await read('f', { offset: 2, column: 2001 })).text).toBe(
      `2:2001\t${long.slice(2000)}\n3\t${long}`,
    )
    expect((await read('f', { column: 4 })).text).toBe('Line 1 ends at column 3.')
    expect((await write('f', 'new')).status).toBe('ok')
  })

  it('can be discarded knowingly, unless the file is unread or has changed', async () => {
    const { read, run, save, onDisk } = await project({ f: long })
    const discard = () => run('Write', { file_path: 'f', content: 'new', discard_unread: true })
    expect((await discard()).text).toMatch(/Read it before/)
    await read('f')
    save('f', `${long}!`)
    expect((await discard()).text).toMatch(/changed since/)
    await read('f')
    await discard()
    expect(onDisk('f')).toBe('new')
  })

  it('stays unseen through an edit', async () => {
    const files = await project({ f: `one\n${long}\n` })
    await files.read('f')
    await files.edit('f', 'one', 'o')
    expect(await followRefusals(files)).toEqual([[2, 2001]])
  })

  it('has its mark kept out of edits and copies', async () => {
    const { read, write, edit, onDisk } = await project({ f: `one\n${long}\n` })
    const [, cut] = unnumbered((await read('f')).text).split('\n')
    for (const result of [
      await edit('f', cut, 'x'),
      await edit('f', 'one', cut),
      await write('copy', cut),
    ])
      expect(result.text).toMatch(/line cut at column 2001 …]" is not text of a file/)
    expect(onDisk('f')).toBe(`one\n${long}\n`)
  })

  it('is remembered as cut, or as read, after a resume', async () => {
    const options = { id: 'resumed', plugins: [store({ home: tempFolder() })] }
    const first = await project({ f: long, whole: long }, options)
    await first.read('f')
    await first.read('whole', { column: 1 })
    await first.edit('whole', 'atail', 'x\ny')
    await first.session.close()
    const second = await project({}, { ...options, cwd: first.cwd })
    expect(await followRefusals(second)).toEqual([[1, 2001]])
    expect(await followRefusals(second, 'whole')).toEqual([])
  })
})

describe('Write names the way to what was left out by', () => {
  it.each([
    ['an offset', numbered(5), { offset: 2 }, [[1, 1]]],
    ['a limit', numbered(5), { limit: 2 }, [[3, 1]]],
    ['the limit on lines', numbered(2001), {}, [[2001, 1]]],
    ['the limit on characters', numbered(60, 1000), {}, [[50, 1]]],
    ['the limit on one line', 'é'.repeat(52_001), {}, [2001, 52_001].map(column => [1, column])],
    ['nothing', `\uFEFF${numbered(3).replaceAll('\n', '\r\n')}\r\n`, {}, []],
  ])('%s', async (_, f, range, places) => {
    const files = await project({ f })
    await files.read('f', range)
    expect(await followRefusals(files)).toEqual(places)
  })

  it('a plugin that cuts results, and not one that adds to them', async () => {
    const cutting = await project({ f: numbered(3) }, { plugins: [rewriting(t => t.slice(0, 20))] })
    await cutting.read('f')
    expect(await followRefusals(cutting)).toEqual([[3, 1]])
    const adding = await project({ f: numbered(3) }, { plugins: [rewriting(t => `<\n${t}\n>`)] })
    await adding.read('f')
    expect(await followRefusals(adding)).toEqual([])
  })

  it('the room of a mention', async () => {
    const plugins = [mentions({ maxChars: 40 })]
    const files = await project({ small: 'one\n', f: numbered(5) }, { plugins })
    files.model.add('Seen.')
    await files.session.send('Look at @small and @f')
    expect(await followRefusals(files, 'small')).toEqual([])
    expect(await followRefusals(files)).toEqual([[4, 1]])
  })

  it('reading only a part again after a change', async () => {
    const files = await project({ f: 'one\ntwo\n' })
    await files.read('f')
    files.save('f', 'one\ntheirs\n')
    await files.read('f', { limit: 1 })
    expect(await followRefusals(files)).toEqual([[2, 2]])
  })

  it('a resume of a log whose results do not say how much they showed', async () => {
    const entries = []
    const first = await project({ f: numbered(3) }, { plugins: [arrayStore(entries)] })
    await first.read('f', { limit: 1 })
    const { seen } = entries.find(({ type }) => type === 'result').result.details
    expect(Object.keys(seen)).toEqual(['realPath', 'sha256'])
    const second = await project({}, { cwd: first.cwd, plugins: [arrayStore([...entries])] })
    expect(await followRefusals(second)).toEqual([[2, 1]])
  })

  it('any cut of any text', async () => {
    const line = fc.tuple(fc.constantFrom('a', '😀', '中', '\r', '1\t', '\u2028'), fc.nat(3000))
    const files = await project()
    let count = 0
    await fc.assert(
      fc.asyncProperty(fc.array(line, { maxLength: 4 }), fc.nat(), async (lines, limit) => {
        const path = `f${count++}`
        files.save(path, lines.map(([unit, times]) => `x${unit.repeat(times)}`).join('\n'))
        await files.read(path, { limit: 1 + (limit % 4) })
        await followRefusals(files, path)
        expect(files.onDisk(path)).toBe('new')
      }),
      { seed: 17, numRuns: 15 },
    )
  })
})

it('a Read in the same reply has shown the model nothing yet', async () => {
  const { runAll, onDisk } = await project({ f: 'old' })
  await runAll(call('Read', { file_path: 'f' }), call('Write', { file_path: 'f', content: 'new' }))
  expect(onDisk('f')).toBe('old')
})

it('a file may hold a mark of its own', async () => {
  const { read, write } = await project({ f: '[… 5 characters left out …]\n' })
  await read('f')
  expect((await write('f', '[… 5 characters left out …]\nmore\n')).status).toBe('ok')
})

describe('in a notebook', () => {
  const source = `${'x'.repeat(45_000)}MIDDLE${'y'.repeat(45_000)}`
  const cell = (id, source) => ({ cell_type: 'raw', id, metadata: {}, source })
  async function opened() {
    const cells = [cell('short', 'one'), cell('long', source)]
    const text = JSON.stringify({ nbformat: 4, nbformat_minor: 5, metadata: {}, cells }, null, 1)
    const files = await project({ 'n.ipynb': text }, { plugins: [notebook()] })
    const change = (cell_id, more) =>
      files.run('NotebookEdit', { notebook_path: 'n.ipynb', cell_id, new_source: 'new', ...more })
    return { ...files, change }
  }

  it('a cut cell is not replaced, but can be edited or deleted', async () => {
    const { read, edit, change, onDisk } = await opened()
    expect((await change('long')).text).toMatch(/not seen all of cell long/)
    expect((await read('n.ipynb', { offset: 2 })).text).not.toContain('MIDDLE')
    expect((await change('long')).text).toMatch(/not seen all of cell long/)
    expect((await read('n.ipynb', { offset: 16, column: 1 })).text).toContain('MIDDLE')
    expect((await edit('n.ipynb', 'MIDDLE', 'CENTRE')).status).toBe('ok')
    await change('long', { edit_mode: 'delete' })
    expect(onDisk('n.ipynb')).not.toContain('CENTRE')
  })

  it('a cell is replaced once it has been shown, and again after that', async () => {
    const { read, change } = await opened()
    await read('n.ipynb', { offset: 2 })
    expect((await change('short')).status).toBe('error')
    await read('n.ipynb', { limit: 1 })
    expect((await change('short', { new_source: 'second' })).status).toBe('ok')
    expect((await change('short')).status).toBe('ok')
  })

  it('the cells are not all that Write would replace', async () => {
    const files = await opened()
    await files.read('n.ipynb')
    expect((await followRefusals(files, 'n.ipynb'))[0]).toEqual([1, 1])
  })
})
