import { describeSource } from '../fetch/source.ts'
import type { Contents } from '../inspect.ts'
import type { Locked } from '../installed/lock-file.ts'
import type { Release } from '../types.ts'
import type { Staged } from './stage.ts'

/** What an install would do. */
export interface Plan {
  readonly name: string
  readonly version?: string
  readonly description: string
  readonly scope: 'user' | 'project'
  /** Its marketplace and its source, as one line. */
  readonly from: string
  /** Of its files. What is confirmed is exactly this. */
  readonly hash: string
  /** Of its archive, as its publisher was shown it. */
  readonly integrity?: string
  /** It has code, hooks or a server program, which run with its user's rights and do not ask. */
  readonly runsCode: boolean
  readonly contents: Contents
  /** The package of this name that it takes the place of. */
  readonly installed?: { readonly version?: string; readonly from: string }
}

export function planOf(
  { name, contents, locked }: Staged,
  scope: Plan['scope'],
  before?: Locked,
): Plan {
  const { code, hooks, servers } = contents
  const { description, hash, release } = locked
  return {
    ...{ name, version: release.version, description, scope, from: originOf(locked), hash },
    integrity: release.integrity,
    runsCode: code || hooks.length > 0 || servers.some(({ runs }) => runs !== undefined),
    contents,
    installed: before && { version: before.release.version, from: originOf(before) },
  }
}

/** Where an installed package came from, as one line. */
export function originOf({ wanted, release }: Pick<Locked, 'wanted' | 'release'>): string {
  if ('source' in wanted) return describeSource(release.source)
  const { type } = release.source
  const remote = type !== 'folder' && type !== 'inline'
  return remote ? `${wanted.marketplace} (${describeSource(release.source)})` : wanted.marketplace
}

/** Whoever writes a lock file can name any marketplace there, so only what is fetched is shown. */
export function pinnedOrigin({ source, files }: Release): string {
  const origins = source.type === 'inline' ? [] : [describeSource(source)]
  return [...origins, ...(files ? ['the text of the lock file'] : [])].join(', and ')
}
