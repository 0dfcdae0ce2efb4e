import type { Boundary, BoundaryPath, PathAccess, Ruling } from 'taploop/kit'
import { rebased } from 'taploop/kit'
import { namedHost } from 'taploop/kit/permissions'
import type { Judgement } from './judgement.ts'

/** What the rules and the layers leave to a confined command. `approved` is about its call. */
export async function boundaryOf(
  judgement: Judgement,
  approved: readonly Ruling[],
): Promise<Boundary> {
  const { policy, rules, context } = judgement
  const grants = (await context.grants()).filter(({ kind }) => kind === 'read' || kind === 'edit')
  const granted = new Map<string, PathAccess>()
  for (const { operation } of approved) {
    if (operation?.kind === 'edit') granted.set(operation.realPath, 'write')
    if (operation?.kind === 'read' && !granted.has(operation.realPath))
      granted.set(operation.realPath, 'read')
  }
  const { worktree } = context.agent.traits
  const own = (path: string): string =>
    worktree ? rebased(path, worktree.project, worktree.top) : path
  return {
    basis: [policy.rules.all, policy.layer('read'), policy.layer('edit'), JSON.stringify(grants)],
    approved: granted,
    paths: rules.refusedPaths().map(own),
    folders: rules.uneditableFolders().map(own),
    hosts: policy.rules.all.flatMap(({ outcome, tool, specifier = '' }) =>
      outcome === 'allow' && tool === 'WebFetch' ? (namedHost(specifier) ?? []) : [],
    ),
    hasRuleFor: url => rules.allowing({ kind: 'web', url }) !== undefined,
    access: entry => accessTo(entry, judgement),
  }
}

async function accessTo(
  { path, isFolder, byRulesOnly }: BoundaryPath,
  judgement: Judgement,
): Promise<PathAccess> {
  const found = judgement.policy.places.at(path, path)
  // The sandbox decides what is in view. Here it counts only what a path is, and not where.
  const located = {
    ...found,
    isFolder,
    place: found.place === 'home' ? 'home' : 'workspace',
  } as const
  for (const [operation, otherwise] of [
    [{ kind: 'read', ...located, reveals: 'contents' }, 'none'],
    [{ kind: 'edit', ...located }, 'read'],
  ] as const) {
    const rulings = byRulesOnly ? judgement.byRules(operation) : await judgement.on(operation)
    if (rulings.some(({ outcome }) => outcome !== 'allow')) return otherwise
  }
  return 'write'
}
