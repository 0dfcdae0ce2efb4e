import { cheaperThanPi } from '../harness/scaling.mjs'

export default {
  about: 'Short turns in one session. Each is one request, whose reply has 20 deltas and no call.',
  engines: ['taploop', 'pi', 'floor'],
  caseTitle: 'Turns',
  cases: [600],
  columns: { cpuMs: 'CPU ms a turn', wallMs: 'ms a turn', peakMb: 'Peak MB' },
  targets: [cheaperThanPi('CPU a turn', 'cpuMs', 600, 4)],

  async measure({ size, startEngine, timed, peakMb }) {
    const engine = await startEngine()
    const session = await engine.open()
    await session.work(0)
    const { wallMs, cpuMs } = await timed(async () => {
      for (let turn = 0; turn < size; turn++) await session.work(0)
    })
    await engine.close()
    return { cpuMs: cpuMs / size, wallMs: wallMs / size, peakMb: peakMb() }
  },
}
