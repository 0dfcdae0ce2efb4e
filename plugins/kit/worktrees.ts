import { join, sep } from 'node:path'
import type { Agent } from 'taploop'
import type { WorkspaceService } from '../contracts/workspace.ts'
import { boundCopy } from './objects.ts'
import type { SessionValue } from './state.ts'

/** The name of any folder in which agents' work trees are kept. The gate knows them by it. */
export const worktreesFolder = 'taploop-worktrees'

/** A path below `from` as the same path below `to`. Any other stays as it is. */
export function rebased(path: string, from: string, to: string): string {
  return path === from || path.startsWith(from + sep) ? join(to, path.slice(from.length)) : path
}

/** What a path in an agent's own work tree stands for in the project. Any other stays as it is. */
export function projectPathOf(path: string, { traits: { worktree } }: Agent): string {
  return worktree ? rebased(path, worktree.top, worktree.project) : path
}

const rooted = (): WeakMap<WorkspaceService, WorkspaceService> => new WeakMap()

/** A session's workspace as one agent has it: with a `root` of its own, if it has a work tree. */
export function workspaceOf(workspace: WorkspaceService, agent: Agent): WorkspaceService {
  const root = agent.traits.worktree?.root
  if (root === undefined || root === workspace.root) return workspace
  const own = agent.state(rooted).get(workspace) ?? {
    ...boundCopy(workspace),
    root,
    projectRoot: workspace.root,
    resolve: (path, from = root) => workspace.resolve(path, from),
  }
  agent.state(rooted).set(workspace, own)
  return own
}

/** The same session value, whose `workspace` is that of the agent who asks. */
export function withOwnWorkspace<Value extends { readonly workspace: WorkspaceService }>(
  shared: SessionValue<Value>,
): SessionValue<Value> {
  return {
    set: shared.set,
    of(agent) {
      const value = shared.of(agent)
      const workspace = workspaceOf(value.workspace, agent)
      return workspace === value.workspace ? value : { ...value, workspace }
    },
  }
}
