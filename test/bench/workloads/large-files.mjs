import assert from 'node:assert/strict'
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { alone, linear } from '../harness/scaling.mjs'
import { times } from '../model/work.mjs'

const cases = [120_000, 1_200_000]
const edits = 10
/** Lines of about 8 bytes, which compress as little as source code does. */
const textOf = lines =>
  times(lines, line => `${Math.imul(line, 2654435761).toString(36)}\n`).join('')
const markOf = step => `<mark ${step}>`

function storedKb(home) {
  const sessions = join(home, 'sessions')
  const names = readdirSync(sessions, { recursive: true })
  return names.reduce((sum, name) => sum + statSync(join(sessions, name)).size, 0) / 1000
}

export default {
  ...alone,
  about: `One file of up to 9 MB, with checkpoints. The first edit stores it. Then come ${edits} edits of one line, a \`Write\` over all of it, and a rewind of everything.`,
  caseTitle: 'Lines',
  cases,
  columns: {
    firstMs: 'First edit, ms',
    editMs: 'Later edits, ms',
    editKb: 'KB stored for each',
    writeMs: 'Write, ms',
    rewindMs: 'Rewind, ms',
    peakMb: 'Peak MB',
  },
  targets: [
    linear('Time a line', 'lineUs', cases),
    linear('KB stored for an edit', 'editKb', cases),
  ],
  scripts: {
    open: () => ({
      name: 'Read',
      input: { file_path: 'large.txt', limit: 1 },
      expect: ['The file goes on'],
    }),
    first: (_step, tools) => ({
      ...tools.edit('large.txt', markOf(0), 'first'),
      expect: ['Edited'],
    }),
    edit: (step, tools) => ({
      ...tools.edit('large.txt', markOf(step), 'done'),
      expect: ['Edited'],
    }),
    write: () => ({
      name: 'Write',
      input: { file_path: 'large.txt', content: 'short\n', discard_unread: true },
      expect: ['Replaced'],
    }),
  },

  prepare({ project, size }) {
    const text = textOf(size)
    const part = Math.ceil(text.length / (edits + 1))
    const parts = times(edits + 1, n => text.slice((n - 1) * part, n * part) + markOf(n - 1))
    writeFileSync(join(project, 'large.txt'), parts.join(''))
  },

  async measure({ size, home, startEngine, timed, peakMb }) {
    const engine = await startEngine({ permissions: { mode: 'accept-edits' } })
    const session = await engine.open()
    const msOf = async (count, name) =>
      (await timed(() => session.work(count, name), name)).wallMs / count
    const before = readFileSync('large.txt')
    await session.work(1, 'open')
    const firstMs = await msOf(1, 'first')
    const stored = storedKb(home)
    const editMs = await msOf(edits, 'edit')
    const editKb = (storedKb(home) - stored) / edits
    assert(!readFileSync('large.txt').includes('<mark'), 'An edit is missing.')
    const writeMs = await msOf(1, 'write')
    assert.equal(readFileSync('large.txt', 'utf8'), 'short\n')
    const [, { id }] = await session.call('checkpoint.list')
    const rewind = () => session.call('checkpoint.rewind', { id, what: 'files' })
    const { wallMs: rewindMs } = await timed(rewind, 'rewind')
    assert(readFileSync('large.txt').equals(before), 'The rewind has not restored the file.')
    await engine.close()
    const lineUs = ((firstMs + editMs + writeMs + rewindMs) * 1000) / size
    return { firstMs, editMs, editKb, writeMs, rewindMs, lineUs, peakMb: peakMb() }
  },
}
