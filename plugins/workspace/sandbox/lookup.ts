import {
  closeSync,
  constants,
  fstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  type Stats,
} from 'node:fs'
import type { Awaitable } from 'taploop'
import {
  descriptorPath,
  type FileProcess,
  fs,
  ifMissing,
  type Namespaces,
  O_PATH,
  systemCode,
  unlessMissing,
} from 'taploop/kit/workspace'

const maxLinks = 40
/** On a local disk a lookup holds up the main thread. This keeps it short. */
const maxSteps = 1024

/** A file or folder that is held. `at` leads to it and to nothing else. */
export interface Held {
  readonly at: string
  readonly stats: Stats
  /** The lookup made this folder. */
  readonly isNew?: true
  release(): void
}

/** Where a path leads in a sandbox. */
export interface Found {
  readonly real: string
  /** What is there, if anything. */
  readonly file?: Held
  /** The folder that it is in, or would be in. */
  readonly folder?: Held
  /** The folders on the way in which the next one had to be made. */
  readonly extended: readonly Held[]
  /** Lets go of them all. */
  release(): void
}

/** A name on the way, and what is there, if anything. */
interface Step {
  readonly name: string
  readonly held?: Held
}

/** A failure as the system would report it. */
export const failure = (code: string): Error => Object.assign(new Error(code), { code })

/** The calls of a lookup. `hold` gives `undefined` if nothing is there. */
interface Calls {
  hold(entry: string): Awaitable<Held | undefined>
  readLink(entry: string): Awaitable<string>
  makeFolder(entry: string): Awaitable<unknown>
}

const holdFlags = O_PATH | constants.O_NOFOLLOW

function holdInline(entry: string): Held | undefined {
  const descriptor = unlessMissing(() => openSync(entry, holdFlags))
  if (descriptor === undefined) return undefined
  const release = (): void => closeSync(descriptor)
  return unlessRemoved({ at: descriptorPath(descriptor), stats: fstatSync(descriptor), release })
}

const inline: Calls = {
  hold: holdInline,
  readLink: entry => readlinkSync(entry),
  makeFolder: entry => mkdirSync(entry),
}

function callsIn(remote: FileProcess): Calls {
  return {
    async hold(entry) {
      const file = await fs.openIn(remote, entry, holdFlags).catch(ifMissing)
      if (!file) return undefined
      const release = (): void => void file.close().catch(() => {})
      const stats = await file.stat().catch(error => {
        release()
        throw error
      })
      return unlessRemoved({ at: file.at, stats, release })
    },
    readLink: entry => fs.readlink(entry),
    makeFolder: entry => fs.mkdir(entry),
  }
}

/** A folder that was removed from outside lingers as a mount, in which nothing can be done. */
function unlessRemoved(held: Held): Held | undefined {
  if (held.stats.nlink > 0 || !held.stats.isDirectory()) return held
  held.release()
  return undefined
}

/**
 * Follows a path from the sandbox's `/`, through the sandbox's own mounts. The system is
 * given one name at a time, in a folder that is held, and follows no link: links and `..` are
 * followed here. So whatever a command renames meanwhile, the way never leaves the sandbox.
 * With `remote`, that process makes the calls and holds the files.
 */
export async function lookUp(
  namespaces: Namespaces,
  remote: FileProcess | undefined,
  path: string,
  makeFolders = false,
): Promise<Found> {
  const calls = remote ? callsIn(remote) : inline
  const { pid, top } = namespaces.entrance()
  const steps: Step[] = []
  const backTo = (length: number): void => {
    for (const { held } of steps.splice(length)) held?.release()
  }
  const names = namesOf(path)
  let links = 0
  try {
    // A copy, since the sandbox may close `top` while the caller still holds the result.
    const first = await calls.hold(`${remote ? `/proc/${pid}/root` : descriptorPath(top)}/.`)
    steps.push({ name: '', held: first })
    // If it has ended meanwhile, that id may be another process's.
    namespaces.entrance()
    for (let count = 0; names.length > 0; count++) {
      if (count > maxSteps) throw failure('ENAMETOOLONG')
      const name = names.shift() as string
      if (name === '..') {
        backTo(Math.max(steps.length - 1, 1))
        continue
      }
      // The engine would read /proc with its own rights, and those are more than a command's.
      const folder = steps[1]?.name === 'proc' ? undefined : steps.at(-1)?.held
      if (folder?.stats.isDirectory()) checkAccess(folder, constants.X_OK)
      const holding = folder && calls.hold(`${folder.at}/${name}`)
      // To await each name on a local disk would slow every file tool.
      let held = holding instanceof Promise ? await holding : (holding as Held | undefined)
      if (folder && makeFolders && names.length > 0) held ??= await makeFolder(calls, folder, name)
      steps.push({ name, held })
      if (!folder || !held?.stats.isSymbolicLink()) continue

      if (++links > maxLinks) throw failure('ELOOP')
      const target = await calls.readLink(`${folder.at}/${name}`)
      if (target.includes('\uFFFD')) throw new Error('it leads through a name that is not UTF-8')
      backTo(target.startsWith('/') ? 1 : steps.length - 1)
      names.unshift(...namesOf(target))
    }
    return {
      real: steps.map(({ name }) => name).join('/') || '/',
      file: steps.at(-1)?.held,
      folder: steps.at(-2)?.held,
      extended: steps.flatMap(({ held }, at) => (held && steps[at + 1]?.held?.isNew ? held : [])),
      release: () => backTo(0),
    }
  } catch (error) {
    backTo(0)
    throw error
  }
}

/** Holds a real folder in one that was found on a local disk, without a walk from the top. */
export function holdFolderIn({ real, file }: Found, name: string): Held | undefined {
  if (!file?.stats.isDirectory() || real === '/proc' || name === '..') return undefined
  checkAccess(file, constants.X_OK)
  const held = holdInline(`${file.at}/${name}`)
  if (held?.stats.isDirectory()) return held
  held?.release()
  return undefined
}

const namesOf = (path: string): string[] => path.split('/').filter(name => name && name !== '.')

async function makeFolder(calls: Calls, folder: Held, name: string): Promise<Held> {
  const entry = `${folder.at}/${name}`
  checkAccess(folder, constants.W_OK)
  try {
    await calls.makeFolder(entry)
  } catch (error) {
    if (systemCode(error) !== 'EEXIST') throw error
  }
  const held = await calls.hold(entry)
  if (!held) throw failure('ENOENT')
  return { ...held, isNew: true }
}

/** The system lets root's engine past any mode, but not root's commands, which have no capability. */
export function checkAccess({ stats }: Held, access: number): void {
  if (process.geteuid?.() !== 0) return
  const shift = stats.uid === 0 ? 6 : process.getgroups?.().includes(stats.gid) ? 3 : 0
  if (((stats.mode >> shift) & access) === 0) throw failure('EACCES')
}
