import { inOrder } from 'taploop/kit'
import { statIfPresent } from './fs.ts'
import { realPath } from './paths.ts'

/** Runs `work` while nothing else in this process does so for the same file, by any name. */
export async function exclusively<Value>(path: string, work: () => Promise<Value>): Promise<Value> {
  return inOrder(await keyOf(path), work)
}

/** A write gives a file a new inode unless it has hard links, so only those go by inode. */
async function keyOf(path: string): Promise<string> {
  const real = await realPath(path)
  const { nlink = 1 } = (await statIfPresent(real).catch(() => undefined)) ?? {}
  // Only a bigint holds every inode number.
  const stats = nlink > 1 && (await statIfPresent(real, true).catch(() => undefined))
  if (stats) return `${stats.dev}:${stats.ino}`
  return process.platform === 'linux' ? real : real.normalize().toLowerCase()
}
