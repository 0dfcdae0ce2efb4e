import fc from 'fast-check'
import { expect, test } from 'vitest'
import { notebookEdit } from '../../../../plugins/tools/notebook/edit.ts'
import { code, markdown, printed } from './harness.ts'

const text = fc.string({ unit: fc.constantFrom(...'a \n\t"\\/,:[]{}é😀$&\0'), maxLength: 12 })

const cases = fc.record({
  cells: fc.array(fc.record({ source: text, isCode: fc.boolean() }), {
    minLength: 1,
    maxLength: 4,
  }),
  indent: fc.constantFrom('', ' ', '    ', '\t'),
  newline: fc.constantFrom('\n', '\r\n'),
  bom: fc.constantFrom('', '\uFEFF'),
  ending: fc.constantFrom('', '\n', '\n\n'),
  isReversed: fc.boolean(),
  isEscaped: fc.boolean(),
  mode: fc.constantFrom('replace', 'insert', 'delete'),
  type: fc.constantFrom('code', 'markdown'),
  place: fc.nat(),
  source: text.map(source => `new${source}`),
})

/** Written as no call of JSON.stringify would write it again. */
function written(cells, { indent, newline, bom, ending, isReversed, isEscaped }) {
  const ordered = object =>
    isReversed ? Object.fromEntries(Object.entries(object).reverse()) : object
  const metadata = { cells: ['ODD'] }
  const root = { cells: cells.map(ordered), metadata, nbformat: 4, nbformat_minor: 5 }
  const json = JSON.stringify(ordered(root), null, indent)
    .replaceAll('"ODD"', '[1.0, 1E+2, -0.0, 12345678901234567890, "\\u0041\\/", {"2": 0, "1": 0}]')
    .replaceAll('é', isEscaped ? '\\u00E9' : 'é')
  return bom + (json + ending).replaceAll('\n', newline)
}

const marker = /\{\s*"HERE": ?0\s*\}/
const parsed = json => JSON.parse(json.replace(/^\uFEFF/, ''))

test('an edit changes the bytes of its own cell and no other', async () => {
  const property = fc.asyncProperty(cases, async ({ mode, type, place, source, ...style }) => {
    const cells = style.cells.map(({ source, isCode }, at) => ({
      ...(isCode ? code(`c${at}`, source, [printed(source)]) : markdown(`c${at}`, source)),
      metadata: { source: 'ODD' },
    }))
    const index = place % cells.length
    const before = written(cells, style)
    const input = { edit_mode: mode, cell_id: `c${index}`, cell_type: type, new_source: source }
    const found = { bytes: Buffer.from(before), knowledge: 'none' }
    const after = `${(await notebookEdit.change(input, found, false)).after}`
    if (mode === 'delete') return void expect(after).toBe(written(cells.toSpliced(index, 1), style))

    const [at, removed] = mode === 'insert' ? [index + 1, 0] : [index, 1]
    const [prefix, suffix] = written(cells.toSpliced(at, removed, { HERE: 0 }), style).split(marker)
    const own = after.slice(prefix.length, -suffix.length)
    expect(after).toBe(prefix + own + suffix)

    const cell = JSON.parse(own)
    const fresh = (type === 'code' ? code : markdown)(cell.id, source)
    const { id, metadata } = removed ? parsed(before).cells[index] : fresh
    expect(cell).toEqual({ ...fresh, id, metadata })
    expect(own.includes('1.0, 1E+2')).toBe(mode === 'replace')
    const lineBreaks = new Set(own.match(/\r?\n/g))
    expect([...lineBreaks]).toEqual(style.indent ? [style.newline] : [])
  })
  await fc.assert(property, { seed: 5, numRuns: 500 })
})
