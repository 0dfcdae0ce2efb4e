import { realpath } from 'node:fs/promises'
import { join, posix, relative, sep } from 'node:path'
import { liesIn } from 'taploop/kit/workspace'
import type { Source } from '../types.ts'

/** A catalogue's files on this machine. `root` is a real path. */
export type OnDisk =
  | { readonly type: 'folder'; readonly root: string }
  | {
      readonly type: 'git'
      readonly root: string
      readonly url: string
      readonly ref?: string
      readonly sha: string
    }

/** Where a catalogue was read, and so what its relative paths start from. */
export type Origin = OnDisk | { readonly type: 'url'; readonly url: string }

/** The real path of what a catalogue names, which neither `..` nor a link may lead out of it. */
export async function inside({ root }: OnDisk, path: string): Promise<string> {
  const quoted = JSON.stringify(path.slice(0, 200))
  const leaves = new Error(`${quoted} leads out of the catalogue.`)
  if (/^(\/|[a-z]:|\.\.(\/|$))|\\/i.test(posix.normalize(path))) throw leaves
  const real = await realpath(join(root, path)).catch(cause => {
    throw new Error(`${quoted} is not in the catalogue.`, { cause })
  })
  if (!liesIn(root, real)) throw leaves
  return real
}

/** A checkout is gone with its job, so what lies in one is named by its commit and path. */
export function sourceAt(origin: OnDisk, real: string): Source {
  if (origin.type === 'folder') return { type: 'folder', path: real }
  const { root, url, ref, sha } = origin
  const path = relative(root, real).replaceAll(sep, '/')
  return { type: 'git', url, ...(ref && { ref }), sha, ...(path && { path }) }
}
