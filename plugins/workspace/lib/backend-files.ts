import { posix } from 'node:path'
import { type Awaitable, TaploopError } from 'taploop'
import { type FileInfo, inOrder, type WorkspaceBackend, type WorkspaceService } from 'taploop/kit'
import type { Environment } from './environment.ts'
import { fileError, notAFile, tooLarge } from './errors.ts'
import { absolutePath } from './paths.ts'

const failure = (code: string): Error => Object.assign(new Error(code), { code })

/** The file half of a workspace on a backend: the checks and errors that every workspace has. */
export function backendFiles(
  backend: WorkspaceBackend,
  root: string,
  env: Environment,
  lockScope: string,
): Omit<WorkspaceService, 'spawn'> {
  function resolve(path: string, from = root): string {
    const absolute = absolutePath(path, from === root ? root : resolve(from), root, env.HOME)
    return backend.realPath ? absolute : posix.resolve(absolute)
  }

  async function at<Value>(
    verb: string,
    given: string,
    work: (path: string) => Awaitable<Value>,
  ): Promise<Value> {
    const path = resolve(given)
    try {
      return await work(path)
    } catch (error) {
      throw fileError(verb, path, error)
    }
  }

  const real = async (path: string): Promise<string> => backend.realPath?.(path) ?? path

  async function fileAt(verb: string, path: string): Promise<FileInfo> {
    const info = await backend.stat(path)
    if (!info) throw failure('ENOENT')
    if (info.type !== 'file') throw notAFile(verb, path, info.type === 'folder')
    return info
  }

  function checkWritable(verb: string, path: string, { type, mode = 0o666 }: FileInfo): void {
    if (type !== 'file') throw notAFile(verb, path, type === 'folder')
    if ((mode & 0o222) === 0)
      throw new TaploopError('file_read_only', `Cannot ${verb} ${path}: it is read-only.`)
  }

  async function checkFolders(path: string): Promise<void> {
    const folder = posix.dirname(path)
    const info = folder === path ? undefined : await backend.stat(folder)
    if (info && info.type !== 'folder') throw failure('ENOTDIR')
    if (!info && folder !== path) await checkFolders(folder)
  }

  const entries: NonNullable<WorkspaceService['entries']> = given =>
    at('list', given, async path => {
      const info = await backend.stat(path)
      if (info?.type !== 'folder') throw failure(info ? 'ENOTDIR' : 'ENOENT')
      return backend.list(path)
    })

  return {
    root,
    env,
    resolve,
    entries,
    realPath: given => at('resolve', given, real),
    stat: given => at('inspect', given, path => backend.stat(path)),
    list: async given => (await entries(given)).map(({ name }) => name).sort(),
    read: (given, maxBytes) =>
      at('read', given, async path => {
        if ((await fileAt('read', path)).size > maxBytes) throw tooLarge(path, maxBytes)
        const bytes = await backend.read(path)
        if (bytes.length > maxBytes) throw tooLarge(path, maxBytes)
        // A backend in memory may hand out the very bytes that it keeps.
        return Buffer.from(bytes)
      }),
    async *stream(given) {
      const path = resolve(given)
      try {
        await fileAt('read', path)
        yield* backend.stream?.(path) ?? [Buffer.from(await backend.read(path))]
      } catch (error) {
        throw fileError('read', path, error)
      }
    },
    write: (given, bytes, mode) =>
      at('write', given, async path => {
        const target = await real(path)
        const info = await backend.stat(target)
        if (info) checkWritable('write', path, info)
        else await checkFolders(target)
        await backend.write(target, Buffer.from(bytes), mode)
      }),
    remove: given =>
      at('remove', given, async path => {
        checkWritable('remove', path, await fileAt('remove', path))
        await backend.remove(await real(path))
      }),
    exclusively: async (given, work) =>
      inOrder(`${lockScope}\0${await at('resolve', given, real)}`, work),
  }
}
