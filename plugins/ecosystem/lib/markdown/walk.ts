import { join } from 'node:path'
import { messageOf } from 'taploop'
import type { Source } from './sources.ts'

const maxDepth = 6
const maxEntries = 10_000

/** A path that was not used, and why. */
export interface Skipped {
  readonly path: string
  readonly reason: string
}

/** The files at or below a path, in a fixed order. Each folder is entered once, however linked. */
export async function walk(
  root: string,
  source: Omit<Source, 'read'>,
): Promise<{ files: string[]; skipped: Skipped[] }> {
  const files: string[] = []
  const skipped: Skipped[] = []
  const entered = new Set<string>()
  let entries = 0

  async function visit(path: string, depth: number, found = source.typeOf(path)): Promise<void> {
    try {
      const type = await found
      if (type === 'file') return void files.push(path)
      if (type === 'other') throw new Error('it is a pipe, socket or device, not a file')
      if (type !== 'folder') throw new Error('no file or folder is there')
      const real = await source.realPath(path)
      if (entered.has(real)) return
      entered.add(real)
      if (depth > maxDepth) throw new Error(`it is more than ${maxDepth} folders deep`)
      const names = (await source.list(real)).filter(name => !/^(\.git|node_modules)$/.test(name))
      if (entries + names.length > maxEntries)
        throw new Error(`with it, ${root} holds more than ${maxEntries} entries`)
      entries += names.length
      const paths = names.sort().map(name => join(path, name))
      const types = paths.map(each => source.typeOf(each))
      await Promise.allSettled(types)
      for (const [at, each] of paths.entries()) await visit(each, depth + 1, types[at])
    } catch (error) {
      skipped.push({ path, reason: messageOf(error) })
    }
  }

  await visit(root, 0)
  return { files, skipped }
}
