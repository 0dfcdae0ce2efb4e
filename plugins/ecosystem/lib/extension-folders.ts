import { dirname } from 'node:path'
import { below, slashed } from 'taploop/kit/permissions'

const extensionFolder = /^\.(taploop|agents|claude)\/(skills|commands|agents|plugins)(\/|$)/

/** The folder, at or above the workspace's `root`, among whose skills or the like a path lies. */
export function projectFolderOf(path: string, root: string): string | undefined {
  if (extensionFolder.test(slashed(below(root, path) ?? ''))) return root
  return dirname(root) === root ? undefined : projectFolderOf(path, dirname(root))
}
