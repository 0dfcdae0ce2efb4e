import { createHash } from 'node:crypto'
import { readdir } from 'node:fs/promises'
import { join, relative, sep } from 'node:path'
import { readWhole } from 'taploop/kit/workspace'

/** The paths of the files in a folder, from that folder and in order. */
export async function filesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true })
  return entries
    .filter(entry => !entry.isDirectory())
    .map(entry => relative(folder, join(entry.parentPath, entry.name)).replaceAll(sep, '/'))
    .sort()
}

/** A hash of a folder's names and bytes, which is the same on every system. */
export async function hashOf(folder: string, paths?: readonly string[]): Promise<string> {
  const hash = createHash('sha256')
  for (const path of paths ?? (await filesIn(folder))) {
    const bytes = await readWhole(join(folder, path), Infinity)
    hash.update(`${path}\0${bytes.length}\0`).update(bytes)
  }
  return `sha256-${hash.digest('base64')}`
}
