import { constants, renameSync, rmSync, type Stats, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { TaploopError } from 'taploop'
import { copyAttributes } from './attributes.ts'
import { fileError, systemCode } from './errors.ts'
import {
  access,
  mkdir,
  type OpenFile,
  open,
  openToSync,
  rename,
  rm,
  stat,
  statIfPresent,
  unlink,
} from './fs.ts'
import { realPath } from './paths.ts'
import { checkRegular } from './read.ts'
import { syncFolder, syncFolderSync, syncNames } from './sync.ts'
import { removeStaleTempFiles, tempPathIn } from './temp-files.ts'

/** The folder is closed to us, owner or attributes cannot be kept, or it is a mount point or in use. */
const cannotReplace = ['EACCES', 'EPERM', 'EROFS', 'EBUSY', 'EINVAL', 'ENOTSUP']

/** A file that exists, and a way to open it. */
type Existing = { readonly at: string; readonly stats: Stats }

/** Writes a file so that a failure leaves the old content, and links, mode and owner stay. */
export async function writeWhole(path: string, bytes: Uint8Array, mode?: number): Promise<void> {
  try {
    const target = await realPath(path)
    const old = await statIfPresent(target)
    const folder = dirname(target)
    const hasFolder = old || (await statIfPresent(folder))?.isDirectory()
    const made = !hasFolder && (await mkdir(folder, { recursive: true }))
    if (made) await syncNames(folder, made)
    await writeEntry(path, bytes, target, old && { at: target, stats: old }, mode)
  } catch (error) {
    throw fileError('write', path, error)
  }
}

/**
 * Writes to `entry`, a name in an existing folder, and follows no link of that name. `old` is the
 * file that is there now, and a way to open it. `path` is for messages.
 */
export async function writeEntry(
  path: string,
  bytes: Uint8Array,
  entry: string,
  old?: Existing,
  mode?: number,
): Promise<void> {
  if (!old) return replaceFile(entry, bytes, { mode, exactMode: mode })
  const { at, stats } = old
  await checkChangeable('write', path, old)
  const exactMode = mode === (stats.mode & 0o777) ? undefined : mode
  if (stats.nlink > 1) return overwrite(at, bytes, exactMode)
  await replaceFile(entry, bytes, { mode: 0o600, like: stats, exactMode }).catch(error => {
    if (!cannotReplace.includes(systemCode(error))) throw error
    return overwrite(at, bytes, exactMode)
  })
}

/** Removes the file that a path leads to. */
export async function removeFile(path: string): Promise<void> {
  try {
    const target = await realPath(path)
    await removeEntry(path, target, { at: target, stats: await stat(target) })
  } catch (error) {
    throw fileError('remove', path, error)
  }
}

/** Removes `entry`, and follows no link of that name. The arguments are those of `writeEntry`. */
export async function removeEntry(path: string, entry: string, old: Existing): Promise<void> {
  await checkChangeable('remove', path, old)
  await unlink(entry)
  await syncFolder(dirname(entry))
}

async function checkChangeable(verb: string, path: string, { at, stats }: Existing): Promise<void> {
  checkRegular(verb, path, stats)
  // Neither root, nor a rename or a removal, would be stopped by the mode.
  if ((stats.mode & 0o222) === 0)
    throw new TaploopError('file_read_only', `Cannot ${verb} ${path}: it is read-only.`)
  await access(at, constants.W_OK)
}

/** Options of `replaceFile`. */
export interface ReplaceOptions {
  /** The new file's mode, before the umask. Default: `0o666`. */
  readonly mode?: number
  /** The file that is there now, if its owner, mode and extended attributes are to stay. */
  readonly like?: Pick<Stats, 'uid' | 'gid' | 'mode'>
  /** The mode that it ends with, whatever the umask or `like`. */
  readonly exactMode?: number
  /** Keeps the old content if it aborts in time. */
  readonly signal?: AbortSignal
}

/**
 * Puts a file in place in one step, and on disk: a reader or a crash finds the old content or the
 * new. It also removes what killed writes have left in that folder. A link is replaced, not followed.
 */
export async function replaceFile(
  path: string,
  data: string | Uint8Array,
  { mode, like, exactMode, signal }: ReplaceOptions = {},
): Promise<void> {
  const folder = dirname(path)
  await removeStaleTempFiles(folder)
  const temp = tempPathIn(folder)
  const file = await openToSync(temp, 'wx', mode)
  try {
    try {
      await file.writeFile(data)
      if (like) {
        // In this order, because a change of owner clears the set-id bits.
        await file.chown(like.uid, like.gid)
        await copyAttributes(path, temp)
      }
      const finalMode = exactMode ?? like?.mode
      if (finalMode !== undefined) await file.chmod(finalMode & 0o7777)
      await file.sync()
    } finally {
      await file.close()
    }
    signal?.throwIfAborted()
    await rename(temp, path)
  } catch (error) {
    await rm(temp, { force: true })
    throw error
  }
  await syncFolder(folder)
}

/** `replaceFile` for a caller that cannot wait. It holds up the process until the disk has answered. */
export function replaceFileSync(path: string, data: string, mode: number): void {
  const temp = tempPathIn(dirname(path))
  try {
    writeFileSync(temp, data, { flag: 'wx', mode, flush: true })
    renameSync(temp, path)
  } finally {
    rmSync(temp, { force: true })
  }
  syncFolderSync(dirname(path))
  void removeStaleTempFiles(dirname(path))
}

/** For a file that must stay the same file. A failure puts the old bytes back. */
async function overwrite(target: string, bytes: Uint8Array, mode?: number): Promise<void> {
  const file = await open(target, 'r+')
  try {
    if (mode !== undefined) await file.chmod(mode)
    const old = await file.readFile()
    try {
      // Growth goes first, so that a full disk shows before any old byte is touched.
      await writeAt(file, bytes.subarray(old.length), old.length)
      await writeAt(file, bytes.subarray(0, old.length), 0)
      await file.truncate(bytes.length)
      await file.sync()
    } catch (error) {
      await file.truncate(old.length)
      await writeAt(file, old, 0)
      throw error
    }
  } finally {
    await file.close()
  }
}

async function writeAt(file: OpenFile, bytes: Uint8Array, position: number): Promise<void> {
  for (let done = 0; done < bytes.length; )
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten
}
