import { randomUUID } from 'node:crypto'
import { PassThrough } from 'node:stream'
import { isDeepStrictEqual } from 'node:util'
import type { Agent } from 'taploop'
import type { Process } from 'taploop/kit'
import type { Environment } from './environment.ts'
import { MarkedStream } from './marked-stream.ts'
import type { Processes } from './processes.ts'
import { closeInherited } from './programs.ts'
import { Spare } from './spare.ts'
import type { Program } from './tree.ts'

/**
 * For bash 3.2. Its input is fields that end with NUL: for each program their number, its folder, its
 * file and its arguments. After a program's output comes a mark, and after its errors two marks with
 * its status between them. A first mark ends what bash itself says as it starts.
 */
const script = String.raw`${closeInherited}
exec 3>&2 2>/dev/null
printf '\036%s\037' "$1" >&3
while read -r -d '' __taploop_count; do
  __taploop_words=()
  while ((__taploop_count--)); do
    LC_ALL=C IFS= read -r -d '' __taploop || exit
    __taploop_words+=("$__taploop")
  done
  (
    exec </dev/null 2>&3 3>&-
    cd -P -- "${'$'}{__taploop_words[0]}" || exit 126
    unset -v OLDPWD
    exec "${'$'}{__taploop_words[@]:1}"
  )
  __taploop=$?
  printf '\036%s\037' "$1"
  printf '\036%s\037%s\036%s\037' "$1" $__taploop "$1" >&3
done
`

interface Shell {
  readonly process: Process
  readonly env: Environment
  readonly mark: Buffer
  readonly stdout: MarkedStream
  readonly stderr: MarkedStream
}

const dismiss = ({ process }: Shell): void => process.stdin?.end()

/**
 * Starts programs that leave nothing running from a small bash, one after the other. That costs a
 * fraction of a fork of the engine and a supervisor for each.
 */
export class Launcher {
  readonly #spare = new Spare(dismiss)
  readonly #processes: Processes
  readonly #agent: Agent

  constructor(processes: Processes, agent: Agent) {
    this.#processes = processes
    this.#agent = agent
  }

  /** `bash` is the path of bash. */
  async start(program: Program, bash: string): Promise<Process> {
    const { file, args, cwd, env } = program
    await this.#processes.check(program)
    let kept = this.#spare.take()
    if (kept && !isDeepStrictEqual(kept.env, env)) kept = void dismiss(kept)
    const shell = kept ?? (await this.#startShell(bash, env))
    const fields = [args.length + 2, cwd, file, ...args]
    shell.process.stdin?.write(Buffer.from(`${fields.join('\0')}\0`))

    const [stdout, stderr] = [new PassThrough(), new PassThrough()]
    let [isOver, isStopped, status] = [false, false, '']
    const started = Promise.resolve(kept ?? shell.stderr.readTo(shell.mark, () => {}))
    const told = started
      .then(() => forward(shell.stderr, shell.mark, stderr))
      .then(() =>
        shell.stderr.readTo(shell.mark, bytes => {
          status += bytes
        }),
      )
    void Promise.all([told, forward(shell.stdout, shell.mark, stdout)]).then(marks => {
      isOver = marks.every(Boolean) && !isStopped
      if (isOver) this.#spare.keep(shell, this.#agent)
      else dismiss(shell)
    })
    return {
      stdout,
      stderr,
      exited: told.then(is => (is ? { code: Number(status), signal: null } : shell.process.exited)),
      async stop() {
        isStopped = true
        if (!isOver) await shell.process.stop()
      },
    }
  }

  async #startShell(file: string, env: Environment): Promise<Shell> {
    const id = randomUUID()
    const args = ['--norc', '-p', '-c', script, 'taploop', id]
    const process = await this.#processes.start({ file, args, cwd: '/', env, keepsInput: true })
    const [stdout, stderr] = [new MarkedStream(process.stdout), new MarkedStream(process.stderr)]
    const shell = { process, env, mark: Buffer.from(`\x1e${id}\x1f`), stdout, stderr }
    void process.exited.then(() => this.#spare.drop(shell))
    return shell
  }
}

/** Passes bytes on up to the mark, as fast as they are read, and says whether the mark came. */
function forward(from: MarkedStream, mark: Buffer, to: PassThrough): Promise<boolean> {
  let resume = (): void => {}
  to.on('drain', () => resume()).on('close', () => resume())
  const write = async (bytes: Buffer): Promise<void> => {
    if (to.write(bytes) || to.destroyed) return
    await new Promise<void>(resolve => {
      resume = resolve
    })
  }
  return from.readTo(mark, write).finally(() => to.end())
}
