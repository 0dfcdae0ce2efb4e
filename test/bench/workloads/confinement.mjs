import { alone } from '../harness/scaling.mjs'
import checkpoints from './checkpoints.mjs'
import { childrenMs } from './commands.mjs'

const calls = 20

export default {
  ...alone,
  about:
    'The wall time that the mode `sandboxed` adds to a short command, without checkpoints, in a repository with a folder for every 20 files. The first command also starts the sandbox.',
  caseTitle: 'Files',
  cases: [100, 20_000],
  columns: {
    firstMs: 'First command, ms',
    laterMs: 'Later commands, ms',
    cpuMs: "The engine's CPU in those, ms",
    programsMs: "Other programs' CPU in those, ms",
  },
  scripts: { look: checkpoints.scripts.look },
  prepare: checkpoints.prepare,

  async measure({ startEngine, timed }) {
    async function timesIn(mode) {
      const engine = await startEngine({ checkpoints: false, permissions: { mode } })
      const session = await engine.open()
      const first = await timed(() => session.work(1, 'look'), `${mode}-first`)
      const before = childrenMs()
      const later = await timed(() => session.work(calls, 'look'), `${mode}-later`)
      const programsMs = (childrenMs() - before) / calls
      await engine.close()
      return {
        firstMs: first.wallMs,
        laterMs: later.wallMs / calls,
        cpuMs: later.cpuMs / calls,
        programsMs,
      }
    }
    await timesIn('accept-edits')
    const [without, added] = [await timesIn('accept-edits'), await timesIn('sandboxed')]
    for (const name of Object.keys(added)) added[name] -= without[name]
    return added
  },
}
