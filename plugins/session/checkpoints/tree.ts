import { constants } from 'node:fs'
import { join, relative, sep } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import { TaploopError } from 'taploop'
import type { DiskAccess, EntryStats, FileState, FolderWatch, WorkspaceService } from 'taploop/kit'
import { isSecret } from 'taploop/kit/permissions'
import { isEarlier, isIgnored } from 'taploop/kit/tools'
import { liesIn } from 'taploop/kit/workspace'
import { type Ignores, ignoresAbove, ignoresIn } from './ignores.ts'

/** A file, link or folder as the last scan saw it. */
export interface TreeEntry extends EntryStats {
  /** It changed so shortly before the scan that another change may leave the same times. */
  readonly recent: boolean
  readonly folder?: Folder
  /** What it holds. Whoever asked for the scan sets this. */
  state?: FileState
}

interface Folder {
  /** All that it holds, ignored or not. Absent until it has been listed. */
  names?: ReadonlySet<string>
  /** What is not ignored. */
  readonly entries: Map<string, TreeEntry>
  /** The names must be listed again. */
  stale: boolean
  ignores?: Ignores
  /** It was started before the names were last listed. */
  watch?: FolderWatch
}

/** A path that may have changed since the last scan. */
export interface Difference {
  readonly path: string
  readonly before?: TreeEntry
  readonly after?: TreeEntry
  /** It is not new, but no scan had looked at it. */
  readonly firstSeen?: boolean
}

/** What a scan has found. */
export interface Scan {
  readonly differences: Difference[]
  /** Something could not be looked at, or was past the limit. */
  incomplete: boolean
  /** It passes over the folders in which the system has told of no change. */
  readonly isQuick: boolean
}

/** Which paths a `Tree` follows. */
export interface TreeOptions {
  readonly maxEntries: number
  /** The real path of a folder to leave out. */
  readonly without?: string
}

/** The type of what `lstat` has found. */
export function typeOf({ mode }: EntryStats): 'file' | 'folder' | 'link' | 'other' {
  const type = mode & constants.S_IFMT
  if (type === constants.S_IFREG) return 'file'
  if (type === constants.S_IFDIR) return 'folder'
  return type === constants.S_IFLNK ? 'link' : 'other'
}

/** Whether nothing has been written to it, or put in its place, as far as its times tell. */
export function sameStats(one: EntryStats, other: EntryStats): boolean {
  return (
    one.ctimeMs === other.ctimeMs &&
    one.mtimeMs === other.mtimeMs &&
    one.size === other.size &&
    one.ino === other.ino &&
    one.mode === other.mode
  )
}

/** The names and times of all in a workspace that is not ignored. It reads only ignore files. */
export class Tree {
  /** It has met more entries than its limit, and takes no new ones. */
  isFull = false
  readonly #workspace: WorkspaceService
  readonly #disk: DiskAccess
  readonly #options: TreeOptions
  readonly #top: Folder = { entries: new Map(), stale: true }
  #above: Promise<Ignores | undefined> | undefined
  #count = 0

  constructor(workspace: WorkspaceService, disk: DiskAccess, options: TreeOptions) {
    this.#workspace = workspace
    this.#disk = disk
    this.#options = options
  }

  /** Looks at everything or, with `only`, at the folders in that path and on the way to it. */
  async scan(isQuick: boolean, only?: string): Promise<Scan> {
    const scan: Scan = { differences: [], incomplete: this.isFull, isQuick }
    // The event loop looks for input between the two.
    await setImmediate().then(() => setImmediate())
    this.#above ??= ignoresAbove(this.#workspace)
    this.#top.stale = true
    await this.#visit(this.#workspace.root, this.#top, await this.#above, scan, only)
    return scan
  }

  /** Ends its watches. */
  close(): void {
    this.#drop(this.#workspace.root, this.#top)
  }

  /** What the last scan saw at a path. */
  at(path: string): Pick<TreeEntry, 'state' | 'folder' | 'size'> | undefined {
    const { root } = this.#workspace
    if (!liesIn(root, path)) return undefined
    let entry: ReturnType<Tree['at']> = { folder: this.#top, size: 0, state: { type: 'folder' } }
    for (const name of relative(root, path).split(sep).filter(Boolean))
      entry = entry?.folder?.entries.get(name)
    return entry
  }

  /** The entry at a path and all below it, unless one of them is ignored or was not seen. */
  whole(path: string): Pick<TreeEntry, 'state' | 'size'>[] | undefined {
    const first = this.at(path)
    const all = first ? [first] : []
    for (const { folder } of all) {
      if (folder && (folder.stale || folder.names?.size !== folder.entries.size)) return undefined
      for (const entry of folder?.entries.values() ?? []) all.push(entry)
    }
    return first && all
  }

  async #visit(
    path: string,
    folder: Folder,
    above: Ignores | undefined,
    scan: Scan,
    only: string | undefined,
  ): Promise<void> {
    try {
      await this.#update(path, folder, above, scan)
    } catch (error) {
      if (!(error instanceof TaploopError)) throw error
      folder.stale = true
      // What appears while it is closed cannot be told from what was there.
      if (folder.names) scan.incomplete = true
      folder.names = undefined
      return
    }
    for (const [name, { folder: inner }] of folder.entries) {
      if (!inner) continue
      const next = path.endsWith(sep) ? path + name : path + sep + name
      if (only === undefined || liesIn(only, next) || liesIn(next, only))
        await this.#visit(next, inner, folder.ignores, scan, only)
    }
  }

  async #update(
    path: string,
    folder: Folder,
    above: Ignores | undefined,
    scan: Scan,
  ): Promise<void> {
    const time = Date.now()
    const { entries, names: known } = folder
    const isQuiet = !folder.stale && folder.watch?.isQuiet
    if (folder.stale || folder.watch?.isQuiet === false) {
      folder.watch?.close()
      folder.stale = true
      if (folder !== this.#top) folder.watch = await this.#disk.watch?.(path)
    }
    const names = known && !folder.stale ? known : new Set(await this.#disk.list(path))
    const ignores = await ignoresIn(this.#workspace, path, names, above, folder.ignores)
    const hasNewRules = ignores !== folder.ignores
    if (scan.isQuick && isQuiet && !hasNewRules) {
      // Only its times, which are not looked at now, tell of new names in a folder without a watch.
      for (const { folder: inner } of entries.values())
        if (inner && !inner.watch) inner.stale = true
      return
    }
    const asked = [...entries.keys()]
    if (names !== known || hasNewRules)
      for (const name of names)
        if (!entries.has(name) && name !== '.git' && (hasNewRules || !known?.has(name)))
          asked.push(name)
    const found = await this.#disk.inspect(path, asked)
    Object.assign(folder, { names, ignores, stale: false })

    for (let index = 0; index < asked.length; index++) {
      const name = asked[index] as string
      const before = entries.get(name)
      // Where case is ignored, a name that is no longer listed may still be found.
      const stats = names === known || names.has(name) ? found[index] : undefined
      // A name that is not UTF-8 is listed as another, under which nothing is found.
      if (!stats && name.includes('\uFFFD') && names.has(name)) scan.incomplete = true
      // It can be written by its other name, of which this folder hears nothing.
      if (stats && stats.nlink > 1 && typeOf(stats) === 'file') folder.watch?.close()
      const isSame = before && stats && !before.recent && sameStats(before, stats)
      if (isSame && !hasNewRules) continue
      const isWanted = stats !== undefined && (await this.#wants(ignores, path, name, stats))
      if (before ? isSame && isWanted : !isWanted || !this.#hasRoom(scan)) continue

      const at = join(path, name)
      const firstSeen = !before && (!known || known.has(name))
      const after = stats && entryOf(stats, time, before, firstSeen)
      if (before?.folder && !after?.folder) this.#drop(at, before.folder, scan)
      // What has come to be ignored is compared this once more.
      scan.differences.push({ path: at, before, after, firstSeen })
      this.#count += Number(isWanted) - Number(before !== undefined)
      if (after && isWanted) entries.set(name, after)
      else entries.delete(name)
      if (after?.folder && !isWanted) {
        await this.#visit(at, after.folder, ignores, scan, undefined)
        this.#drop(at, after.folder)
      }
    }
  }

  /** A secret is followed even if it is ignored, so that it is known again under another name. */
  async #wants(
    { files }: Ignores,
    folder: string,
    name: string,
    stats: EntryStats,
  ): Promise<boolean> {
    const path = join(folder, name)
    if (path === this.#options.without || typeOf(stats) === 'other') return false
    const isFolder = typeOf(stats) === 'folder'
    return !(await isIgnored(files, folder, name, isFolder)) || (!isFolder && isSecret(path))
  }

  #hasRoom(scan: Scan): boolean {
    if (this.#count >= this.#options.maxEntries) this.isFull = scan.incomplete = true
    return !this.isFull
  }

  /** Stops following what a folder holds. With `scan`, it has been removed. */
  #drop(path: string, { entries, watch }: Folder, scan?: Scan): void {
    watch?.close()
    this.#count -= entries.size
    for (const [name, before] of entries) {
      scan?.differences.push({ path: join(path, name), before })
      if (before.folder) this.#drop(join(path, name), before.folder, scan)
    }
  }
}

function entryOf(
  stats: EntryStats,
  time: number,
  before: TreeEntry | undefined,
  firstSeen: boolean,
): TreeEntry {
  const { mode, size, ino, nlink, mtimeMs, ctimeMs, birthtimeMs } = stats
  const recent = !isEarlier(ctimeMs, time)
  let folder: Folder | undefined
  if (typeOf(stats) === 'folder') {
    // A new folder was empty before, so all that it holds is new too.
    const names = firstSeen ? undefined : new Set<string>()
    folder = before?.folder ?? { entries: new Map(), stale: true, names }
    folder.stale = true
  }
  return { mode, size, ino, nlink, mtimeMs, ctimeMs, birthtimeMs, recent, folder, state: undefined }
}
