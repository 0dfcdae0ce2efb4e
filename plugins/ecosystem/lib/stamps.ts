import { readdirSync, type Stats, statSync } from 'node:fs'
import { sep } from 'node:path'
import type { WorkspaceService } from 'taploop/kit'
import { fs, isEarlier, unlessStalled } from 'taploop/kit/workspace'

/** The files that something was made from, as they were just before they were read. */
export class Stamps {
  readonly #local = new Map<string, Stamp>()
  /** Those on remote mounts, each with whether the last `look` found it changed. */
  #remote: Map<string, Remote> | undefined

  /** A folder only has to stay there, unless its path ends in a separator: then its names count. */
  add(path: string): void {
    if (this.#local.has(path) || this.#remote?.has(path)) return
    if (fs.isLocal(path)) this.#local.set(path, stampOf(path))
    else this.#remote = (this.#remote ?? new Map()).set(path, { seen: remoteStampOf(path) })
  }

  paths(): string[] {
    return [...this.#local.keys(), ...(this.#remote?.keys() ?? [])]
  }

  /** Whether nothing has changed, as far as that can be told without a `look`. */
  isCurrent(): boolean {
    return !this.#remote && this.changed().length === 0
  }

  /** It never waits, so of a path on a remote mount it knows only what the last `look` found. */
  changed(): string[] {
    const paths: string[] = []
    for (const [path, seen] of this.#local)
      if (!fs.isLocal(path) || stampOf(path, seen).text !== seen.text) paths.push(path)
    for (const [path, { isChanged }] of this.#remote ?? []) if (isChanged) paths.push(path)
    return paths
  }

  /** Looks at the paths on remote mounts. Gives nothing to wait for if there are none. */
  look(): Promise<unknown> | undefined {
    return this.#remote && Promise.all([...this.#remote].map(lookAt))
  }
}

interface Remote {
  readonly seen: Promise<string | undefined>
  isChanged?: boolean
}

async function lookAt([path, remote]: [string, Remote]): Promise<void> {
  const now = await remoteStampOf(path)
  if (now === (await remote.seen)) remote.isChanged = false
  else if (now !== undefined) remote.isChanged = true
}

/** A text that differs once one of these paths of a workspace has changed. All are asked at once. */
export async function stampIn(
  workspace: WorkspaceService,
  paths: readonly string[],
): Promise<string> {
  const stamps = paths.map(path =>
    (path.endsWith(sep) ? workspace.list(path) : workspace.stat(path)).catch(() => undefined),
  )
  return JSON.stringify(await Promise.all(stamps))
}

interface Stamp {
  readonly text: string
  /** Absent if it had only just changed, and so may change again within one tick of the clock. */
  readonly settled?: Pick<Stats, 'ino' | 'mtimeMs' | 'ctimeMs'>
}

const missing: Stamp = { text: 'missing' }

/** Gives the `last` stamp again, without listing a folder, if the times show that it still holds. */
function stampOf(path: string, last?: Stamp): Stamp {
  try {
    const info = statSync(path, { throwIfNoEntry: false })
    if (!info) return missing
    const { ino, mtimeMs, ctimeMs } = info
    const was = last?.settled
    if (was?.ino === ino && was.mtimeMs === mtimeMs && was.ctimeMs === ctimeMs) return last as Stamp
    const isSettled = isEarlier(Math.max(mtimeMs, ctimeMs), Date.now())
    const text = textOf(info, path.endsWith(sep) ? readdirSync(path) : [])
    return isSettled ? { text, settled: { ino, mtimeMs, ctimeMs } } : { text }
  } catch {
    return missing
  }
}

/** Gives `undefined` while the mount does not answer. */
function remoteStampOf(path: string): Promise<string | undefined> {
  return fs
    .statIfPresent(path)
    .then(async info => textOf(info, info && path.endsWith(sep) ? await fs.readdir(path) : []))
    .catch(unlessStalled('missing'))
    .catch(() => undefined)
}

function textOf(info: Stats | undefined, names: readonly string[]): string {
  if (!info) return 'missing'
  // Not a folder's time, which is the same for two changes in one tick of the clock.
  if (info.isDirectory()) return `${info.ino} ${names}`
  return `${info.ino} ${info.size} ${info.mtimeMs} ${info.ctimeMs}`
}
