import { isAbsolute } from 'node:path'
import { TaploopError } from 'taploop'
import { addressOf, type WorkspaceService } from 'taploop/kit'
import { diskAccess } from './disk.ts'
import type { Environment } from './environment.ts'
import { exclusively } from './locks.ts'
import { absolutePath, realPath } from './paths.ts'
import { fileInfo, listFolder, readChunks, readWhole } from './read.ts'
import { removeFile, writeWhole } from './write.ts'

/** The real path of a session's folder, which must exist. */
export async function rootOf(cwd: string | undefined): Promise<string> {
  const refuse = (problem: string): TaploopError =>
    new TaploopError('invalid_cwd', `${problem} "cwd" must name a folder.`)
  if (typeof cwd !== 'string') throw refuse('The session has no folder to work in.')
  const scheme = addressOf(cwd)?.scheme
  if (scheme)
    throw new TaploopError(
      'invalid_cwd',
      `This workspace needs a folder of this machine. For ${scheme}://, turn the sandbox off (--without sandbox).`,
    )
  if (!isAbsolute(cwd)) throw refuse(`"${cwd}" is not an absolute path.`)
  const info = await fileInfo(cwd)
  if (info?.type !== 'folder') throw refuse(`${cwd} ${info ? 'is a file' : 'does not exist'}.`)
  return realPath(cwd)
}

/** The file half of a workspace on this machine's own disk. */
export function localFiles(root: string, env: Environment): Omit<WorkspaceService, 'spawn'> {
  // Every path goes through this, so that none is ever taken against this process's own folder.
  const resolve = (path: string, from = root): string =>
    absolutePath(path, from === root ? root : resolve(from), root, env.HOME)
  const reading: Pick<WorkspaceService, 'list' | 'read'> = {
    list: async path => listFolder(resolve(path)),
    read: async (path, maxBytes, expected) =>
      readWhole(resolve(path), maxBytes, undefined, expected),
  }
  return {
    root,
    env,
    resolve,
    ...reading,
    disk: diskAccess(reading, async (path, work) => work(resolve(path))),
    realPath: async path => realPath(resolve(path)),
    stat: async path => fileInfo(resolve(path)),
    stream: path => readChunks(resolve(path)),
    write: async (path, bytes, mode) => writeWhole(resolve(path), bytes, mode),
    remove: async path => removeFile(resolve(path)),
    exclusively: async (path, work) => exclusively(resolve(path), work),
  }
}
