import { type BigIntStats, readdirSync, statSync } from 'node:fs'
import { sep } from 'node:path'
import type { WorkspaceService } from 'taploop/kit'
import { fs, unlessStalled } from 'taploop/kit/workspace'

/** The files that something was made from, as they were just before they were read. */
export class Stamps {
  readonly #local = new Map<string, string>()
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
      if (!fs.isLocal(path) || stampOf(path) !== seen) paths.push(path)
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

function stampOf(path: string): string {
  try {
    const info = statSync(path, { bigint: true, throwIfNoEntry: false })
    return textOf(info, info && path.endsWith(sep) ? readdirSync(path) : [])
  } catch {
    return 'missing'
  }
}

/** Gives `undefined` while the mount does not answer. */
function remoteStampOf(path: string): Promise<string | undefined> {
  return fs
    .statIfPresent(path, true)
    .then(async info => textOf(info, info && path.endsWith(sep) ? await fs.readdir(path) : []))
    .catch(unlessStalled('missing'))
    .catch(() => undefined)
}

function textOf(info: BigIntStats | undefined, names: readonly string[]): string {
  if (!info) return 'missing'
  // Not a folder's time, which is the same for two changes in one tick of the clock.
  if (info.isDirectory()) return `${info.ino} ${names}`
  return `${info.ino} ${info.size} ${info.mtimeNs} ${info.ctimeNs}`
}
