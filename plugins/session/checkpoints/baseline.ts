import { randomUUID } from 'node:crypto'
import { basename, dirname } from 'node:path'
import { type ActiveAgent, errorInfo } from 'taploop'
import type { DiskAccess, FileState, FoundChange } from 'taploop/kit'
import { bufferOf, isEarlier } from 'taploop/kit/tools'
import { leasePrefix } from 'taploop/kit/workspace'
import { stateOf, withMode } from './contents.ts'
import type { Copies } from './copies.ts'
import { hiddenAmong, showsSecret } from './secrets.ts'
import type { Setup } from './setup.ts'
import { type Difference, sameStats, type Tree, type TreeEntry, typeOf } from './tree.ts'

/** What is at a path now, and what was there at the last look. */
export interface Found extends FoundChange {
  /** The larger of the two sizes. */
  readonly size: number
  /** When it was last written, unless it is gone or has only come along with its folder. */
  readonly time: number | undefined
  /** The agent may not read it. */
  readonly hidden: boolean
  /** It has been moved here from a place that is not followed, and may be the only copy. */
  readonly fromElsewhere: boolean
}

const absent = { type: 'absent' } as const

/** A rename keeps both. */
const identityOf = ({ ino, birthtimeMs, mtimeMs }: TreeEntry): string =>
  `${ino}:${birthtimeMs || mtimeMs}`

/** The empty folders that a sandbox has put up or taken down, which are no command's work. */
function placeholdersIn(differences: readonly Difference[]): Set<Difference> {
  const folders = differences.filter(({ before, after }) =>
    [before, after].every(entry => !entry || typeOf(entry) === 'folder'),
  )
  const leases = folders.filter(({ path }) => basename(path).startsWith(leasePrefix))
  const paths = new Set(leases.flatMap(({ path }) => [path, dirname(path)]))
  return new Set(folders.filter(({ path }) => paths.has(path)))
}

/** The workspace as it was at the last look: its tree, and a copy of each file that is no secret. */
export class Baseline {
  readonly tree: Tree
  readonly copies: Copies
  readonly #setup: Setup
  readonly #disk: DiskAccess
  /** When the last look at everything began. */
  #time = 0
  /** How much more of the files that the agent may not read is held in memory. */
  #secretRoom = 1_000_000

  constructor(setup: Setup, disk: DiskAccess, tree: Tree, copies: Copies) {
    this.tree = tree
    this.copies = copies
    this.#setup = setup
    this.#disk = disk
  }

  /**
   * Catches up with the workspace, or with `only` that path. With `forCommand`, it gives what has
   * changed. Without, the changes are somebody else's, and an interrupt ends it. `isQuick` trusts
   * the watches on folders.
   */
  async update(
    agent: ActiveAgent,
    { forCommand, isQuick, only }: { forCommand: boolean; isQuick: boolean; only?: string },
  ): Promise<{ found: Found[]; incomplete: boolean }> {
    const since = this.#time
    if (only === undefined) this.#time = Date.now()
    const { differences, incomplete } = await this.tree.scan(isQuick, only)
    const found: Found[] = []
    if (this.tree.isFull && !forCommand) return { found, incomplete }

    const files = differences.filter(({ before, after }) =>
      [before, after].some(entry => entry && typeOf(entry) === 'file'),
    )
    const paths = files.map(({ path }) => path)
    const hidden = await hiddenAmong(this.#setup, paths, this.#setup.workspace.root, agent, {
      areReal: true,
    })
    const origins = new Map<string, Difference>()
    for (const each of files) if (each.before) origins.set(identityOf(each.before), each)

    const placeholders = placeholdersIn(differences)
    // Small files first, so that where room is short it goes to sources rather than to data.
    for (const each of differences.sort((a, b) => (a.after?.size ?? 0) - (b.after?.size ?? 0))) {
      if (!forCommand) agent.signal.throwIfAborted()
      const { path, before, after, firstSeen } = each
      const isChange = forCommand && !firstSeen
      const origin = after && origins.get(identityOf(after))
      const source = origin?.before?.state
      const isHidden = hidden.has(path)
      if (after) {
        // Neither read nor removed, since it is the only copy of a secret, or of what was not kept.
        const isMoved = origin?.path === path ? wasMoved(source) : isChange && !isKept(source)
        after.state =
          isMoved && source
            ? { type: 'omitted', why: 'moved', id: `${after.size}:${after.mtimeMs}` }
            : await this.#stateOf(each, after, isHidden, isChange)
      }
      if (!isChange || placeholders.has(each)) continue
      const isOld = after && after.birthtimeMs > 0 && isEarlier(after.birthtimeMs, since)
      const isLinked = after && typeOf(after) === 'file' && after.nlink > 1
      const isCarried =
        after && (origin?.before?.ctimeMs === after.ctimeMs || isEarlier(after.ctimeMs, since))
      found.push({
        path,
        before: before?.state ?? absent,
        after: after?.state ?? absent,
        ...(isLinked && after.ino !== before?.ino && { relinked: true }),
        size: Math.max(before?.size ?? 0, after?.size ?? 0),
        time: isCarried && !before ? undefined : after?.ctimeMs,
        hidden: isHidden,
        fromElsewhere: Boolean(isOld && !origin && typeOf(after) === 'file'),
      })
    }
    return { found, incomplete }
  }

  async #stateOf(
    { path, before }: Difference,
    entry: TreeEntry,
    isHidden: boolean,
    isChange: boolean,
  ): Promise<FileState> {
    const { contents, limits, main } = this.#setup
    const mode = entry.mode & 0o777
    const type = typeOf(entry)
    if (type === 'folder') return { type, mode }
    if (type === 'other') return { type: 'omitted', why: 'not_a_file' }
    const id = `${entry.size}:${entry.mtimeMs}`
    const unchanged = before && sameStats(before, entry) ? before.state : undefined
    if (unchanged && !isKept(unchanged)) return unchanged
    try {
      if (type === 'link') return { type, target: await this.#disk.readLink(path) }
      // To remove a secret that a command has made, a rewind must know that nobody has added to it.
      const isHeld = entry.size <= this.#secretRoom || (isChange && !before)
      if (isHidden && !isHeld) return { type: 'secret', id: randomUUID(), mode }
      if (isHidden) this.#secretRoom -= entry.size
      if (entry.size > limits.maxFileBytes) return { type: 'omitted', why: 'too_large', id }
      if (entry.size > this.copies.room && !isChange) return { type: 'omitted', why: 'no_room', id }

      const bytes = bufferOf(await this.#disk.read(path, limits.maxFileBytes))
      const state = stateOf(bytes)
      // A secret may be the same as its public template.
      const isCopy = isChange && contents.isSecret(state.id) && !this.copies.has(state.id)
      if (isHidden || isCopy || showsSecret(main, path, bytes))
        return withMode(contents.keepSecret(bytes, false), mode)
      if (await this.copies.add(state.id, bytes)) return withMode(state, mode)
      return { type: 'omitted', why: 'no_room', id: state.id }
    } catch (error) {
      const why = errorInfo(error).code === 'file_too_large' ? 'too_large' : 'unreadable'
      return { type: 'omitted', why, id }
    }
  }
}

/** Whether it can be put back, even after a resume. */
export function isKept(state: FileState | undefined): boolean {
  return state !== undefined && state.type !== 'omitted' && state.type !== 'secret'
}

/** Whether it is the only copy of something that was not kept. */
export function wasMoved(state: FileState | undefined): boolean {
  return state?.type === 'omitted' && state.why === 'moved'
}
