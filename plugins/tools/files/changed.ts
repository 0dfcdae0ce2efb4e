import { type ActiveAgent, callsOf } from 'taploop'
import type { FileInfo, WorkspaceService } from 'taploop/kit'
import { appendNote, isUnreachable, stepFollows, type ToolRegistry } from 'taploop/kit'
import {
  changeLine,
  fileServices,
  isEarlier,
  knowledgeOf,
  maxFileBytes,
  type ReadHash,
  readContents,
  watchedReads,
} from 'taploop/kit/tools'

/** How many of the latest files are looked at: after a pause or a change, and between two reads. */
const localLimits = { all: 300, quick: 20 }
/** Each look at another machine is a round trip. */
const remoteLimits = { all: 20, quick: 0 }
const maxNamed = 30
/** How far the clock of another machine is taken to be off. */
const skewMs = 2000

/** The size and time that a file had when it last held this version. */
const stamps = new WeakMap<ReadHash, FileInfo>()

/** Notes that a file had this `info`, and held this version when it was read after the time `asked`. */
export function stamp(
  seen: ReadHash,
  info: FileInfo,
  asked: number,
  { address }: WorkspaceService,
): void {
  // A file that is younger may be written again within the same tick of its clock.
  const isSettled = isEarlier(info.modified, asked - (address ? skewMs : 0))
  if (isSettled || info.modified > Date.now() + skewMs) stamps.set(seen, info)
}

/** Tells an agent which of the files that it has read or written are no longer as it saw them. */
export async function tellChanges(agent: ActiveAgent, tools: ToolRegistry): Promise<void> {
  const { workspace } = fileServices.of(agent)
  if (!stepFollows(agent)) return
  const { all, quick } = workspace.address ? remoteLimits : localLimits
  const reply = agent.messages.findLast(({ role }) => role === 'assistant')
  const calls = reply ? callsOf(reply) : []
  const onlyRead = calls.length > 0 && calls.every(({ name }) => tools.get(name, agent)?.readOnly)

  const lines: string[] = []
  for (const seen of watchedReads(agent, onlyRead ? quick : all)) {
    agent.signal.throwIfAborted()
    const change = await changeOf(seen, workspace, agent).catch(error => {
      if (isUnreachable(error)) return 'unreachable'
    })
    if (change === 'unreachable') break
    if (change && lines.push(changeLine(change, seen.realPath)) === maxNamed) break
  }
  if (lines.length === 0) return
  const lead =
    'A command, a formatter or the user has changed these files since you saw them. ' +
    'Keep those changes, and read a file again before you rely on it.'
  await appendNote(agent, 'files', [lead, ...lines].join('\n'))
}

async function changeOf(
  seen: ReadHash,
  workspace: WorkspaceService,
  agent: ActiveAgent,
): Promise<'changed' | 'removed' | undefined> {
  const info = await workspace.stat(seen.realPath)
  if (info?.type !== 'file') return 'removed'
  const last = stamps.get(seen)
  if (last?.size === info.size && last.modified === info.modified) return undefined
  if (info.size > maxFileBytes) return 'changed'
  const asked = Date.now()
  const bytes = await readContents(workspace, seen.realPath)
  if (knowledgeOf(agent, seen.realPath, bytes).knowledge === 'stale') return 'changed'
  stamp(seen, info, asked, workspace)
  return undefined
}
