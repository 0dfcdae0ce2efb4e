import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { WorkspaceService } from 'taploop/kit'
import { excludeFile } from 'taploop/kit/tools'

/** The first decides over the others. */
const ignoreFiles = ['.rgignore', '.ignore', '.gitignore']
/** After so many folders, the look for an endless ignore file pauses for this long. */
const [nearFolders, patienceMs] = [50, 5000]

/**
 * An ignore file for a search of `root` that is a pipe or a device, on which ripgrep waits for ever.
 * It looks in the folders above, and then in those below, nearest first.
 */
export async function endlessIgnoreFile(
  workspace: WorkspaceService,
  root: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const real = await workspace.realPath(root)
  for (let folder = real; folder !== dirname(folder); ) {
    folder = dirname(folder)
    const found = await endlessIn(workspace, folder, [...ignoreFiles, '.git'])
    if (found) return found
  }
  const folders = [real]
  for (const [index, folder] of folders.entries()) {
    // A large tree explains the silence by itself, and this walk costs more than ripgrep's.
    if (index === nearFolders) await sleep(patienceMs, undefined, { signal })
    const names = await workspace.list(folder).catch(() => [])
    const found = await endlessIn(workspace, folder, names)
    if (found) return found
    for (const path of names.filter(name => name !== '.git').map(name => join(folder, name))) {
      if (signal.aborted) return undefined
      const isFolder = (await typeOf(workspace, path)) === 'folder'
      if (isFolder && (await workspace.realPath(path)) === path) folders.push(path)
    }
    // A workspace may answer without ever waiting, and ripgrep's output must get its turn.
    await new Promise(setImmediate)
  }
  return undefined
}

async function endlessIn(
  workspace: WorkspaceService,
  folder: string,
  names: readonly string[],
): Promise<string | undefined> {
  for (const { path } of await ignoreFilesIn(workspace, folder, names))
    if (await isEndless(workspace, path)) return path
  return undefined
}

/** The ignore files of a folder that holds these names. The lowest rank decides. */
export async function ignoreFilesIn(
  workspace: WorkspaceService,
  folder: string,
  names: readonly string[],
): Promise<{ readonly path: string; readonly rank: number }[]> {
  const own = ignoreFiles.flatMap((name, rank) =>
    names.includes(name) ? { path: join(folder, name), rank } : [],
  )
  if (!names.includes('.git')) return own
  return [...own, { path: await excludeFile(workspace, folder), rank: ignoreFiles.length }]
}

/** Whether this is a pipe or a device, whose reader could wait for ever. */
export async function isEndless(workspace: WorkspaceService, path: string): Promise<boolean> {
  const isSpecial = (await typeOf(workspace, path)) === 'other'
  return isSpecial && (await workspace.realPath(path)) !== '/dev/null'
}

async function typeOf(workspace: WorkspaceService, path: string): Promise<string | undefined> {
  return (await workspace.stat(path).catch(() => undefined))?.type
}
