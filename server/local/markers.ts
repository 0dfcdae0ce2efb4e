import { rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { syncFolder } from 'taploop/plugins'
import { sha256 } from '../tenants/keys.ts'

/** A request's id, fit for a file's name or a line. */
export const keyOf = (requestId: string): string => sha256(requestId).toString('hex', 0, 16)

/** The file, in a session's folder, that says that a request has been started. */
export function markerOf(folder: string, method: string, requestId: string): string {
  return join(folder, `${method}-${keyOf(requestId)}.json`)
}

/** Makes the file before the request starts, so that no crash or power cut lets a repeat run. */
export async function mark(path: string): Promise<void> {
  writeFileSync(path, '', { mode: 0o600 })
  await syncFolder(dirname(path)).catch(error => {
    rmSync(path, { force: true })
    throw error
  })
}
