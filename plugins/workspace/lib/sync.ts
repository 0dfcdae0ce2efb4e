import { closeSync, constants, fsyncSync, openSync } from 'node:fs'
import { dirname } from 'node:path'
import { systemCode } from './errors.ts'
import { openToSync } from './fs.ts'

/** Windows, some network file systems, and a folder that we may not list offer no way to do it. */
const unsupported = ['EACCES', 'EPERM', 'EISDIR', 'EINVAL', 'ENOTSUP', 'EROFS', 'EBADF']

/** Forces a folder's names to disk. Without that, a power cut can undo a creation or a rename. */
export async function syncFolder(path: string): Promise<void> {
  try {
    const folder = await openToSync(path, constants.O_RDONLY | constants.O_DIRECTORY)
    await folder.sync().finally(() => folder.close())
  } catch (error) {
    if (!unsupported.includes(systemCode(error))) throw error
  }
}

/** `syncFolder`, on the main thread. */
export function syncFolderSync(path: string): void {
  let folder: number | undefined
  try {
    folder = openSync(path, constants.O_RDONLY | constants.O_DIRECTORY)
    fsyncSync(folder)
  } catch (error) {
    if (!unsupported.includes(systemCode(error))) throw error
  } finally {
    if (folder !== undefined) closeSync(folder)
  }
}

/** Forces to disk the name of `path`, and those of its folders up to `top`. Default: all. */
export async function syncNames(path: string, top = ''): Promise<void> {
  const folders: string[] = []
  for (let at = path; at.length >= top.length && at !== dirname(at); at = dirname(at))
    folders.push(dirname(at))
  await Promise.all(folders.map(syncFolder))
}
