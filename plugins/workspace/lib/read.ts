import {
  closeSync,
  constants,
  fstatSync,
  opendirSync,
  openSync,
  readSync,
  type Stats,
  statSync,
} from 'node:fs'
import type { FileInfo } from 'taploop/kit'
import { fileError, notAFile, tooLarge } from './errors.ts'
import { isLocal, open, readdir, stat, statIfPresent } from './fs.ts'
import { runSyncYielding, smallBytes } from './run-sync.ts'

// Errors name `path`. The system is given `at`, where that is another way to the same file.

/** Merely opening a device can act on it. These cover a file that is swapped for one after a look. */
const readFlags = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY

/** A folder with more names than this is slow to list. */
export const fewNames = 1000

/** What is at a path, if anything. */
export function fileInfo(path: string, at = path): Promise<FileInfo | undefined> {
  return statIfPresent(at).then(
    stats => stats && infoOf(stats),
    error => Promise.reject(fileError('inspect', path, error)),
  )
}

/** What a workspace tells of these stats. */
export function infoOf(stats: Stats): FileInfo {
  const type = stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : 'other'
  return { type, size: stats.size, modified: stats.mtimeMs, mode: stats.mode & 0o777 }
}

/** The names in a folder, sorted. */
export async function listFolder(path: string, at = path): Promise<string[]> {
  try {
    const few = isLocal(at) && (await runSyncYielding(() => listSmall(at)))
    return (few || (await readdir(at))).sort()
  } catch (error) {
    throw fileError('list', path, error)
  }
}

/** Gives `undefined` past `fewNames`. A folder's size is no guide: on Windows it is always 0. */
function listSmall(at: string): string[] | undefined {
  const folder = opendirSync(at)
  try {
    const names: string[] = []
    for (let entry = folder.readSync(); entry; entry = folder.readSync())
      if (names.push(entry.name) > fewNames) return undefined
    return names
  } finally {
    folder.closeSync()
  }
}

/** All of a regular file of at most `maxBytes`. Gives `expected` itself if the file holds that. */
export async function readWhole(
  path: string,
  maxBytes: number,
  at = path,
  expected?: Uint8Array,
): Promise<Uint8Array> {
  try {
    if (expected && expected.length <= maxBytes && isLocal(at) && (await holds(at, expected)))
      return expected
    const most = Math.min(maxBytes, smallBytes)
    const bytes = isLocal(at) && (await runSyncYielding(() => readSmall(at, most)))
    if (bytes) return bytes
  } catch (error) {
    throw fileError('read', path, error)
  }
  const chunks: Uint8Array[] = []
  for await (const chunk of readChunks(path, maxBytes, at, true)) chunks.push(chunk)
  return (chunks.length === 1 && chunks[0]) || Buffer.concat(chunks)
}

/** A regular file of this machine, if one is there. Unlike `readFile`, it never waits on a pipe. */
export async function readIfPresent(
  path: string,
  maxBytes = 10_000_000,
): Promise<Uint8Array | undefined> {
  return (await fileInfo(path)) && readWhole(path, maxBytes)
}

/** A file without blocks may be made up by a driver, or be waiting in a cloud, and take any time. */
const isOnDisk = (stats: Stats): boolean => stats.isFile() && stats.blocks > 0

/** Filled and compared in one synchronous call, so all reads share it. */
let scratch: Buffer | undefined

/** Reads all of a file to compare it, but allocates nothing: the garbage costs more than the read. */
async function holds(at: string, expected: Uint8Array): Promise<boolean> {
  const isAsLong = (stats: Stats): boolean => isOnDisk(stats) && stats.size === expected.length
  if (!isAsLong(statSync(at))) return false
  const file = openSync(at, readFlags)
  function holdsPart(from: number): boolean {
    scratch ??= Buffer.allocUnsafeSlow(smallBytes)
    const part = scratch.subarray(0, readSync(file, scratch, 0, smallBytes, from))
    return part.equals(expected.subarray(from, from + smallBytes))
  }
  try {
    let isSame = isAsLong(fstatSync(file))
    // The last part is short or empty, which shows a file that has grown.
    for (let from = 0; isSame && from <= expected.length; from += smallBytes)
      isSame = await runSyncYielding(() => holdsPart(from))
    return isSame
  } finally {
    closeSync(file)
  }
}

/** Gives `undefined` for anything but a small regular file that holds as much as it claims. */
function readSmall(at: string, maxBytes: number): Buffer | undefined {
  const isSmall = (stats: Stats): boolean => isOnDisk(stats) && stats.size <= maxBytes
  if (!isSmall(statSync(at))) return undefined
  const file = openSync(at, readFlags)
  try {
    const stats = fstatSync(file)
    if (!isSmall(stats)) return undefined
    // One byte more shows a file that has grown.
    const bytes = Buffer.allocUnsafeSlow(stats.size + 1).fill(0, stats.size)
    return readSync(file, bytes) === stats.size ? bytes.subarray(0, -1) : undefined
  } finally {
    closeSync(file)
  }
}

/** A regular file, in chunks. With `atOnce`, the first is as large as the file. */
export async function* readChunks(
  path: string,
  maxBytes = Infinity,
  at = path,
  atOnce = false,
): AsyncIterable<Uint8Array> {
  const checkSize = (size: number): void => {
    if (size > maxBytes) throw tooLarge(path, maxBytes)
  }
  try {
    checkRegular('read', path, (await statIfPresent(at)) ?? (await stat(at)))
    const file = await open(at, readFlags)
    try {
      const stats = await file.stat()
      checkRegular('read', path, stats)
      checkSize(stats.size)
      // A file may grow, and those in /proc claim to be empty.
      let size = 0
      for await (const chunk of file.chunks(atOnce ? stats.size : 0)) {
        size += chunk.length
        checkSize(size)
        yield chunk
      }
    } finally {
      await file.close()
    }
  } catch (error) {
    throw fileError('read', path, error)
  }
}

/** Refuses anything but a regular file. */
export function checkRegular(verb: string, path: string, stats: Stats): void {
  if (!stats.isFile()) throw notAFile(verb, path, stats.isDirectory())
}
