import { dirname, join } from 'node:path'
import type { ActiveAgent, Services } from 'taploop'
import { defineSessionValue, Permissions, type WorkspaceService } from 'taploop/kit'
import { liesIn, realPath, repositoryRoot, repositoryRootFor, upTo } from 'taploop/kit/workspace'
import type { Place } from './gather.ts'
import { homeSource, projectSource } from './sources.ts'

/** The options of `instructions` with their defaults, and the services of one session. */
export const setups = defineSessionValue<{
  readonly home: string | undefined
  readonly userHome: string | undefined
  readonly names: readonly string[]
  readonly maxChars: number
  readonly workspace: WorkspaceService
  readonly optional: Services['optional']
  readonly signal: AbortSignal
}>()

/** The user's folders, those around the project, and the project's down to the working folder. */
export async function promptPlaces(agent: ActiveAgent): Promise<Place[]> {
  const { home, userHome, workspace } = setups.of(agent)
  const top = await topOf(agent)
  const places: Place[] = []
  if (userHome) {
    const source = homeSource(join(userHome, '.claude'), workspace)
    places.push({ folder: userHome, names: ['.claude/CLAUDE.md'], source, anchor: top })
  }
  if (home) places.push({ folder: home, names: ['AGENTS.md'], source: homeSource(home, workspace) })
  const own = userHome && !workspace.address ? await realPath(userHome).catch(() => userHome) : ''
  const inner = upTo(workspace.root, top).map(folder => projectPlace(folder, top, agent))
  for (const place of [...inner, ...(await placesAround(top, own, agent))].reverse()) {
    // The `.claude` in the home folder is the user's, and has been read.
    const names = place.names.filter(name => !name.startsWith('.claude/'))
    places.push(place.folder === own ? { ...place, names, anchor: undefined } : place)
  }
  return places
}

/**
 * The folders above `top`, nearest first, as far as they lie in the user's home folder or in another
 * repository. Anyone may be able to write to the others, such as `/tmp`.
 */
async function placesAround(top: string, userHome: string, agent: ActiveAgent): Promise<Place[]> {
  const { workspace } = setups.of(agent)
  const root = dirname(top)
  if (root === top || top === userHome) return []
  const repository = await repositoryRoot({ root, stat: path => workspace.stat(path) })
  const isOwn = userHome !== '' && liesIn(userHome, root)
  // A repository of dotfiles is no project, and must not open the home folder to imports.
  const isProject = repository && !(userHome && liesIn(repository, userHome))
  if (!isProject && !isOwn) return []
  const outer = isProject ? repository : root
  return [
    ...upTo(root, outer).map(folder => projectPlace(folder, outer, agent)),
    ...(await placesAround(outer, userHome, agent)),
  ]
}

export async function topOf(agent: ActiveAgent): Promise<string> {
  const { workspace } = setups.of(agent)
  return (await repositoryRootFor(agent, workspace)) ?? workspace.root
}

/** A folder whose links and imports must stay below `top`. */
export function projectPlace(folder: string, top: string, agent: ActiveAgent): Place {
  const { names, workspace, optional } = setups.of(agent)
  const source = projectSource(workspace, optional(Permissions), top, agent)
  return { folder, names, source, anchor: folder }
}
