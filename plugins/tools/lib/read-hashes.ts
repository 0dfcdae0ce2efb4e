import { type Agent, type Entry, type StoredLog, textOf } from 'taploop'
import { changedFilesOf } from 'taploop/kit'
import { ifPossible } from 'taploop/kit/workspace'
import { bufferOf, sha256Of } from './contents.ts'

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

/** Notes that the agent has read some of these contents or, with `whole`, that it knows them all. */
export function recordRead(
  agent: Agent,
  realPath: string,
  bytes: Uint8Array,
  whole = false,
): ReadHash {
  const sha256 = sha256Of(bufferOf(bytes))
  const last = agent.state(versions).get(realPath)
  const isWhole = whole || (last?.sha256 === sha256 && last.whole)
  const seen: ReadHash = { realPath, sha256, ...(isWhole && { whole: true }) }
  // The latest comes last.
  agent.state(versions).delete(realPath)
  agent.state(versions).set(realPath, seen)
  return seen
}

/** The agent has removed this file itself, which is no news to tell it. */
export function forgetRead(agent: Agent, realPath: string): void {
  agent.state(versions).delete(realPath)
}

/** Compares contents, never times, so saving a file unchanged is no conflict. */
export function knowledgeOf(
  agent: Agent,
  realPath: string,
  bytes: Uint8Array,
): { readonly knowledge: Knowledge; readonly whole: boolean } {
  const last = agent.state(versions).get(realPath)
  if (!last) return { knowledge: 'none', whole: false }
  if (last.sha256 !== sha256Of(bufferOf(bytes))) return { knowledge: 'stale', whole: false }
  return { knowledge: 'current', whole: last.whole === true }
}

/** The versions that the agent has been told are out of date. */
const outdated = new WeakSet<ReadHash>()

/** The last `count` versions that the agent still takes for current, the latest last. */
export function watchedReads(agent: Agent, count: number): ReadHash[] {
  const all = [...agent.state(versions).values()]
  const watched: ReadHash[] = []
  for (let seen = all.pop(); seen && watched.length < count; seen = all.pop())
    if (!outdated.has(seen)) watched.push(seen)
  return watched.reverse()
}

/** The line with which a note tells of a file. No name can end the line or the note. */
export function changeLine(change: 'changed' | 'removed' | 'restored', path: string): string {
  return `${change} ${JSON.stringify(path).replaceAll('<', '\\u003c')}`
}

/** A change that any note has told of in such a line, as after a rewind, is not told again. */
export function followNotes(entry: Entry, agent: Agent): void {
  if (entry.type !== 'message' || entry.message.role !== 'user' || !entry.message.source) return
  const told = textOf(entry.message).matchAll(/^(?:changed|removed|restored) (".*")$/gm)
  for (const [, quoted = ''] of told) {
    const seen = agent.state(versions).get(ifPossible(() => JSON.parse(quoted)))
    if (seen) outdated.add(seen)
  }
}

/** After a splice the contents may be gone from the history, and must be read again. */
export function forgetReads(agent: Agent): void {
  agent.state(versions).clear()
}

/** A resumed agent knows what its stored results showed it, and nothing that changed since. */
export function restoreReads({ entries }: StoredLog, agent: Agent): void {
  for (const entry of entries) {
    if (entry.type === 'splice' && entry.agentId === agent.id) forgetReads(agent)
    if (entry.agentId === agent.id) followNotes(entry, agent)
    if (entry.type !== 'result' || entry.agentId !== agent.id) continue
    for (const file of [entry.result.details, ...changedFilesOf(entry.result)]) {
      const { seen, unseen } = (file ?? {}) as { seen?: ReadHash; unseen?: string }
      if (unseen) forgetRead(agent, unseen)
      if (seen?.realPath && seen.sha256) agent.state(versions).set(seen.realPath, seen)
    }
  }
}
