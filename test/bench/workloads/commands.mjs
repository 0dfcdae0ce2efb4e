import { execFile, execFileSync } from 'node:child_process'
import { appendFileSync, readFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { besidePi, cheaperThanPi } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

const steps = 150
/** Before one of `repository` may run, the gate asks git or ripgrep what it would show and run. */
const commands = {
  files: [
    step => [`echo step ${step}`, `step ${step}`],
    step => [`cat file-${step}.txt`, `File ${step}, line 32:`],
    step => [`grep -n 'line 7:' file-${step}.txt`, `7:File ${step}, line 7:`],
    step => [`ls file-${step}.txt`, `file-${step}.txt`],
    step => [`grep line file-${step}.txt | head -3`, `File ${step}, line 3:`],
  ],
  repository: [
    step => [`git status --short file-${step}.txt`, `AM file-${step}.txt`],
    step => [`git diff file-${step}.txt`, `+Change ${step}`],
    step => [`git ls-files file-${step}.txt`, `file-${step}.txt`],
    step => [`grep -rn --include='*.txt' 'File ${step}, line 7:' .`, `file-${step}.txt:7:`],
  ],
}
const commandOf = (kind, step) => commands[kind][step % commands[kind].length](step)
const scriptOf = kind => (step, tools) => {
  const [command, output] = commandOf(kind, step)
  return { ...tools.bash(command), expect: [output] }
}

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
  caseTitle: 'Of',
  cases: Object.keys(commands),
  targets: Object.keys(commands).map(kind =>
    cheaperThanPi(`Time a step, ${kind},`, 'wallMs', kind, 1.2, 2),
  ),
  scripts: { files: scriptOf('files'), repository: scriptOf('repository') },

  prepare({ project, size }) {
    writeFiles(project, steps)
    if (size !== 'repository') return
    for (const args of [
      ['init', '--quiet'],
      ['add', '.'],
    ])
      execFileSync('git', args, { cwd: project })
    for (let step = 1; step <= steps; step++)
      appendFileSync(`${project}/file-${step}.txt`, `Change ${step}\n`)
  },

  async measure({ startEngine, timed, size }) {
    const engine = await startEngine()
    const session = await engine.open()
    await session.work(1)
    const first = await timed(() => session.work(1, size), 'first')
    const { wallMs, cpuMs } = await timed(() => session.work(steps, size))
    await engine.close()
    const programsMs = childrenMs() / (steps + 1)

    const started = performance.now()
    for (let step = 1; step <= steps; step++)
      await promisify(execFile)('bash', ['-c', commandOf(size, step)[0]])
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
