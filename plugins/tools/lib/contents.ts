import { TaploopError } from 'taploop'
import type { FileInfo, WorkspaceService } from 'taploop/kit'

/** The largest file that is held in memory, and so the largest that can be changed. */
export const maxFileBytes = 10_000_000

/** The schema of `file_path`. Without its description, small models invent an absolute path. */
export const filePath = {
  type: 'string',
  minLength: 1,
  description: 'Relative to the working folder, such as src/main.c',
}

/** A regular file, or `undefined` if nothing is there. Anything else is an error. */
export async function statFile(
  workspace: WorkspaceService,
  path: string,
): Promise<FileInfo | undefined> {
  const info = await workspace.stat(path)
  if (!info || info.type === 'file') return info
  const what = info.type === 'folder' ? 'a folder. List it with Glob' : 'a device, pipe or socket'
  throw new TaploopError('not_a_file', `${path} is ${what}.`)
}

/** The error for a file that is not there. */
export function missing(path: string): TaploopError {
  return new TaploopError('file_not_found', `${path} does not exist. Look for it with Glob.`)
}

/** The same memory, as a Buffer. */
export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}

/** Whether a file starts with the byte order mark of UTF-16. */
export function isUtf16(bytes: Buffer): boolean {
  return ['fffe', 'feff'].includes(bytes.toString('hex', 0, 2))
}

/** Whether a file is something other than text in which ASCII stands for itself. */
export function isBinary(bytes: Buffer): boolean {
  return isUtf16(bytes) || bytes.subarray(0, 8000).includes(0)
}
