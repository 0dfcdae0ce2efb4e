import { dirname, join } from 'node:path'
import type { ActiveAgent } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import { unlessStalled } from './remote/file-process.ts'

/** The top of the git repository that the workspace lies in, if it lies in one. */
export async function repositoryRoot(
  workspace: Pick<WorkspaceService, 'root' | 'stat'>,
): Promise<string | undefined> {
  for (let folder = workspace.root; ; folder = dirname(folder)) {
    if (await workspace.stat(join(folder, '.git')).catch(unlessStalled(undefined))) return folder
    if (dirname(folder) === folder) return undefined
  }
}

const inTurn = new WeakMap<
  ActiveAgent,
  { readonly root: string; top: Promise<string | undefined> }
>()

/** The same as of the start of a turn, which several parts of the prompt ask for. */
export function repositoryRootFor(
  agent: ActiveAgent,
  workspace: Pick<WorkspaceService, 'root' | 'stat'>,
): Promise<string | undefined> {
  const known = inTurn.get(agent)
  if (known?.root === workspace.root) return known.top
  const top = repositoryRoot(workspace)
  inTurn.set(agent, { root: workspace.root, top })
  return top
}

/** The folders whose configuration counts: each from the top of the repository to the workspace. */
export async function projectFolders(
  workspace: Pick<WorkspaceService, 'root' | 'stat'>,
): Promise<string[]> {
  return upTo(workspace.root, (await repositoryRoot(workspace)) ?? workspace.root).reverse()
}

/** A folder, and each one above it as far as `top`. */
export function upTo(folder: string, top: string): string[] {
  const isLast = folder === top || dirname(folder) === folder
  return isLast ? [folder] : [folder, ...upTo(dirname(folder), top)]
}
