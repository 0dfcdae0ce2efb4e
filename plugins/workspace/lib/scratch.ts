import { posix } from 'node:path'
import type { FileInfo, WorkspaceBackend } from 'taploop/kit'

/** The files of a backend, and one more folder, whose files are in memory and never reach it. */
export function withScratch(backend: WorkspaceBackend, folder: string): WorkspaceBackend {
  const files = new Map<string, Uint8Array>()
  const isOwn = (path: string): boolean => path === folder || posix.dirname(path) === folder
  function infoOf(path: string): FileInfo | undefined {
    if (path === folder) return { type: 'folder', size: 0, modified: 0 }
    const bytes = files.get(path)
    return bytes && { type: 'file', size: bytes.length, modified: 0 }
  }
  const read: WorkspaceBackend['read'] = path => files.get(path) ?? backend.read(path)
  const { realPath } = backend
  return {
    root: backend.root,
    stat: path => (isOwn(path) ? infoOf(path) : backend.stat(path)),
    list: path =>
      isOwn(path)
        ? [...files.keys()].map(each => ({ name: posix.basename(each), type: 'file' }))
        : backend.list(path),
    read,
    async *stream(path) {
      yield* (!isOwn(path) && backend.stream?.(path)) || [Buffer.from(await read(path))]
    },
    write: (path, bytes, mode) =>
      isOwn(path) ? void files.set(path, bytes) : backend.write(path, bytes, mode),
    remove: path => (isOwn(path) ? void files.delete(path) : backend.remove(path)),
    realPath:
      realPath && (path => (isOwn(path) ? posix.resolve(path) : realPath.call(backend, path))),
  }
}
