import { statfs } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { type ActiveAgent, messageOf } from 'taploop'
import {
  type DiskAccess,
  type FileState,
  inOrder,
  type RewindGap,
  type TaskInfo,
  Tools,
} from 'taploop/kit'
import { liesIn } from 'taploop/kit/workspace'
import { doubtOf, names, type Run, type Task } from './authorship.ts'
import { Baseline, type Found, isKept, wasMoved } from './baseline.ts'
import { Copies } from './copies.ts'
import type { WritingCommand } from './effects.ts'
import { leftToEdits, recordFound } from './found.ts'
import { changing, type Setup } from './setup.ts'
import { Tree } from './tree.ts'

/** A session that runs no command for this long gives its baseline up. */
const idleMs = 600_000

/**
 * Finds what commands change, by a look at the workspace before and after each. What changes while
 * none runs is somebody else's work, and only moves the baseline.
 */
export class Watcher {
  readonly #setup: Setup
  readonly #disk: DiskAccess
  /** The commands whose calls are running. */
  readonly #calls = new Map<WritingCommand, Run>()
  readonly #tasks = new Map<string, Task>()
  /** How edits have left files since the last look, while a command was running. */
  readonly #edited = new Map<string, FileState>()
  /** Who last ran a command. The gate says for it which files are secrets. */
  #agent: ActiveAgent | undefined
  #baseline: Baseline | undefined
  /** The size of the copies after the first look at everything. */
  #firstSize: number | undefined
  /** The running commands may have changed something that no look has found. */
  #missed = false
  /** The workspace was too large, and is not looked at before this time. */
  #pausedUntil = 0
  #idle: NodeJS.Timeout | undefined
  /** How many looks are running or waiting. */
  #looks = 0
  /** The turn in which it last looked ahead. */
  #preparedIn: string | undefined
  #isClosed = false

  constructor(setup: Setup, disk: DiskAccess) {
    this.#setup = setup
    this.#disk = disk
  }

  /** Whether a command is running that may write. */
  get isBusy(): boolean {
    return this.#calls.size + this.#tasks.size > 0
  }

  /** Whether the looks have found all that the latest commands changed. */
  get isComplete(): boolean {
    return !this.#missed
  }

  /** Makes the baseline while the turn goes on, for a command that is likely to come. */
  prepare(agent: ActiveAgent): void {
    if (this.#baseline || this.#looks > 0 || this.isBusy || this.#isClosed) return
    if (this.#preparedIn === agent.turnId) return
    this.#preparedIn = agent.turnId
    // Not in order with the session's changes, since no edit is to wait for it.
    void this.#look(agent).catch(() => {})
  }

  /** Runs a call between two looks. */
  async around<Value>(
    command: WritingCommand,
    agent: ActiveAgent,
    run: () => Promise<Value>,
  ): Promise<Value> {
    const running = await inOrder(this.#setup, async () => {
      // A look that ran ahead may fail, and is then made again.
      await inOrder(this, async () => {})
      if (!this.isBusy) this.#missed = false
      await this.#look(agent)
      agent.signal.throwIfAborted()
      const running: Run = { command, turn: agent.signal, called: Date.now() }
      this.#calls.set(command, running)
      return running
    })
    try {
      return await run()
    } finally {
      running.returned = Date.now()
      await this.#end(command, () => this.#calls.delete(command))
    }
  }

  /** A command has become a task. It is one of the running calls', unless it only reads. */
  taskStarted(id: string): void {
    const [command, call] = [...this.#calls].at(-1) ?? []
    if (command && call) this.#tasks.set(id, { command, turn: call.turn })
  }

  /** Gives the gap that the task leaves in this turn, if it was watched. */
  taskEnded({ id, status }: TaskInfo): Promise<RewindGap> | undefined {
    const task = this.#tasks.get(id)
    if (!task) return undefined
    const { command } = task
    task.finished = status !== 'stopped'
    const ended = this.#end(command, () => this.#tasks.delete(id))
    return ended.then(() => ({ ...command.gap, ...(this.#sawAll(command) && { recorded: true }) }))
  }

  /** Records what running commands have done so far. Call it in order with the session's changes. */
  async catchUp(only?: string): Promise<void> {
    if (this.isBusy && this.#agent) await this.#look(this.#agent, only)
  }

  /** An edit has been recorded, and is not to be found again as a command's work. */
  edited(path: string, state: FileState): void {
    if (this.isBusy) this.#edited.set(path, state)
  }

  /** Whether the last look would have seen a change of this path. */
  sees(path: string): boolean {
    return this.#baseline?.tree.at(path) !== undefined
  }

  /** Whether all at some paths in the workspace is in the baseline, and would fit in the session. */
  canRestore(paths: readonly string[], agent: ActiveAgent): Promise<boolean> {
    const { contents, limits } = this.#setup
    return inOrder(this.#setup, async () => {
      // All of it the first time, since a workspace that is too large is not watched at all.
      const isAll = this.#firstSize === undefined || paths.length > 1
      await this.#look(agent, isAll ? undefined : paths[0])
      const wholes = paths.map(path => this.#baseline?.tree.whole(path))
      const all = wholes.flatMap(whole => whole ?? [])
      if (wholes.includes(undefined) || !all.every(({ state }) => isKept(state))) return false
      // At worst nothing compresses, and it is stored in base64.
      const size = all.reduce((sum, each) => sum + (each.state?.type === 'file' ? each.size : 0), 0)
      return size * 1.4 + all.length * 20 <= contents.room - limits.maxSessionBytes * leftToEdits
    })
  }

  close(): Promise<void> {
    this.#isClosed = true
    const release = (): Promise<void> => inOrder(this, () => this.#release())
    return inOrder(this.#setup, () => this.catchUp().finally(release))
  }

  /** A watch misses what an unknown program may do: a write by memory map, or by a link outside. */
  #trustsWatches(): boolean {
    const { root } = this.#setup.workspace
    const isKnown = ({ spelledOut, written }: WritingCommand): boolean =>
      spelledOut && written.every(path => liesIn(root, path))
    return this.#tasks.size === 0 && [...this.#calls.keys()].every(isKnown)
  }

  /** A job that a line leaves behind may write after the last look. */
  #sawAll({ startsJob }: WritingCommand): boolean {
    return this.isComplete && !startsJob
  }

  /** A store that fails here fails the turn, and must not hide that the call has run. */
  #end(command: WritingCommand, forget: () => void): Promise<void> {
    return inOrder(this.#setup, async () => {
      await this.catchUp().finally(forget)
      const isTask = [...this.#tasks.values()].some(task => task.command === command)
      if (isTask || this.#calls.has(command) || !this.#sawAll(command)) return
      await this.#setup.main.append({ type: 'checkpoint.recorded', subject: command.gap.subject })
    }).catch(() => {})
  }

  #look(agent: ActiveAgent, only?: string): Promise<void> {
    this.#looks++
    return inOrder(this, () => this.#lookNow(agent, only)).finally(() => this.#looks--)
  }

  async #lookNow(agent: ActiveAgent, only?: string): Promise<void> {
    const { limits, main } = this.#setup
    const { isBusy } = this
    this.#agent = agent
    // The copies of what files held earlier are freed by starting anew.
    const { size = 0, maxBytes = 0 } = this.#baseline?.copies ?? {}
    const isSpent = size - (this.#firstSize ?? size) > maxBytes / 4 || this.#baseline?.tree.isFull
    if (!isBusy && isSpent) await this.#release()
    const now = Date.now()
    const isPaused = now < this.#pausedUntil
    if (isPaused || (isBusy && !this.#baseline)) this.#missed = true
    if (isPaused) return
    this.#releaseWhenIdle()

    try {
      this.#baseline ??= await this.#newBaseline()
      const { copies, tree } = this.#baseline
      const terms = { forCommand: isBusy, isQuick: this.#trustsWatches(), only }
      const { found, incomplete } = await this.#baseline.update(agent, terms)
      if (tree.isFull && !isBusy) {
        this.#pausedUntil = Date.now() + idleMs
        throw new Error(`it has over ${limits.maxWatchedFiles} files and folders (maxWatchedFiles)`)
      }
      if (incomplete && isBusy) this.#missed = true
      const changes = found.flatMap(each => this.#attribute(each, now))
      if (changes.length > 0) await recordFound(this.#setup, copies, changes)
      if (only !== undefined) return
      this.#edited.clear()
      this.#firstSize ??= copies.size
    } catch (error) {
      this.#missed = true
      await this.#release()
      if (error === agent.signal.reason) return
      const message = `Checkpoints cannot record what commands change in this workspace: ${messageOf(error)}`
      main.emit({ type: 'diagnostic', level: 'warning', code: 'commands_not_recorded', message })
    }
  }

  /** The change as a command's, unless an edit or a redirect records it. */
  #attribute(found: Found, now: number): Found[] {
    const { contents, limits, main } = this.#setup
    const { path, after, fromElsewhere } = found
    const before = this.#edited.get(path) ?? found.before
    this.#edited.delete(path)
    const change = { ...found, before }
    const [runs, tasks] = [[...this.#calls.values()], [...this.#tasks.values()]]
    const doubt = doubtOf(change, { runs, tasks, now, trustedMs: limits.trustedMs })
    const declared = main.state(changing).get(path)
    if (declared) {
      const isRedirect = runs.some(({ command }) => names(command, path))
      if (fromElsewhere || (isRedirect && doubt.uncertain)) declared.uncertain = true
      if (isRedirect) declared.presumed ??= doubt.presumed
      declared.relinked ??= found.relinked
      const isSecret = after.type === 'secret' && contents.holds(after)
      declared.left = isSecret || wasMoved(after) ? after : undefined
      return []
    }
    if (contents.unchanged(before, after)) return []
    return [{ ...change, ...doubt, ...(fromElsewhere && { uncertain: true }) }]
  }

  async #newBaseline(): Promise<Baseline> {
    const { workspace, limits } = this.#setup
    const without = limits.home && (await workspace.realPath(limits.home).catch(() => undefined))
    const tree = new Tree(workspace, this.#disk, { maxEntries: limits.maxWatchedFiles, without })
    const file = await limits.newFile()
    // Logs need the disk more, and so do the other sessions of a server.
    const free = await statfs(limits.home ?? tmpdir()).catch(() => undefined)
    const share = free ? (free.bavail * free.bsize) / 10 : Infinity
    const copies = new Copies(file, Math.min(limits.maxCopiedBytes, share))
    return new Baseline(this.#setup, this.#disk, tree, copies)
  }

  #releaseWhenIdle(): void {
    clearTimeout(this.#idle)
    const release = async (): Promise<void> =>
      this.isBusy || this.#looks > 0 ? undefined : this.#release()
    this.#idle = setTimeout(() => inOrder(this.#setup, release), idleMs).unref()
  }

  async #release(): Promise<void> {
    const { copies, tree } = this.#baseline ?? {}
    tree?.close()
    clearTimeout(this.#idle)
    this.#baseline = undefined
    this.#firstSize = undefined
    await copies?.close().catch(() => {})
  }
}

const watchers = new WeakMap<Setup, Watcher>()

/** A session's watcher, unless its workspace gives no way to find what commands change. */
export function watch(setup: Setup): Watcher | undefined {
  const { disk } = setup.workspace
  if (disk && !watchers.has(setup)) watchers.set(setup, new Watcher(setup, disk))
  return watchers.get(setup)
}

/** Gets ready for a command, in a session that has shown that it writes. */
export function prepare(setup: Setup, agent: ActiveAgent): void {
  if (setup.optional(Tools)?.get('Bash', agent)) watch(setup)?.prepare(agent)
}

/** A session's watcher, if it has been needed yet. */
export function watcherOf(setup: Setup): Watcher | undefined {
  return watchers.get(setup)
}

/** Waits until what commands have changed so far is recorded. */
export async function caughtUp(setup: Setup): Promise<void> {
  const watcher = watcherOf(setup)
  if (watcher?.isBusy) await inOrder(setup, () => watcher.catchUp())
}

/** The service's `canRestore`. */
export async function canRestore(
  setup: Setup,
  given: string | readonly string[],
  agent: ActiveAgent,
): Promise<boolean> {
  const { workspace } = setup
  try {
    const existing = new Set<string>()
    for (const each of [given].flat()) {
      // The system follows a link that has a slash after it.
      const isFollowed = /(^|[\\/])\.{0,2}$/.test(each)
      const path = isFollowed
        ? await workspace.realPath(each)
        : join(await workspace.realPath(dirname(each)), basename(each))
      if (!liesIn(workspace.root, path)) return false
      if ((await workspace.realPath(path)) !== path || (await workspace.stat(path)))
        existing.add(path)
    }
    return existing.size === 0 || ((await watch(setup)?.canRestore([...existing], agent)) ?? false)
  } catch {
    return false
  }
}
