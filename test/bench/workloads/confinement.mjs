import { alone, linear } from '../harness/scaling.mjs'
import checkpoints from './checkpoints.mjs'
import { childrenMs } from './commands.mjs'

const calls = 20
const cases = [2000, 20_000]

export default {
  ...alone,
  about:
    'A short command in the mode `sandboxed`, without checkpoints, in a repository with a folder for every 20 files. The first command also starts the sandbox. The last column is the same command with the plugin `sandbox`.',
  caseTitle: 'Files',
  cases,
  columns: {
    firstMs: 'First command, ms',
    laterMs: 'Later commands, ms',
    cpuMs: "The engine's CPU in those, ms",
    programsMs: "Other programs' CPU in those, ms",
    pluginMs: 'With the plugin, ms',
  },
  targets: [
    linear('First command, time a file', 'firstMsAFile', cases),
    linear('Later commands, time a file', 'laterMsAFile', cases),
  ],
  scripts: { look: checkpoints.scripts.look },
  prepare: checkpoints.prepare,

  async measure({ startEngine, timed, size }) {
    async function timesWith(name, options) {
      const engine = await startEngine({ checkpoints: false, ...options })
      const session = await engine.open()
      await session.work(1)
      const first = await timed(() => session.work(1, 'look'), `${name}-first`)
      const before = childrenMs()
      const later = await timed(() => session.work(calls, 'look'), `${name}-later`)
      const programsMs = (childrenMs() - before) / calls
      await engine.close()
      const [firstMs, laterMs] = [first.wallMs, later.wallMs / calls]
      return { firstMs, laterMs, cpuMs: later.cpuMs / calls, programsMs }
    }
    const mode = await timesWith('mode', { permissions: { mode: 'sandboxed' } })
    const plugin = await timesWith('plugin', { sandbox: {} })
    return {
      ...mode,
      firstMsAFile: mode.firstMs / size,
      laterMsAFile: mode.laterMs / size,
      pluginMs: plugin.laterMs,
    }
  },
}
