import { createHash } from 'node:crypto'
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
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}

/** How many bytes two contents share at their start, and how many of the rest at their end. */
export function sharedEnds(one: Buffer, other: Buffer): { prefix: number; suffix: number } {
  const shortest = Math.min(one.length, other.length)
  const isSame = (from: number, otherFrom: number, size: number): boolean =>
    one.compare(other, otherFrom, otherFrom + size, from, from + size) === 0
  let [prefix, suffix] = [0, 0]
  // Each size is tried once, so a long run takes a few native comparisons.
  const longest = 2 ** (31 - Math.clz32(shortest || 1))
  for (let size = longest; size >= 512; size /= 2)
    if (prefix + size <= shortest && isSame(prefix, prefix, size)) prefix += size
  while (prefix < shortest && one[prefix] === other[prefix]) prefix++
  for (let size = longest; size >= 512; size /= 2) {
    const end = suffix + size
    if (prefix + end <= shortest && isSame(one.length - end, other.length - end, size)) suffix = end
  }
  const [last, otherLast] = [one.length - 1, other.length - 1]
  while (prefix + suffix < shortest && one[last - suffix] === other[otherLast - suffix]) suffix++
  return { prefix, suffix }
}

/** Less than this is as quickly read and hashed again. */
const reusedBytes = 16_384
const latest = new WeakMap<WorkspaceService, WeakRef<Buffer>>()
const hashes = new WeakMap<Buffer, string>()

/** Notes bytes that the workspace's next `readContents` is likely to find. */
export function expectContents(workspace: WorkspaceService, bytes: Buffer): void {
  if (bytes.length > reusedBytes) latest.set(workspace, new WeakRef(bytes))
}

/**
 * All of a file as it is now, in bytes that nobody may change. One edit looks at its file five
 * times, and while that holds the same, each look gets the same `Buffer`.
 */
export async function readContents(
  workspace: WorkspaceService,
  path: string,
  maxBytes = maxFileBytes,
): Promise<Buffer> {
  const expected = latest.get(workspace)?.deref()
  const bytes = bufferOf(await workspace.read(path, maxBytes, expected))
  if (expected && isSame(bytes, expected)) return expected
  expectContents(workspace, bytes)
  return bytes
}

/** Compares two contents, either of which may be that of no file. */
export function isSame(one: Buffer | undefined, other: Buffer | undefined): boolean {
  return one === other || Boolean(one && other && one.equals(other))
}

/** The SHA-256 of bytes that nobody will change. */
export function sha256Of(bytes: Buffer): string {
  const sha256 = hashes.get(bytes) ?? createHash('sha256').update(bytes).digest('hex')
  if (bytes.length > reusedBytes) hashes.set(bytes, sha256)
  return sha256
}

/** Whether a file starts with the byte order mark of UTF-16. */
export function isUtf16(bytes: Buffer): boolean {
  return (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] === 0xfe && bytes[1] === 0xff)
}

/** Whether a file is something other than text in which ASCII stands for itself. */
export function isBinary(bytes: Buffer): boolean {
  return isUtf16(bytes) || bytes.subarray(0, 8000).includes(0)
}
