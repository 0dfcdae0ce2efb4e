import { isDeepStrictEqual } from 'node:util'
import type { DefaultOptions } from 'taploop/plugins'
import type { Tenant } from '../types.ts'

type Name = keyof DefaultOptions

/** The plugins whose options grant and forbid nothing, so a session at work can keep the old ones. */
const canWait: readonly Name[] = [
  'agent-files',
  'background',
  'checkpoints',
  'commands',
  'compaction',
  'cron',
  'instructions',
  'masking',
  'mentions',
  'queue',
  'retry',
  'shell',
  'skills',
  'structured-output',
  'system-prompt',
  'tenancy',
  'tools',
]

/** Whether what is running may have rights that the tenant no longer has. */
export function losesRights(before: Tenant, now: Tenant): boolean {
  const kept: Record<string, boolean | undefined> = { ...now.allow }
  const isLost = ([name, had]: [string, boolean | undefined]) => had && !kept[name]
  return before.root !== now.root || Object.entries(before.allow ?? {}).some(isLost)
}

/** By name, the plugins of one engine that take new options while it runs. */
export type Followers = Map<string, (options: never) => boolean>

/** Hands over what has changed. `false`: a change that may forbid something does not hold yet. */
export function update(followers: Followers, before: DefaultOptions, now: DefaultOptions): boolean {
  return (Object.keys({ ...before, ...now }) as Name[]).every(name => {
    if (isDeepStrictEqual(before[name], now[name])) return true
    // `cron` is off unless it is given.
    if (name === 'cron' ? before.cron && !now.cron : now[name] === false) return false
    const follow = followers.get(name)
    if (follow) return follow((now[name] ?? {}) as never)
    return name === 'mcp' ? keepsServers(before.mcp, now.mcp) : canWait.includes(name)
  })
}

function keepsServers(before: DefaultOptions['mcp'], now: DefaultOptions['mcp']): boolean {
  const [old = {}, given = {}] = [before, now].map(each => (each ? each.servers : undefined))
  return Object.keys(old).every(name => isDeepStrictEqual(old[name], given[name]))
}
