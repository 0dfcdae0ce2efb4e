import { randomUUID } from 'node:crypto'
import { dirname, join } from 'node:path'
import { callsOf, type Entry, type Hooks } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import { lstat, statIfPresent, unlink } from './fs.ts'
import { isOwnerRunning, ownerTag } from './owner.ts'
import { fewNames, listFolder } from './read.ts'

// The name of a write's temporary file says which process is writing it.

const tempName =
  /^\.taploop-(?:([\da-f]{12}_\d+_\d*)_)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\.tmp$/

/** Only its age tells that a temporary file from another machine or container is abandoned. */
const abandonedMs = 3_600_000
/** Where a resumed session's write was cut off: the least time that its old lock took to expire. */
const resumedMs = 20_000

/** Large folders that were listed lately. By inode, since a sandbox reaches one by a descriptor. */
const listedLately = new Set<string>()

/** The path for a new temporary file. */
export function tempPathIn(folder: string): string {
  return join(folder, `.taploop-${ownerTag()}_${randomUUID()}.tmp`)
}

/**
 * Removes the temporary files of dead processes from a folder, as far as it can, and follows no link
 * in it. A large folder is not listed again for an hour, unless `staleMs` is given.
 */
export async function removeStaleTempFiles(folder: string, staleMs?: number): Promise<void> {
  async function remove(name: string): Promise<void> {
    const stats = await lstat(join(folder, name))
    const owner = tempName.exec(name)?.[1] ?? ''
    const isLive = isOwnerRunning(owner) ?? Date.now() - stats.mtimeMs < (staleMs ?? abandonedMs)
    if (stats.isFile() && !isLive) await unlink(join(folder, name))
  }
  async function keyOf(): Promise<string> {
    const { dev, ino } = (await statIfPresent(folder, true).catch(() => undefined)) ?? {}
    return `${dev}:${ino}`
  }
  if (staleMs === undefined && listedLately.size > 0 && listedLately.has(await keyOf())) return
  const names = await listFolder(folder).catch(() => [])
  if (names.length > fewNames) {
    const key = await keyOf()
    listedLately.add(key)
    setTimeout(() => listedLately.delete(key), abandonedMs).unref()
  }
  await Promise.allSettled(names.filter(name => tempName.test(name)).map(remove))
}

/** On a resume, removes stale temporary files beside each file whose change the log does not see through. */
export function removeTempFilesOnResume(
  hooks: Hooks,
  { realPath }: Pick<WorkspaceService, 'realPath'>,
  remove: (folder: string, staleMs: number) => Promise<void> = removeStaleTempFiles,
): void {
  hooks.open.tap('stale-temp-files', async ({ entries }) => {
    for (const path of unfinishedPaths(entries))
      await realPath(path)
        .then(real => remove(dirname(real), resumedMs))
        // A leftover file is no reason to keep a session from opening.
        .catch(() => {})
  })
}

/** Calls name the files of the built-in tools. Checkpoints add those of other tools and of rewinds. */
function unfinishedPaths(entries: readonly Entry[]): Set<string> {
  const calls = new Map<string, string>()
  const paths = new Set<string>()
  for (const entry of entries) {
    if (entry.type === 'checkpoint.before') paths.add(entry.path)
    if (entry.type === 'checkpoint.after') paths.delete(entry.path)
    if (entry.type === 'result' && entry.result.status !== 'unknown')
      calls.delete(`${entry.agentId} ${entry.result.callId}`)
    if (entry.type !== 'message') continue
    for (const { id, input } of callsOf(entry.message)) {
      const path = input.file_path ?? input.notebook_path
      if (typeof path === 'string') calls.set(`${entry.agentId} ${id}`, path)
    }
  }
  return new Set([...paths, ...calls.values()])
}
