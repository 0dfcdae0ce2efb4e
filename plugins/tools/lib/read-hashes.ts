import { createHash } from 'node:crypto'
import type { Agent, StoredLog } from 'taploop'

/** The version of a file that an agent last read or wrote. Results carry it as `details.seen`. */
export type ReadHash = {
  readonly realPath: string
  readonly sha256: string
  /** It wrote all of it, or changed a file that it had seen in full. Else the history tells. */
  readonly whole?: true
}

/** How a file compares with what an agent last read or wrote. */
export type Knowledge = 'current' | 'stale' | 'none'

/** Not a fold of the log, since a `tool` wrapper may drop the details of a result. */
const versions = (): Map<string, ReadHash> => new Map()

const sha256Of = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex')

/** Notes that the agent has read some of these contents or, with `whole`, that it knows them all. */
export function recordRead(
  agent: Agent,
  realPath: string,
  bytes: Uint8Array,
  whole = false,
): ReadHash {
  const sha256 = sha256Of(bytes)
  const last = agent.state(versions).get(realPath)
  const isWhole = whole || (last?.sha256 === sha256 && last.whole)
  const seen: ReadHash = { realPath, sha256, ...(isWhole && { whole: true }) }
  agent.state(versions).set(realPath, seen)
  return seen
}

/** Compares contents, never times, so saving a file unchanged is no conflict. */
export function knowledgeOf(
  agent: Agent,
  realPath: string,
  bytes: Uint8Array,
): { readonly knowledge: Knowledge; readonly whole: boolean } {
  const last = agent.state(versions).get(realPath)
  if (!last) return { knowledge: 'none', whole: false }
  if (last.sha256 !== sha256Of(bytes)) return { knowledge: 'stale', whole: false }
  return { knowledge: 'current', whole: last.whole === true }
}

/** After a splice the contents may be gone from the history, and must be read again. */
export function forgetReads(agent: Agent): void {
  agent.state(versions).clear()
}

/** A resumed agent knows what its stored results showed it, and nothing that changed since. */
export function restoreReads({ entries }: StoredLog, agent: Agent): void {
  for (const entry of entries) {
    if (entry.type === 'splice' && entry.agentId === agent.id) forgetReads(agent)
    if (entry.type !== 'result' || entry.agentId !== agent.id) continue
    const seen = entry.result.details?.seen as ReadHash | undefined
    if (seen?.realPath && seen.sha256) agent.state(versions).set(seen.realPath, seen)
  }
}
