import { randomUUID } from 'node:crypto'
import { constants } from 'node:fs'
import { basename, dirname } from 'node:path'
import { inOrder, type WorkspaceService } from 'taploop/kit'
import { below } from 'taploop/kit/permissions'
import {
  diskAccess,
  fileError,
  infoOf,
  listFolder,
  mountOverlapping,
  processOn,
  readChunks,
  readWhole,
  remoteMounts,
  removeEntry,
  removeStaleTempFiles,
  syncFolder,
  writeEntry,
} from 'taploop/kit/workspace'
import type { Instance } from './instance.ts'
import type { Layout } from './layout.ts'
import { checkAccess, type Found, failure, holdFolderIn, lookUp } from './lookup.ts'

type Files = Omit<WorkspaceService, 'root' | 'env' | 'resolve' | 'spawn'> & {
  removeTempFiles(folder: string, staleMs: number): Promise<void>
}

/** The file half of a workspace, through the same mounts that its commands have. */
export function confinedFiles(
  instance: Instance,
  { mounts }: Layout,
  resolve: WorkspaceService['resolve'],
): Files {
  const sandboxId = randomUUID()

  const shared = mounts.filter(({ type }) => type === 'writable' || type === 'readable')
  let checked: readonly string[] | undefined
  let mount: string | undefined

  /** Any path may lead to a remote mount that it shows. It keeps one that the machine detaches. */
  function remoteMount(): string | undefined {
    if (checked === remoteMounts()) return mount
    checked = remoteMounts()
    const writableFirst = shared.toSorted((a, b) => b.type.localeCompare(a.type))
    mount ??= writableFirst.map(({ path }) => mountOverlapping(path)).find(Boolean)
    return mount
  }
  remoteMount()

  async function find(verb: string, path: string, makeFolders?: boolean): Promise<Found> {
    try {
      const namespaces = await instance.namespaces()
      const mount = remoteMount()
      return await lookUp(namespaces, mount ? processOn(mount) : undefined, path, makeFolders)
    } catch (error) {
      throw fileError(verb, path, error)
    }
  }

  async function using<Value>(
    verb: string,
    given: string,
    work: (found: Found, path: string) => Value | Promise<Value>,
    makeFolders?: boolean,
  ): Promise<Value> {
    const path = resolve(given)
    const found = await find(verb, path, makeFolders)
    try {
      return await work(found, path)
    } catch (error) {
      throw fileError(verb, path, error)
    } finally {
      found.release()
    }
  }

  const realPath = (path: string): Promise<string> => using('resolve', path, ({ real }) => real)

  /** As `workspace` has it, but two sandboxes' private files of one name are not the same file. */
  function lockOf({ real, file }: Found): string {
    if (file && file.stats.nlink > 1) return `${file.stats.dev}:${file.stats.ino}`
    const around = mounts.findLast(({ path }) => below(path, real) !== undefined)
    return around?.type === 'writable' ? real : `${sandboxId}:${real}`
  }

  const reach = <Value>(path: string, work: (at: string) => Promise<Value>): Promise<Value> =>
    using('reach', path, ({ file }) => {
      if (!file) throw failure('ENOENT')
      return work(file.at)
    })

  /** A scan goes from a folder to its neighbour, so their parents stay held until it yields. */
  const parents = new Map<string, Found>()
  function releaseParents(): void {
    for (const found of parents.values()) found.release()
    parents.clear()
  }
  const reachFolder: typeof reach = async (path, work) => {
    if (remoteMount()) return reach(path, work)
    const above = dirname(path)
    if (!parents.has(above)) {
      const found = await find('reach', above)
      parents.get(above)?.release()
      if (parents.size === 0) setImmediate(releaseParents)
      parents.set(above, found)
    }
    const parent = remoteMount() ? undefined : parents.get(above)
    const held = parent && holdFolderIn(parent, basename(path))
    return held ? work(held.at).finally(held.release) : reach(path, work)
  }

  const reading: Pick<Files, 'list' | 'read'> = {
    list: path =>
      using('list', path, (found, path) =>
        found.real === '/proc' ? [] : listFolder(path, readable(found)),
      ),
    read: (path, maxBytes, expected) =>
      using('read', path, (found, path) => readWhole(path, maxBytes, readable(found), expected)),
  }

  return {
    realPath,
    stat: path => using('inspect', path, ({ file }) => file && infoOf(file.stats)),
    ...reading,
    disk: diskAccess(reading, reach, reachFolder),
    async *stream(given) {
      const path = resolve(given)
      const found = await find('read', path)
      try {
        yield* readChunks(path, Infinity, readable(found))
      } catch (error) {
        throw fileError('read', path, error)
      } finally {
        found.release()
      }
    },
    // By the real path, so that no folder is made only to be left by `..`.
    write: async (path, bytes, mode) =>
      using(
        'write',
        await realPath(path),
        (found, path) => write(found, path, bytes, mode),
        true,
      ).finally(() => instance.watch()),
    remove: path => using('remove', path, remove),
    removeTempFiles: (folder, staleMs) =>
      using('list', folder, found => removeStaleTempFiles(readable(found), staleMs)),
    exclusively: async (path, work) => inOrder(await using('resolve', path, lockOf), work),
  }
}

function readable({ file, folder }: Found): string {
  if (!file) throw failure(folder?.stats.isFile() ? 'ENOTDIR' : 'ENOENT')
  checkAccess(file, constants.R_OK)
  return file.at
}

async function write(
  { real, file, folder, extended }: Found,
  path: string,
  bytes: Uint8Array,
  mode?: number,
): Promise<void> {
  if (!folder) throw failure(file ? 'EISDIR' : 'EROFS')
  // A file that nobody may write is refused in plainer words further on.
  if (!file || file.stats.mode & 0o222) checkAccess(file ?? folder, constants.W_OK)
  await Promise.all(extended.map(({ at }) => syncFolder(at)))
  return writeEntry(path, bytes, `${folder.at}/${basename(real)}`, file, mode)
}

function remove({ real, file, folder }: Found, path: string): Promise<void> {
  if (!file || !folder) throw failure(file ? 'EISDIR' : 'ENOENT')
  if (file.stats.mode & 0o222) checkAccess(file, constants.W_OK)
  checkAccess(folder, constants.W_OK)
  return removeEntry(path, `${folder.at}/${basename(real)}`, file)
}
