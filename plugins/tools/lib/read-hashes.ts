import { type Agent, type Entry, type Message, type Result, type StoredLog, textOf } from 'taploop'
import { changedFilesOf, type MaskingPass } from 'taploop/kit'
import { ifPossible } from 'taploop/kit/workspace'
import { bufferOf, sha256Of } from './contents.ts'

/** The version of a file that an agent last read or wrote. Results carry it as `details.seen`. */
export type ReadHash = {
  readonly realPath: string
  readonly sha256: string
  /** It wrote all of it, or changed a file that it had seen in full. Else the history tells. */
  readonly whole?: true
  /** The call itself gave all of it. */
  readonly written?: true
}

/** How a file compares with what an agent last read or wrote. */
export type Knowledge = 'current' | 'stale' | 'none'

/** Not a fold of the log, since a `tool` wrapper may drop the details of a result. */
const versions = (): Map<string, ReadHash> => new Map()

/** The calls from which an agent knows a file, since it last wrote all of it. */
interface Sources {
  ids: string[]
  /** The last that showed the file, unless a plugin has shown it since, as for a mention. */
  shownBy?: string
}

const sources = (): Map<string, Sources> => new Map()

/** Notes that the agent has read some of these contents, or has made them in the way that `how` says. */
export function recordRead(
  agent: Agent,
  realPath: string,
  bytes: Uint8Array,
  how: 'read' | 'written' | 'edited' | 'edited-whole' = 'read',
): ReadHash {
  const sha256 = sha256Of(bufferOf(bytes))
  const last = agent.state(versions).get(realPath)
  const written = how === 'written'
  const whole = written || how === 'edited-whole' || (last?.sha256 === sha256 && last.whole)
  const seen: ReadHash = { realPath, sha256, ...(whole && { whole }), ...(written && { written }) }
  const from = agent.state(sources).get(realPath)
  if (from && how === 'read') from.shownBy = undefined
  // The latest comes last.
  agent.state(versions).delete(realPath)
  agent.state(versions).set(realPath, seen)
  return seen
}

/** What the agent last read or wrote of a file. */
export function lastRead(agent: Agent, realPath: string): ReadHash | undefined {
  return agent.state(versions).get(realPath)
}

/** The file is unread from now on, and a change to it is no news to tell. */
export function forgetRead(agent: Agent, realPath: string): void {
  agent.state(sources).delete(realPath)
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

/** Takes in what an entry says of the files that the agent knows. */
export function followEntry(entry: Entry, agent: Agent): void {
  if (entry.type === 'message') followNote(entry.message, agent)
  else if (entry.type === 'result') noteSources(entry.result, agent)
  else if (entry.type === 'masking') forgetMasked(entry, agent)
}

interface FileDetails {
  readonly seen?: ReadHash
  readonly unseen?: string
  readonly diff?: string
}

const filesOf = (result: Result): FileDetails[] => [result.details ?? {}, ...changedFilesOf(result)]

function noteSources(result: Result, agent: Agent): void {
  for (const { seen, diff } of filesOf(result)) {
    if (!seen?.realPath) continue
    const from = (!seen.written && agent.state(sources).get(seen.realPath)) || { ids: [] }
    from.ids.push(result.callId)
    if (seen.written || diff === undefined) from.shownBy = result.callId
    agent.state(sources).set(seen.realPath, from)
  }
}

/** A file is unread once its last showing has left. If less has, the history tells what is known. */
function forgetMasked({ results, inputs }: MaskingPass, agent: Agent): void {
  const masked = new Set([...results, ...inputs])
  for (const [path, from] of agent.state(sources)) {
    const seen = agent.state(versions).get(path)
    if (!seen || masked.has(from.shownBy ?? '')) forgetRead(agent, path)
    else if (seen.whole && from.ids.some(id => masked.has(id))) {
      const partial = { realPath: path, sha256: seen.sha256 }
      if (outdated.has(seen)) outdated.add(partial)
      agent.state(versions).set(path, partial)
    }
  }
}

/** A change that any note has told of in such a line, as after a rewind, is not told again. */
function followNote(message: Message, agent: Agent): void {
  if (message.role !== 'user' || !message.source) return
  const told = textOf(message).matchAll(/^(?:changed|removed|restored) (".*")$/gm)
  for (const [, quoted = ''] of told) {
    const seen = agent.state(versions).get(ifPossible(() => JSON.parse(quoted)))
    if (seen) outdated.add(seen)
  }
}

/** After a splice the contents may be gone from the history, and must be read again. */
export function forgetReads(agent: Agent): void {
  agent.state(versions).clear()
  agent.state(sources).clear()
}

/** A resumed agent knows what its stored results showed it, and nothing that changed since. */
export function restoreReads({ entries }: StoredLog, agent: Agent): void {
  for (const entry of entries) {
    if (entry.agentId !== agent.id) continue
    if (entry.type === 'splice' && entry.reason !== 'masking') forgetReads(agent)
    for (const { seen, unseen } of entry.type === 'result' ? filesOf(entry.result) : []) {
      if (unseen) forgetRead(agent, unseen)
      if (seen?.realPath && seen.sha256) agent.state(versions).set(seen.realPath, seen)
    }
    followEntry(entry, agent)
  }
}
