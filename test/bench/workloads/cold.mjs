import { cheaperThanPi } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

// The measured process loads this file too, and an import would load Node's lazy parts.
const { rmSync } = process.getBuiltinModule('node:fs')

export default {
  about:
    "From starting the process to the first request's arrival, with a warm file cache. `cli` is `taploop run`, and `pi -p`, each with the compile cache that it keeps.",
  caseTitle: 'Entry',
  cases: ['library', 'cli'],
  samples: 9,
  columns: { ms: 'ms' },
  targets: [
    cheaperThanPi('Library', 'ms', 'library', 4, 6),
    cheaperThanPi('Command', 'ms', 'cli', 2),
  ],
  prepare: ({ project }) => writeFiles(project, 1),

  async sample({ size, engine, round, home, run }) {
    const cli = size === 'cli'
    if (cli && !engine.cli) return
    // Taploop's compile cache lies in its home, and each sample has a new one.
    if (cli || round === 1) await run({ cli, profile: undefined })
    rmSync(`${home}/sessions`, { recursive: true, force: true })
    return { ms: (await run({ cli, wholeProfile: true })).firstRequestMs }
  },

  async measure({ startEngine }) {
    const engine = await startEngine()
    await engine.visit(1)
    await engine.close()
  },
}
