import { join, sep } from 'node:path'
import type { Agent } from 'taploop'
import { type Examined, projectPathOf, type Ruling, worktreesFolder } from 'taploop/kit'
import { below, folded } from 'taploop/kit/permissions'
import { upTo } from 'taploop/kit/workspace'

type OnPath = Examined<'read' | 'edit'>

const marker = sep + worktreesFolder + sep

/** The rest of a path below the top of the agent's work tree that it lies in, whoever's that is. */
function withinTree(path: string): string | undefined {
  const at = path.lastIndexOf(marker)
  return at < 0
    ? undefined
    : path
        .slice(at + marker.length)
        .split(sep)
        .slice(1)
        .join(sep)
}

/** An operation in the agent's own work tree as the same in the project, which is what rules name. */
export function inProject(operation: Examined, agent: Agent): Examined {
  if (!agent.traits.worktree || !('realPath' in operation)) return operation
  const { path, realPath } = operation
  return {
    ...operation,
    path: projectPathOf(path, agent),
    realPath: projectPathOf(realPath, agent),
  }
}

/**
 * For an operation in another's work tree: the same in the project, whose `folder` may lie at any
 * depth of its repository. For refusing only.
 */
export function counterparts(operation: Examined, folder: string): OnPath[] {
  if (!('realPath' in operation)) return []
  const { realPath } = operation
  // The session's own folder may lie in a work tree.
  const inside = below(folder, realPath)
  const rest = withinTree(inside === undefined ? realPath : sep + inside)
  if (rest === undefined) return []
  return upTo(folder, sep)
    .map(top => join(top, rest))
    .filter(path => below(folder, path) !== undefined)
    .map(path => ({ ...operation, path, realPath: path }))
}

/** Whether a real path is in the project or in another's work tree, for an agent that has its own. */
export function isOthers(path: string, { traits: { worktree } }: Agent): boolean {
  if (!worktree || below(worktree.top, path) !== undefined) return false
  return (
    below(folded(worktree.project), folded(path)) !== undefined || folded(path).includes(marker)
  )
}

/** In every mode, an agent with a work tree changes neither the project nor another's tree. */
export function againstLeaving(operation: Examined, agent: Agent): Ruling | undefined {
  if (operation.kind !== 'edit' || !isOthers(operation.realPath, agent)) return undefined
  const reason = `This agent changes only its own work tree. Use the same path under ${agent.traits.worktree?.top}.`
  return { outcome: 'deny', by: 'gate', name: 'permissions', reason, operation }
}

/** It reads the project as the main agent does, as for what git ignores. */
export function withProjectReadable(operation: Examined, folder: string | undefined): Examined {
  if (folder === undefined || operation.kind !== 'read' || operation.place !== 'outside')
    return operation
  return below(folder, operation.realPath) === undefined
    ? operation
    : { ...operation, place: 'workspace' }
}
