import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { besidePi, cheaperThanPi } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

const steps = 150
const commands = [
  step => [`echo step ${step}`, `step ${step}`],
  step => [`cat file-${step}.txt`, `File ${step}, line 32:`],
  step => [`grep -n 'line 7:' file-${step}.txt`, `7:File ${step}, line 7:`],
  step => [`ls file-${step}.txt`, `file-${step}.txt`],
  step => [`grep line file-${step}.txt | head -3`, `File ${step}, line 3:`],
]
const commandOf = step => commands[step % commands.length](step)

/** The CPU time of the programs that this process has waited for. Linux counts it in 10 ms. */
export function childrenMs() {
  const fields = readFileSync('/proc/self/stat', 'utf8').split(') ').at(-1).split(' ')
  return 10 * (Number(fields[13]) + Number(fields[14]))
}

export default {
  ...besidePi,
  about: `${steps} steps that each run a short read-only command, under the default permissions. The last column is a bare \`bash -c\` from the same process.`,
  columns: {
    firstMs: 'First call, ms',
    wallMs: 'ms a step',
    cpuMs: "The engine's CPU, ms",
    programsMs: "Other programs' CPU, ms",
    bareMs: 'Bare shell, ms',
  },
  targets: [cheaperThanPi('Time a step', 'wallMs', '', 1.2, 2)],
  scripts: {
    look(step, tools) {
      const [command, output] = commandOf(step)
      return { ...tools.bash(command), expect: [output] }
    },
  },
  prepare: ({ project }) => writeFiles(project, steps),

  async measure({ startEngine, timed }) {
    const engine = await startEngine()
    const session = await engine.open()
    await session.work(1)
    const first = await timed(() => session.work(1, 'look'), 'first')
    const { wallMs, cpuMs } = await timed(() => session.work(steps, 'look'))
    await engine.close()
    const programsMs = childrenMs() / (steps + 1)

    const started = performance.now()
    for (let step = 1; step <= steps; step++)
      await promisify(execFile)('bash', ['-c', commandOf(step)[0]])
    const bareMs = (performance.now() - started) / steps
    return {
      firstMs: first.wallMs,
      wallMs: wallMs / steps,
      cpuMs: cpuMs / steps,
      programsMs,
      bareMs,
    }
  },
}
