import { heapFlags } from '../harness/probes.mjs'
import { cheaperThanPi } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

const count = 100

export default {
  about: `What an open session holds after 10 steps: the growth over ${count} sessions that follow 20 others.`,
  flags: heapFlags,
  samples: 1,
  columns: { totalKb: 'Heap and buffers, KB', heapKb: 'Heap alone, KB' },
  targets: [cheaperThanPi('Heap and buffers', 'totalKb', '', 1, 2)],
  prepare: ({ project }) => writeFiles(project, 10),

  async measure({ startEngine, timed, retained, snapshot }) {
    const engine = await startEngine()
    const sessions = []
    async function add(number) {
      for (let added = 0; added < number; added++) {
        sessions.push(await engine.open())
        await sessions.at(-1).work(10)
      }
    }
    await add(20)
    const before = await retained()
    await timed(() => add(count))
    const after = await retained()
    snapshot()
    for (const session of sessions) await session.close?.()
    await engine.close()
    const kb = kind => (after[kind] - before[kind]) / count / 1000
    return { totalKb: kb('total'), heapKb: kb('heap') }
  },
}
