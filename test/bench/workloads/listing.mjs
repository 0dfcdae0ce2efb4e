import assert from 'node:assert/strict'
import { on } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { msOf, taploop } from '../features/command.mjs'
import { alone, linear } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

const cases = [500, 5000]
const steps = 20

export default {
  ...alone,
  about: `Stored sessions of ${steps} steps each, in the file cache. The command is timed from its start to its list, or to the picker's first frame, and then from a typed word to the frame that has only its match.`,
  caseTitle: 'Sessions',
  cases,
  columns: {
    listMs: '`taploop sessions`, ms',
    pickerMs: '`taploop --resume`, ms',
    filterMs: 'Typing a word, ms',
  },
  targets: [linear('Time a session, picker', 'sessionMs', cases)],
  prepare: ({ project }) => writeFiles(project, steps),

  async sample(job) {
    const { size, home, run } = job
    await run({ profile: undefined })
    const log = readFileSync(join(home, 'sessions/seed.jsonl'), 'utf8')
    for (let copy = 1; copy < size; copy++) {
      const text = log.replace('"seed"', `"s${copy}"`).replace('"Bench task', `"Job${copy}: task`)
      writeFileSync(join(home, `sessions/s${copy}.jsonl`), text)
    }
    await taploop({ ...job, profile: undefined }, ['--version'])

    const listMs = await msOf(async () => {
      const { stdout } = await taploop(job, ['sessions'])
      assert.equal(stdout.match(/\t(Job\d+:|Bench) task/g).length, size)
    })
    const terminal = new URL('../features/terminal.mjs', import.meta.url).href
    const running = taploop(job, ['--resume', '--trust'], ['--import', terminal])
    const { stdin, stdout } = running.child
    const frames = on(stdout, 'data', { close: ['end'] })
    async function shown(pattern) {
      for (let text = ''; !pattern.test(text); ) {
        const { done, value } = await frames.next()
        if (done) assert.fail(`The picker never showed ${pattern}: ${(await running).stdout}`)
        text += value
      }
    }
    const pickerMs = await msOf(() => shown(new RegExp(`\\(1/${size}\\)`)))
    const filterMs = await msOf(() => stdin.write('job17:') && shown(/Job17: task/))
    stdin.end('\x03')
    await running
    return { listMs, pickerMs, filterMs, sessionMs: pickerMs / size }
  },

  async measure({ startEngine }) {
    const engine = await startEngine()
    await engine.visit(steps, { id: 'seed' })
    await engine.close()
  },
}
