import { join } from 'node:path'
import { type Examined, type Findings, mapYielding, type Ruling, yieldThread } from 'taploop/kit'
import { below } from 'taploop/kit/permissions'
import type { Judgement } from './judgement.ts'
import type { Located } from './places.ts'

/** The findings that are not denied and, for contents, would not ask on their own account. */
export async function visiblePaths(
  { paths, root, reveals, asWorkspace, areReal }: Findings,
  judgement: Judgement,
  approved: readonly Ruling[],
): Promise<string[]> {
  const { places } = judgement.policy
  let files: readonly Located[]
  if (areReal) files = await mapYielding(paths, path => places.at(path, path))
  else if (reveals === 'contents') files = await places.follow(paths)
  else {
    // The name of a link tells nothing of its target, so only the root's own link counts.
    const realRoot = await places.realPath(root)
    files = paths.map(path => {
      const rest = realRoot === root ? undefined : below(root, path)
      return places.at(path, rest === undefined ? path : join(realRoot, rest))
    })
  }

  const shown: string[] = []
  for (const file of files) {
    const turn = yieldThread()
    if (turn) await turn
    const adopted = asWorkspace && file.place === 'outside' && below(root, file.realPath)
    const operation: Examined<'read'> = {
      kind: 'read',
      ...file,
      ...(adopted && { place: 'workspace' }),
      reveals,
      allowedBy: judgement.toolRule,
    }
    const passes = (ruling: Ruling): boolean => {
      if (ruling.outcome !== 'ask') return ruling.outcome === 'allow'
      return reveals === 'names' || approved.some(asked => settles(asked, ruling, file))
    }
    if ((await judgement.on(operation)).every(passes)) shown.push(file.path)
  }
  return shown
}

/** Approving a folder settles the same question about the files in it, and no other question. */
function settles(asked: Ruling, ruling: Ruling, { realPath }: Located): boolean {
  if (asked.name !== ruling.name || asked.reason !== ruling.reason) return false
  // An ask rule on the whole tool has no operation.
  if (asked.operation?.kind !== 'read') return asked.by === 'rule'
  const rest = below(asked.operation.realPath, realPath)
  // With no layer, nobody has looked at what the folder holds.
  return asked.by === 'gate' ? rest === '' : rest !== undefined
}
