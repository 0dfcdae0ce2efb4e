import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { diskOf, finish, modelsAt, startTaploop, withModel } from '../features/engine.mjs'
import { alone, linear } from '../harness/scaling.mjs'
import { linesOf, times } from '../model/work.mjs'

const cases = [100, 1000]
const passes = 3

export default {
  ...alone,
  about: `Turns that each read five files of 20 KB, until the window has filled and been summarised ${passes} times. A pass is timed from its first event to its last. One \`/compact\` follows.`,
  caseTitle: 'Window, thousand tokens',
  cases,
  columns: {
    passMs: 'A pass, ms',
    passCpuMs: 'A pass, CPU ms',
    manualMs: '`/compact`, ms',
    stepMs: 'CPU ms a step, passes included',
    diskRatio: 'Stored ÷ read',
    peakMb: 'Peak MB',
  },
  targets: [
    linear('CPU of a pass for its window', 'unitMs', cases),
    linear('Disk', 'diskRatio', cases),
  ],
  sample: withModel,

  async measure({ size, project, own, timed, peakMb }) {
    const engine = await startTaploop(own, {
      models: modelsAt(own.url, { contextWindow: size * 1000 }),
    })
    const session = await engine.openSession({ cwd: project })
    const [marks, methods] = [[], []]
    session.on(({ type, method }) => {
      if (!type.startsWith('compaction.')) return
      const { user, system } = process.cpuUsage()
      marks.push({ wall: performance.now(), cpu: (user + system) / 1000 })
      if (method) methods.push(method)
    })
    let [turns, bytes] = [0, 0]
    async function turn() {
      for (let file = 1; file <= 5; file++) {
        const text = times(10, part => linesOf(`${turns}.${file}.${part}`).join('\n')).join('\n')
        writeFileSync(`file-${file}.txt`, text)
        bytes += text.length
      }
      turns++
      await finish(session, 'Read 5 files.')
    }
    const all = await timed(async () => {
      while (methods.length < passes && turns < size) await turn()
    })
    await turn()
    const manual = await timed(() => finish(session, '/compact'), 'manual')
    assert.deepEqual(methods, Array(passes + 1).fill('summary'))
    await engine.close()
    const mean = clock =>
      times(passes, pass => marks[2 * pass - 1][clock] - marks[2 * pass - 2][clock]).reduce(
        (sum, ms) => sum + ms / passes,
        0,
      )
    return {
      passMs: mean('wall'),
      passCpuMs: mean('cpu'),
      unitMs: mean('cpu') / size,
      manualMs: manual.wallMs,
      stepMs: all.cpuMs / (turns - 1) / 6,
      diskRatio: (diskOf(own.home).kb * 1000) / bytes,
      peakMb: peakMb(),
    }
  },
}
