import { type ActiveAgent, type Agent, type Entries, TaploopError } from 'taploop'
import type { ConfinementService, PermissionsService, WorkspaceService } from 'taploop/kit'
import {
  defineSessionValue,
  defineState,
  isNote,
  isUnreachable,
  type TasksService,
  withOwnWorkspace,
} from 'taploop/kit'
import type { AddedVariables } from './added-variables.ts'
import { restored } from './stored-variables.ts'

/** What a session's commands run with. */
export interface ShellSession {
  readonly workspace: WorkspaceService
  /** What each shell starts with. */
  readonly env: WorkspaceService['env']
  readonly variables: AddedVariables
  readonly tasks: TasksService | undefined
  /** Whether its clients could have a command approved: by an answer, or by a wider mode. */
  mayApprove(): boolean
  readonly gate: PermissionsService
  readonly confinement: ConfinementService | undefined
}

export const shellSession = withOwnWorkspace(defineSessionValue<ShellSession>())

/** Whether a command runs in the sandbox of `Confinement`. */
export type Side = 'inside' | 'outside'

/** What one agent's commands hand on to each other. */
export interface ShellState {
  /** The folder of the session. */
  readonly root: string
  /** A real path. */
  cwd: string
  /** Kept apart, so that neither side of the sandbox can give the other a variable. */
  readonly changes: Record<Side, readonly Buffer[]>
  /** The variables that it had before a resume, until the model is told. */
  lostNames: readonly string[]
  /** Commands of the step that found the folder gone were all written for that folder. */
  lost?: { readonly step: string; readonly error: TaploopError }
}

interface Logged {
  readonly moved?: Entries['shell.moved']
  readonly names: readonly string[]
  readonly stored?: Entries['shell.exported']['stored']
  readonly confined?: boolean
  /** The history has been cut since the model last learned the working folder. */
  readonly isSpliced?: boolean
}

/** What the log has of the main agent's shell. */
export const logged = defineState<Logged>({
  scope: 'session',
  initial: { names: [] },
  reduce: {
    'shell.moved': (value, moved) => ({ ...value, moved, isSpliced: false }),
    'shell.confined': value => ({ ...value, confined: true }),
    'shell.exported': (value, { names, stored }) => ({ ...value, names, stored }),
    splice: value => ({ ...value, isSpliced: true }),
    message: (value, { message }) =>
      value.isSpliced && isNote(message, 'shell') ? { ...value, isSpliced: false } : value,
  },
})

const slot = (): { shell?: ShellState } => ({})

/** An agent's shell. It starts with the folder and variables that a resumed model still believes in. */
export function shellOf(agent: Agent): ShellState {
  const { workspace, env } = shellSession.of(agent)
  const { root } = workspace
  const held = agent.state(slot)
  if (held.shell?.root === root) return held.shell
  const { moved, names, stored } = logged.of(agent)
  // In a project that has moved, the paths would lead to the old one.
  const kept = stored?.root === root ? stored : undefined
  const stale = kept ? [] : Object.keys({ ...stored?.outside, ...stored?.inside })
  held.shell = {
    root,
    cwd: moved?.root === root ? moved.cwd : root,
    changes: { inside: restored(kept?.inside, env), outside: restored(kept?.outside, env) },
    lostNames: [...new Set([...names, ...stale])],
  }
  return held.shell
}

/**
 * Refuses a command whose folder is gone, closed, or now a link: its relative paths would mean
 * something else in another. Later steps start in the root.
 */
export async function checkFolder(cwd: string, agent: ActiveAgent): Promise<void> {
  const { workspace } = shellSession.of(agent)
  const state = shellOf(agent)
  if (state.lost && state.lost.step === stepOf(agent)) throw state.lost.error
  if (await isRealFolder(cwd, workspace)) return

  const { root } = workspace
  const advice =
    cwd === root
      ? "It is the project's own folder; no command can run until it is back."
      : `The shell is now in ${root}. Check the command's relative paths, and send it again.`
  const problem = `Not run: the folder ${cwd} is gone or cannot be entered.`
  const error = new TaploopError('folder_gone', `${problem} ${advice}`)
  state.cwd = root
  if (cwd !== root) state.lost = { step: stepOf(agent), error }
  throw error
}

function stepOf({ turnId, messages }: ActiveAgent): string {
  return `${turnId} ${messages.filter(message => message.role === 'assistant').length}`
}

async function isRealFolder(path: string, workspace: WorkspaceService): Promise<boolean> {
  try {
    // Looking up any name in it throws if it may not be entered.
    await workspace.stat(workspace.resolve('.taploop-probe', path))
    const [info, real] = await Promise.all([workspace.stat(path), workspace.realPath(path)])
    return info?.type === 'folder' && real === path
  } catch (error) {
    if (isUnreachable(error)) throw error
    return false
  }
}
