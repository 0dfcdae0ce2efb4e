import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { besidePi, cheaperThanPi, linear } from '../harness/scaling.mjs'
import { times } from '../model/work.mjs'

const steps = 150
const lineOf = (number, value) => `export const setting${number} = ${value} // the usual remark\n`
const edited = step => step * 13

export default {
  ...besidePi,
  about: `${steps} steps that each change one line of a file, which was read first. Taploop is in the mode \`accept-edits\`, and keeps checkpoints.`,
  caseTitle: 'File, KB',
  cases: [100, 1000],
  columns: { cpuMs: 'CPU ms a step', wallMs: 'ms a step', peakMb: 'Peak MB' },
  targets: [
    cheaperThanPi('CPU a step at 100 KB', 'cpuMs', 100, 2, 4),
    linear('CPU a KB', 'kbUs', [100, 1000]),
  ],
  scripts: {
    open: (_step, tools) => ({ ...tools.read('large.ts'), expect: ['setting1 = '] }),
    edit: (step, tools) => ({
      ...tools.edit('large.ts', `setting${edited(step)} = 0`, `setting${edited(step)} = ${step}`),
      expect: ['large.ts'],
    }),
  },

  async measure({ size, startEngine, timed, peakMb }) {
    const lines = times(size * 20, number => lineOf(number, 0))
    writeFileSync('large.ts', lines.join(''))
    const engine = await startEngine({ permissions: { mode: 'accept-edits' } })
    const session = await engine.open()
    await session.work(1, 'open')
    const { wallMs, cpuMs } = await timed(() => session.work(steps, 'edit'))
    await engine.close()
    for (let step = 1; step <= steps; step++) lines[edited(step) - 1] = lineOf(edited(step), step)
    assert(readFileSync('large.ts', 'utf8') === lines.join(''), 'The file is not as it should be.')
    return {
      kbUs: (cpuMs * 1000) / steps / size,
      cpuMs: cpuMs / steps,
      wallMs: wallMs / steps,
      peakMb: peakMb(),
    }
  },
}
