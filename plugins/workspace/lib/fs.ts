import {
  accessSync,
  type BigIntStats,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fsync,
  openSync,
  type Stats,
  statSync,
  writeFile,
  writeFileSync,
} from 'node:fs'
import {
  chmod as chmodHere,
  type FileHandle,
  lstat as lstatHere,
  mkdir as mkdirHere,
  open as openHere,
  readdir as readdirHere,
  readlink as readlinkHere,
  realpath as realpathHere,
  rename as renameHere,
  rmdir as rmdirHere,
  rm as rmHere,
  stat as statHere,
  symlink as symlinkHere,
  unlink as unlinkHere,
} from 'node:fs/promises'
import { promisify } from 'node:util'
import { ifMissing, unlessMissing } from './errors.ts'
import { type FileProcess, isHeldPath, processHolding, processOn } from './remote/file-process.ts'
import { mountOf } from './remote/mounts.ts'
import { runSyncYielding, smallBytes } from './run-sync.ts'

// Every file call on a workspace goes through here. These are those of `node:fs/promises`, except
// that on a remote mount they run in a process of the tenant's own, and fail if the mount stalls.

const fileMethods = [
  'chmod',
  'chown',
  'close',
  'readFile',
  'stat',
  'sync',
  'truncate',
  'write',
  'writeFile',
] as const
const chunkBytes = 256 * 1024

/** What can be done with an open file, wherever it is held. */
export type OpenFile = Pick<FileHandle, 'fd' | (typeof fileMethods)[number]> & {
  /** Leads to this file, whatever has become of its name. Only on Linux. */
  readonly at: string
  /** Reads on to the end, at first as much as is `expected`. */
  chunks(expected: number): AsyncIterable<Uint8Array>
}

/** Whether a call on this path may be made in this process. */
export function isLocal(path: string): boolean {
  return !mountOf(path) && !isHeldPath(path)
}

/** The process that calls on this path are made in, unless that is this one. */
export function processFor(path: string): FileProcess | undefined {
  const mount = mountOf(path)
  if (mount) return processOn(mount)
  const holder = processHolding(path)
  // Not "it does not exist", which is what the system would say.
  if (!holder && isHeldPath(path)) throw new Error('the process for its file calls has ended')
  return holder
}

/** Makes a short call: `inline` on a local disk, and else the same by this file's functions. */
export function shortCall<Value>(
  path: string,
  inline: () => Value,
  remote: () => Promise<Value>,
): Promise<Value> {
  return isLocal(path) ? runSyncYielding(inline) : remote()
}

/** A short `stat`, which gives `undefined` if nothing is there. */
export function statIfPresent(path: string): Promise<Stats | undefined>
export function statIfPresent(path: string, bigint: true): Promise<BigIntStats | undefined>
export function statIfPresent(path: string, bigint = false): Promise<unknown> {
  return shortCall(
    path,
    () => unlessMissing(() => statSync(path, { bigint, throwIfNoEntry: false })),
    () => stat(path, { bigint }).catch(ifMissing),
  )
}

function routed<Call extends (...args: never[]) => unknown>(
  name: string,
  here: Call,
  pathAt = 0,
): Call {
  return (async (...args: never[]) => {
    const remote = processFor(String(args[pathAt]))
    return remote ? callIn(remote, 'node:fs/promises', name, args) : here(...args)
  }) as Call
}

export const access = routed('access', (path: string, mode?: number) =>
  runSyncYielding(() => accessSync(path, mode)),
)
export const chmod = routed('chmod', chmodHere)
export const lstat = routed('lstat', lstatHere)
export const mkdir = routed('mkdir', mkdirHere)
export const readdir: (path: string) => Promise<string[]> = routed('readdir', readdirHere)
export const readlink = routed('readlink', readlinkHere)
export const realpath = routed('realpath', realpathHere)
export const rename = routed('rename', renameHere)
export const rm = routed('rm', rmHere)
export const rmdir = routed('rmdir', rmdirHere)
export const stat = routed('stat', statHere)
export const symlink = routed('symlink', symlinkHere, 1)
export const unlink = routed('unlink', unlinkHere)

export async function open(path: string, flags: string | number, mode?: number): Promise<OpenFile> {
  const remote = processFor(path)
  if (remote) return openIn(remote, path, flags, mode)
  const file = await openHere(path, flags, mode)
  async function read(size: number): Promise<Uint8Array> {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafeSlow(size))
    return bytesRead === size ? buffer : Buffer.from(buffer.subarray(0, bytesRead))
  }
  const chunks = (expected: number): AsyncIterable<Uint8Array> => chunksBy(read, expected)
  return Object.assign(file, { at: `/proc/self/fd/${file.fd}`, chunks })
}

async function* chunksBy(
  read: (size: number) => Promise<Uint8Array>,
  expected: number,
): AsyncIterable<Uint8Array> {
  // After what is expected, a small read shows whether there is more.
  const sizes = expected > 0 ? [expected, 1024] : []
  const next = (): Promise<Uint8Array> => read(sizes.shift() ?? chunkBytes)
  for (let chunk = await next(); chunk.length > 0; chunk = await next()) yield chunk
}

/** A new file or a folder that is open only to be put on disk. */
interface FileToSync extends Pick<OpenFile, 'chown' | 'close' | 'sync'> {
  chmod(mode: number): Promise<void>
  writeFile(data: string | Uint8Array): Promise<void>
}

/** On a local disk, only the sync and a large write go to a thread. The rest are short calls. */
export function openToSync(
  path: string,
  flags: string | number,
  mode?: number,
): Promise<FileToSync> {
  function inline(): FileToSync {
    const fd = openSync(path, flags, mode)
    return {
      chmod: async mode => fchmodSync(fd, mode),
      chown: async (uid, gid) => fchownSync(fd, uid, gid),
      close: async () => closeSync(fd),
      sync: () => new Promise((done, fail) => fsync(fd, error => (error ? fail(error) : done()))),
      writeFile: async data =>
        data.length > smallBytes ? promisify(writeFile)(fd, data) : writeFileSync(fd, data),
    }
  }
  return shortCall(path, inline, () => open(path, flags, mode))
}

/** Opens a file in this process, wherever the path leads. */
export async function openIn(
  remote: FileProcess,
  ...args: Parameters<typeof open>
): Promise<OpenFile> {
  const fd = await remote.call<number>('node:fs/promises', 'open', ...args)
  const method = (name: string) => [name, (...args: unknown[]) => callIn(remote, fd, name, args)]
  return {
    ...Object.fromEntries(fileMethods.map(method)),
    fd,
    at: remote.pathOf(fd),
    // A slow mount that answers each small call has not stalled.
    chunks: () => chunksBy(size => remote.call(fd, 'read', size), 0),
  }
}

/** Stats lose their methods on the way. */
async function callIn(
  remote: FileProcess,
  target: string | number,
  name: string,
  args: readonly unknown[],
): Promise<unknown> {
  const value = await remote.call<Stats>(target, name, ...args)
  if (name !== 'stat' && name !== 'lstat') return value
  const is = (type: number) => (): boolean => (Number(value.mode) & constants.S_IFMT) === type
  return Object.assign(value, {
    isFile: is(constants.S_IFREG),
    isDirectory: is(constants.S_IFDIR),
    isSymbolicLink: is(constants.S_IFLNK),
  })
}
