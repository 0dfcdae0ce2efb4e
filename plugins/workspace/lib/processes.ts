import { PassThrough, type Readable } from 'node:stream'
import { messageOf, TaploopError } from 'taploop'
import type { Process } from 'taploop/kit'
import { withoutKeys } from './environment.ts'
import { startPosixTree } from './posix-tree.ts'
import { fileInfo } from './read.ts'
import type { Program, Tree } from './tree.ts'
import { startWindowsTree } from './windows-tree.ts'

const startTree = process.platform === 'win32' ? startWindowsTree : startPosixTree
const maxPollMs = 30_000

/** The programs that one session has started, for as long as anything of them is left. */
export class Processes {
  readonly #trees = new Set<Promise<Tree>>()
  #closed = false
  #started = 0
  #nextLook = 0

  /** Whether any program, or a job that one has left, was there when that was last looked at. */
  isRunning(): boolean {
    const now = Date.now()
    if (this.#trees.size > 0 && now >= this.#nextLook) {
      // Nothing tells of a job's end, and a look reads the whole table of processes.
      this.#nextLook = now + Math.min(now - this.#started, maxPollMs)
      for (const tree of this.#trees) tree.then(each => each.releaseIfEmpty?.()).catch(() => {})
    }
    return this.#trees.size > 0
  }

  /** Throws if a program cannot be started. */
  async check({ file, args, cwd }: Program): Promise<void> {
    if (args.some(arg => arg.includes('\0')))
      throw new TaploopError('spawn_failed', `Cannot start ${file}: it was given a NUL character.`)
    if ((await fileInfo(cwd))?.type !== 'folder')
      throw new TaploopError('not_a_folder', `Cannot start ${file} in ${cwd}: no such folder.`)
    if (this.#closed)
      throw new TaploopError('session_closed', `Cannot start ${file}: the session is closed.`)
  }

  async start(program: Program): Promise<Process> {
    const { file, env, keepsInput } = program
    const input = program.input ?? (keepsInput ? new Uint8Array() : undefined)
    await this.check(program)
    const starting = startTree({ ...program, input, env: withoutKeys(env) })
    this.#trees.add(starting)
    this.#started = Date.now()
    const tree = await starting.catch(cause => {
      this.#trees.delete(starting)
      throw new TaploopError('spawn_failed', `Cannot start ${file}: ${messageOf(cause)}`, { cause })
    })
    const { child } = tree
    child.once('close', () => tree.stop().then(() => this.#trees.delete(starting)))
    // A program is free not to read its input.
    const stdin = child.stdin?.on('error', () => {})
    if (keepsInput) stdin?.write(input)
    else stdin?.end(input)
    return {
      ...(keepsInput && stdin && { stdin }),
      stdout: buffered(child.stdout as Readable),
      stderr: buffered(child.stderr as Readable),
      exited: tree.exited,
      stop: () => tree.stop(),
      count: tree.count?.bind(tree),
    }
  }

  /** Stops everything, and drops pipes that nobody read or that an unreachable process holds. */
  async close(): Promise<void> {
    this.#closed = true
    const closing = [...this.#trees].map(async starting => {
      const tree = await starting
      await tree.stop()
      for (const stream of tree.child.stdio) stream?.destroy()
    })
    await Promise.allSettled(closing)
  }
}

/** Node discards the output of a child that exits before anybody reads, so this reads at once. */
function buffered(pipe: Readable): Readable {
  const output = pipe.pipe(new PassThrough())
  pipe.on('error', () => {}).once('close', () => output.end())
  return output.once('close', () => pipe.destroy())
}
