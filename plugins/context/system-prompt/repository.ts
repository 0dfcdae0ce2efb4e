import { join, resolve } from 'node:path'
import type { ActiveAgent, Agent, Services } from 'taploop'
import {
  appendNote,
  canRun,
  isNote,
  lastNote,
  Permissions,
  redact,
  stepFollows,
  Workspace,
  type WorkspaceService,
} from 'taploop/kit'
import { gitStatus } from 'taploop/kit/permissions'
import { repositoryRootFor } from 'taploop/kit/workspace'

const source = 'repository'

/** The turn in which the repository was last looked at, and how its head was then. */
const lastLook = (): { turnId?: string; stamp?: string } => ({})

/**
 * Tells the main agent its branch and status: at first, and when a checkout or commit has moved the
 * head. It is a note, so that all sessions of a project share one cached system prompt.
 */
export async function tellRepository(
  { optional }: Pick<Services, 'optional'>,
  agent: ActiveAgent,
): Promise<void> {
  const last = agent.state(lastLook)
  if (agent.parentId || last.turnId === agent.turnId || !stepFollows(agent)) return
  const [workspace, permissions] = [optional(Workspace), optional(Permissions)]
  if (!workspace || !permissions || !canRun(workspace, 'bash')) return
  const stamp = await headStamp(workspace, agent)
  const status = stamp && stamp !== last.stamp && (await gitStatus(workspace, permissions, agent))
  if (status) {
    const text = redact(agent, `Git, at this point:\n${status}`)
    const told = lastNote(agent, source)
    agent.signal.throwIfAborted()
    if (!told || !isNote(told, source, `${text}\n<`)) await appendNote(agent, source, text)
  }
  Object.assign(last, { turnId: agent.turnId, stamp })
}

/** The note may have left the history. */
export function forgetRepository(agent: Agent): void {
  Object.assign(agent.state(lastLook), { turnId: undefined, stamp: undefined })
}

/** Changes when the head moves. It spares each turn a run of git. Nothing outside a repository. */
async function headStamp(
  workspace: WorkspaceService,
  agent: ActiveAgent,
): Promise<string | undefined> {
  const top = await repositoryRootFor(agent, workspace)
  if (top === undefined) return undefined
  const own = join(top, '.git')
  // In a linked work tree, it is a file that names the folder.
  const isLink = (await workspace.stat(own).catch(() => {}))?.type === 'file'
  const link = isLink && (await workspace.read(own, 4096).catch(() => {}))
  const named = link && new TextDecoder().decode(link).replace(/^gitdir: /, '')
  const folder = named ? resolve(top, named.trim()) : own
  const files = ['HEAD', 'logs/HEAD', 'reftable/tables.list'].map(name => join(folder, name))
  return JSON.stringify(await Promise.all(files.map(path => workspace.stat(path).catch(() => {}))))
}
