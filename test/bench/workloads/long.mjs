import { cheaperThanPi } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

export default {
  about:
    'One turn, after a one-step session has loaded the code. Each step streams 20 deltas and reads a 2 KB file.',
  caseTitle: 'Steps',
  cases: [50, 500],
  columns: { cpuMs: 'CPU ms a step', peakMb: 'Peak MB' },
  targets: [
    cheaperThanPi('CPU a step at 500', 'cpuMs', 500, 5),
    {
      text: 'CPU a step at 500 ÷ at 50',
      value: ({ own }) => own('cpuMs', 500) / own('cpuMs', 50),
      must: 1.25,
    },
    {
      text: "CPU a step at 500 ÷ the floor's",
      value: ({ own, peer }) => own('cpuMs', 500) / peer('floor', 'cpuMs', 500),
      aim: 2,
    },
  ],
  prepare: ({ project, size }) => writeFiles(project, size),

  async measure({ size, startEngine, timed, peakMb }, options) {
    const engine = await startEngine(options)
    await engine.visit(1)
    const session = await engine.open()
    const { cpuMs } = await timed(() => session.work(size))
    await engine.close()
    return { cpuMs: cpuMs / size, peakMb: peakMb() }
  },
}
