import { resolve } from 'node:path'
import type { CdPath, CdTarget } from 'taploop/kit/permissions'
import { native } from 'taploop/kit/permissions'
import type { Places } from '../places.ts'
import { expand } from './globs.ts'

/** `undefined` stands for a folder that cannot be known. */
type Folders = (string | undefined)[]

/** Every folder that these `cd` paths may end in. There is at least one. */
export async function foldersOf(
  cdPaths: readonly CdPath[],
  start: string,
  places: Places,
): Promise<Folders> {
  const endsOf = async (some: readonly CdPath[]): Promise<Folders> => {
    const ends = some.map(cdPath => follow(cdPath, start, places).catch(() => [undefined]))
    return [...new Set((await Promise.all(ends)).flat())]
  }
  const ends = await endsOf(cdPaths)
  // What runs only if a `cd` fails is judged all the same.
  return ends.length > 0 ? ends : endsOf(cdPaths.map(cdPath => cdPath.filter(move => !move.failed)))
}

/** Gives no folder for a `cd` path on which a `cd` fails that would succeed. */
async function follow(cdPath: CdPath, start: string, places: Places): Promise<Folders> {
  let folders = [start]
  for (const move of cdPath) {
    const path = await pathOf(move, places)
    const next = path === undefined ? undefined : await targets(path, folders, places)
    if (!move.failed) {
      if (!next || next.length > 16) return [undefined]
      folders = next
    } else if (next && isDirect(path ?? '')) {
      if ((await Promise.all(next.map(each => places.canEnter(each)))).every(Boolean)) return []
    }
  }
  return folders
}

async function pathOf(move: CdTarget, places: Places): Promise<string | undefined> {
  const [path] = (await expand(move, undefined, places)) ?? []
  return places.workspace?.env.CDPATH && !/^\.{0,2}\//.test(path ?? '') ? undefined : path
}

/** `cd` takes `..` by name first and, if nothing is there, as the system does. */
async function targets(path: string, from: readonly string[], places: Places): Promise<string[]> {
  const byName = from.map(folder => resolve(folder, native(path)))
  const bySystem = from.map(folder => places.absolute(native(path), folder))
  return [...new Set([...byName, ...(await Promise.all(bySystem))])]
}

/** `cd missing/../src` fails, though the folder that it means is there. */
function isDirect(path: string): boolean {
  return path.length < 1000 && !path.replace(/^(\.\.(\/|$))+/, '').includes('..')
}
