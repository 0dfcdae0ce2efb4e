import assert from 'node:assert/strict'
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { readLog } from '../engines/taploop-log.mjs'
import { alone, linear } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

const cases = [5, 50]
const id = 'resumed'
const stepsPerTurn = 10

export default {
  ...alone,
  about:
    "Opening a log of 10-step turns that was never compacted, and then a one-step turn, which sends all of it twice. Between the two, a client reads the transcript's last page, and the five before it.",
  caseTitle: 'Log, MB',
  cases,
  columns: {
    openMs: 'Opening, ms',
    lastPageMs: 'Last page, ms',
    pageMs: 'An earlier page, ms',
    turnMs: 'Next turn, ms',
    msPerMb: 'Both, CPU ms an MB',
    peakMb: 'Peak MB',
  },
  targets: [linear('CPU an MB', 'msPerMb', cases), linear('Time an earlier page', 'pageMs', cases)],
  prepare: ({ project }) => writeFiles(project, stepsPerTurn),

  async sample({ size, home, run }) {
    const seed = join(home, 'seed')
    await run({ home: seed, seeding: true, profile: undefined })
    const turns = growLog(readLog(join(seed, 'sessions', `${id}.jsonl`)), home, size * 1e6)
    return (await run({ earlier: turns * stepsPerTurn })).figures
  },

  async measure({ size, seeding, startEngine, timed, peakMb }) {
    const engine = await startEngine()
    if (seeding) {
      for (const _turn of [1, 2]) await engine.visit(stepsPerTurn, { id })
      return engine.close()
    }
    await engine.visit(1)
    const opening = await timed(() => engine.open({ id }), 'opening')
    const pageBefore = async before => {
      const page = await opening.value.call('transcript.page', before && { before })
      assert(page.before < (before ?? Infinity) && page.events.length > 100, 'A page is missing.')
      return page.before
    }
    const last = await timed(pageBefore, 'last-page')
    const earlier = await timed(async () => {
      for (let page = 0, before = last.value; page < 5; page++) before = await pageBefore(before)
    }, 'pages')
    const turn = await timed(() => opening.value.work(1), 'turn')
    await engine.close()
    return {
      openMs: opening.wallMs,
      lastPageMs: last.wallMs,
      pageMs: earlier.wallMs / 5,
      turnMs: turn.wallMs,
      msPerMb: (opening.cpuMs + turn.cpuMs) / size,
      peakMb: peakMb(),
    }
  },
}

/** Repeats the last turn of a real log, with new call ids, up to a size. Gives the turns. */
function growLog(lines, home, bytes) {
  const start = lines.findLastIndex(line => line.message?.role === 'user')
  const turn = lines.slice(start)
  assert.equal(turn.filter(entry => entry.type === 'result').length, stepsPerTurn)
  const textOf = (entries, copy = 0) =>
    entries
      .map(entry => `${JSON.stringify(entry)}\n`)
      .join('')
      .replaceAll('call_bench_', `call_copy${copy}_`)
  const path = join(home, 'sessions', `${id}.jsonl`)
  mkdirSync(join(home, 'sessions'))
  writeFileSync(path, textOf(lines))

  const copies = Math.ceil(bytes / textOf(turn).length)
  for (let copy = 1; copy <= copies; copy++) {
    const entries = turn.map(entry => ({ ...entry, seq: entry.seq + copy * turn.length }))
    appendFileSync(path, textOf(entries, copy))
  }
  return 2 + copies
}
