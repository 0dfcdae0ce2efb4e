import { basename, dirname } from 'node:path'
import { errorInfo } from 'taploop'
import type { FileOmission, WorkspaceService } from 'taploop/kit'
import { folded, slashed } from 'taploop/kit/permissions'
import { readContents } from 'taploop/kit/tools'
import { type Snapshot, stateOf, withMode } from './contents.ts'
import type { Setup } from './setup.ts'
import { typeOf } from './tree.ts'

/** Looks at what was a real path, and follows no link that has come to lie on it. Never throws. */
export async function takeSnapshot({ workspace, limits }: Setup, path: string): Promise<Snapshot> {
  if (slashed(folded(path)).split('/').includes('.git')) return omitted('git')
  try {
    const isReal = await leadsTo(workspace, path, path)
    const info = isReal ? await workspace.stat(path) : undefined
    const { disk } = workspace
    const folder = dirname(path)
    const isLinkOrFolder = !isReal || info?.type === 'folder'
    if (disk && isLinkOrFolder && (await leadsTo(workspace, folder, folder))) {
      const [stats] = await disk.inspect(folder, [basename(path)]).catch(() => [])
      const type = stats && typeOf(stats)
      if (type === 'link') return { state: { type, target: await disk.readLink(path) } }
      if (stats && type === 'folder') return { state: { type, mode: stats.mode & 0o777 } }
    }
    // One that cannot be followed throws here, and is unreadable.
    if (!isReal && (await workspace.realPath(path))) return omitted('link')
    if (!info) return { state: { type: 'absent' } }
    if (info.type !== 'file') return omitted('not_a_file')
    if (info.size > limits.maxFileBytes)
      return omitted('too_large', `${info.size}:${info.modified}`)
    const bytes = await readContents(workspace, path, limits.maxFileBytes)
    return { state: withMode(stateOf(bytes), info.mode), bytes }
  } catch (error) {
    return omitted(errorInfo(error).code === 'file_too_large' ? 'too_large' : 'unreadable')
  }
}

function omitted(why: FileOmission, id?: string): Snapshot {
  return { state: { type: 'omitted', why, id } }
}

/** Whether a path still leads to this real one. */
export async function leadsTo(
  workspace: WorkspaceService,
  via: string,
  path: string,
): Promise<boolean> {
  return (await workspace.realPath(via).catch(() => undefined)) === path
}
