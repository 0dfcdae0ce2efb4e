import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout } from 'node:timers/promises'
import { cheaperThanPi } from '../harness/scaling.mjs'
import { times, writeFiles } from '../model/work.mjs'

const resolution = 10

export default {
  about:
    'Sessions open at once in one engine, take 10 steps each, and close. A stall counts once in the percentile, however long it is.',
  caseTitle: 'Sessions',
  cases: [200],
  columns: {
    cpuS: 'CPU s',
    peakMb: 'Peak MB',
    delayMs: 'Event-loop delay p99, ms',
    stallMs: 'Longest delay, ms',
  },
  targets: [
    cheaperThanPi('CPU', 'cpuS', 200, 2.5, 4),
    cheaperThanPi('Peak memory', 'peakMb', 200, 2, 3),
    { text: 'Event-loop delay p99, ms', value: ({ own }) => own('delayMs', 200), aim: 50 },
  ],
  prepare: ({ project }) => writeFiles(project, 10),

  async measure({ size, startEngine, timed, peakMb }) {
    const engine = await startEngine()
    await engine.visit(1)
    const baseMb = peakMb()
    const delay = monitorEventLoopDelay({ resolution })
    const { cpuMs } = await timed(async () => {
      // The monitor records the time between two of its ticks, so it needs one on each side.
      delay.enable()
      await setTimeout(2 * resolution)
      await Promise.all(times(size, () => engine.visit(10)))
      await setTimeout(2 * resolution)
      delay.disable()
    })
    await engine.close()
    return {
      cpuS: cpuMs / 1000,
      baseMb,
      peakMb: peakMb(),
      delayMs: delay.percentile(99) / 1e6 - resolution,
      stallMs: delay.max / 1e6 - resolution,
    }
  },
}
