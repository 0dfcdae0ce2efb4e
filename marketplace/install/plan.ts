import type { InstallPlan as Plan } from 'taploop/kit'
import { describeSource } from '../fetch/source.ts'
import type { Locked } from '../installed/lock-file.ts'
import type { Release } from '../types.ts'
import type { Staged } from './stage.ts'

export type { Plan }

export function planOf(
  { name, contents, locked }: Staged,
  scope: Plan['scope'],
  before?: Locked,
): Plan {
  const { code, hooks, servers, programs } = contents
  const { description, hash, release } = locked
  return {
    ...{ name, version: release.version, description, scope, from: originOf(locked), hash },
    integrity: release.integrity,
    runsCode:
      code ||
      programs !== undefined ||
      hooks.length > 0 ||
      servers.some(({ runs }) => runs !== undefined),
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
