import { type ActiveAgent, TaploopError } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'

/** What one agent's commands hand on to each other. */
export interface ShellState {
  /** A real path. */
  cwd: string
  changes: readonly Buffer[]
  /** Commands of the step that found the folder gone were all written for that folder. */
  lost?: { readonly step: string; readonly error: TaploopError }
}

/**
 * Refuses a command whose folder is gone, closed, or now a link: its relative paths would mean
 * something else in another. Later steps start in the root.
 */
export async function checkFolder(
  cwd: string,
  state: ShellState,
  agent: ActiveAgent,
  workspace: WorkspaceService,
): Promise<void> {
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
  } catch {
    return false
  }
}
