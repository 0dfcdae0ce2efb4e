import { type ChildProcess, spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import type { Duplex } from 'node:stream'
import { setTimeout } from 'node:timers/promises'
import type { Process } from 'taploop/kit'
import { Descendants } from './descendants.ts'
import { isLocal } from './fs.ts'
import {
  currentMoment,
  forksSince,
  isCurrent,
  type Moment,
  type ProcessRow,
} from './process-table.ts'
import { supervisorScript } from './supervisor.ts'
import { exitOf, isUnreaped, type Program, type Tree } from './tree.ts'

const graceMs = 400
/** A process that is another user's, or stuck in the kernel, outlives KILL. */
const killTimeoutMs = 1000
const pollMs = 15
/** `spawn` holds up the main thread until the child is in its folder, so it is given no remote one. */
const enter = 'cd -P "$0" || exit 126; unset OLDPWD; exec "$@"'

/** Starts a program under a supervisor, in a session of its own, which has no terminal. */
export async function startPosixTree({ file, args, cwd, env, input }: Program): Promise<Tree> {
  const id = randomUUID()
  const [start, ...through] = isLocal(cwd) ? [cwd] : ['/', '/bin/sh', '-c', enter, cwd]
  const words = [...through, file, ...args]
  const child = spawn('/bin/sh', ['-c', supervisorScript, 'taploop', id, ...words], {
    cwd: start,
    env,
    detached: true,
    stdio: [input ? 'pipe' : 'ignore', 'pipe', 'pipe', 'pipe'],
  })
  await once(child, 'spawn')
  return new PosixTree(child, id)
}

class PosixTree implements Tree {
  readonly child: ChildProcess
  readonly exited: Process['exited']
  readonly #leader: number
  readonly #control: Duplex
  readonly #descendants: Descendants
  readonly #supervisorGone: Process['exited']
  readonly #watcher: Promise<number>
  #running = true
  #released = false
  #stopped: Promise<void> | undefined

  constructor(child: ChildProcess, id: string) {
    this.child = child
    this.#leader = child.pid as number
    this.#control = child.stdio[3] as Duplex
    this.#descendants = new Descendants(this.#leader, id)
    child.once('exit', () => this.#descendants.reaped())
    this.#supervisorGone = exitOf(child)

    // A supervisor that was killed breaks its line; `supervisorGone` tells of that.
    this.#control.on('error', () => {})
    const lines = createInterface(this.#control)[Symbol.asyncIterator]()
    const nextNumber = (): Promise<number> =>
      lines.next().then(
        ({ value }) => Number(value),
        () => Number.NaN,
      )
    this.#watcher = nextNumber()
    const status = nextNumber().then(code =>
      Number.isNaN(code) ? this.#supervisorGone : { code, signal: null },
    )
    this.exited = Promise.race([status, this.#supervisorGone])
    void this.exited.then(() => {
      this.#running = false
      return this.releaseIfEmpty()
    })
  }

  stop(): Promise<void> {
    this.#stopped ??= this.#stop()
    return this.#stopped
  }

  async releaseIfEmpty(): Promise<void> {
    if (await this.#isEmpty()) this.#release()
  }

  async count(): Promise<number | undefined> {
    const start = currentMoment()
    const count = await this.#count(start)
    if (count !== undefined) this.#descendants.allFoundUpTo(start)
    return count
  }

  /** A process that forks and exits while the table is read is missing from it. */
  async #count(start: Moment): Promise<number | undefined> {
    const first = await this.#members()
    const second = forksSince(start) === 0 ? first : await this.#members()
    return first && second && Math.max(first.length, second.length)
  }

  async #isEmpty(): Promise<boolean> {
    return !this.#running && (await this.#count(currentMoment())) === 0
  }

  async #stop(): Promise<void> {
    await this.#signal('SIGTERM')
    const start = performance.now()
    while (!this.#released && !(await this.#isEmpty())) {
      const waited = performance.now() - start
      if (waited > graceMs) await this.#signal('SIGKILL')
      if (waited > killTimeoutMs) break
      await setTimeout(pollMs)
    }
    this.#release()
    await this.#supervisorGone
  }

  /** The table is read first, while parents still lead to their children. */
  async #signal(signal: NodeJS.Signals): Promise<void> {
    if (this.#released) return
    const members = (await this.#members()) ?? []
    const held = isUnreaped(this.child)
    if (held) send(-this.#leader, signal)
    for (const row of members)
      if (!(held && row.group === this.#leader) && isCurrent(row)) send(row.pid, signal)
  }

  /** Without a table nothing is known while the supervisor lives, and the group is all that is left. */
  async #members(): Promise<ProcessRow[] | undefined> {
    const own = [this.#leader, await this.#watcher]
    try {
      const rows = await this.#descendants.find(() => isUnreaped(this.child))
      return rows.filter(row => !own.includes(row.pid))
    } catch {
      return isUnreaped(this.child) ? undefined : []
    }
  }

  #release(): void {
    if (this.#released) return
    this.#released = true
    // A watcher without its supervisor gets no line, and so ends what is left of the group.
    if (isUnreaped(this.child)) this.#control.end('\n')
    else this.#control.destroy()
  }
}

function send(target: number, signal: NodeJS.Signals): void {
  try {
    process.kill(target, signal)
  } catch {
    // It has just ended, or it is another user's.
  }
}
