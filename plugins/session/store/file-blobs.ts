import { mkdir, readdir, readFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type { BlobStore } from 'taploop/kit'
import { replaceFile, syncFolder } from 'taploop/kit/workspace'
import { explained, orMissing } from './file-log.ts'
import { checkBlobName, isBlobName } from './rules.ts'

/** Runs a session's write, and may repeat one that fails. */
export type Retry = (sessionId: string, write: () => Promise<void>) => Promise<void>

/** A file for each blob, in the folder that `folderOf` gives for a session. */
export function fileBlobs(
  folderOf: (id: string) => string,
  retry: Retry = (_id, write) => write(),
): BlobStore {
  function pathOf(id: string, name: string): string {
    checkBlobName(name)
    return join(folderOf(id), name)
  }
  return {
    put: async (id, name, bytes) =>
      explained(folderOf(id), () =>
        retry(id, async () => {
          const path = pathOf(id, name)
          const made = await mkdir(dirname(path), { recursive: true, mode: 0o700 })
          if (made) await syncFolder(dirname(made))
          await replaceFile(path, bytes, { mode: 0o600 })
        }),
      ),
    get: async (id, name) => explained(folderOf(id), () => orMissing(readFile(pathOf(id, name)))),
    names: async id =>
      explained(folderOf(id), async () =>
        ((await orMissing(readdir(folderOf(id)))) ?? []).filter(isBlobName),
      ),
  }
}
