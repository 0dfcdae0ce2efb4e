import { lstatSync, readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Agent } from 'taploop'
import type { Boundary, BoundaryPath, PathAccess } from 'taploop/kit'
import { worktreesFolder } from 'taploop/kit'
import { mayHoldPassword } from 'taploop/kit/permissions'
import { ifPossible, liesIn, unavailable } from 'taploop/kit/workspace'
import { realPathOf } from './git.ts'
import { gitFolderTest, installed, type Listing, type Listings } from './listing.ts'
import type { View } from './view.ts'

/** What a look through the view found before a command. */
export interface Found {
  /** What the gate keeps from commands. Nothing within a hidden folder is listed. */
  readonly limits: Map<string, Exclude<PathAccess, 'write'>>
  /** The folders of packages that are read-only, since their files are also a store's outside. */
  readonly shared: Set<string>
  readonly gitFolders: string[]
  /** The symbolic links within those. */
  readonly gitLinks: string[]
  readonly configuration: string[]
  readonly special: string[]
  /** Each folder as it was, by its path. */
  readonly listings: Map<string, Listing>
}

/** What the gate has said of one folder's entries. */
interface Verdicts {
  readonly isGits: boolean
  /** A password can be written into a file of settings, and leave its folder as it was. */
  mayChange: boolean
  readonly limits: [string, PathAccess][]
}

/** A layer may judge differently for each agent. */
const remembered = () => ({
  basis: [] as readonly unknown[],
  judged: new WeakMap<Listing, Verdicts>(),
})

/** Asks the gate about all that commands could see, and again only about what has changed. */
export class Survey {
  readonly #view: View
  readonly #listings: Listings

  constructor(view: View, listings: Listings) {
    this.#view = view
    this.#listings = listings
  }

  async take(boundary: Boundary, agent: Agent): Promise<Found> {
    const { root, trees } = this.#view
    const found: Found = {
      limits: new Map(),
      shared: new Set(),
      gitFolders: [],
      gitLinks: [],
      configuration: [],
      special: [],
      listings: new Map(),
    }
    const { limits, gitFolders } = found
    const limit = (path: string, judged: PathAccess): void => {
      const access = boundary.approved.get(path) ?? judged
      if (access !== 'write' && limits.get(path) !== 'none') limits.set(path, access)
    }
    for (const entry of this.#outside(boundary))
      if ((await boundary.access(entry)) === 'none') limit(entry.path, 'none')
    if ((await boundary.access({ path: root, isFolder: true })) !== 'write') limit(root, 'read')

    const isOfGit = gitFolderTest(root)
    const ofReadOnly = new Set<string>()
    const judged = judgedFor(agent, boundary)
    for await (const batch of this.#listings.walk(trees, path => limits.get(path) !== 'none'))
      for (const listing of batch) {
        const { path } = listing
        found.listings.set(path, listing)
        if (listing.isGitFolder) gitFolders.push(path)
        // Agents' work trees hold copies of what is hidden, and work that is not this agent's.
        const kept = join(path, worktreesFolder)
        if (listing.isGitFolder && listing.folders.includes(kept) && !liesIn(kept, root))
          limits.set(kept, 'none')
        const isGits = isOfGit(listing)
        if (isGits) for (const each of listing.links) found.gitLinks.push(each)
        if (!listing.entries) limit(unlistable(path), 'none')
        if (listing.isShared) found.shared.add(storeAround(path, root))
        for (const each of listing.configuration) found.configuration.push(each)
        for (const each of listing.special) found.special.push(each)
        let verdicts = judged.get(listing)
        if (verdicts?.isGits !== isGits || verdicts.mayChange) {
          verdicts = await judge(listing, isGits, boundary)
          judged.set(listing, verdicts)
        }
        const isReadOnly = limits.has(path) || ofReadOnly.has(path)
        if (isReadOnly) for (const folder of listing.folders) ofReadOnly.add(folder)
        for (const [each, access] of verdicts.limits)
          if (access === 'none' || !isReadOnly) limit(each, access)
      }
    for (const path of found.shared) limit(path, 'read')
    return found
  }

  /** Toolchains are too large to look through: their tops, their programs, and what rules name. */
  #outside({ paths }: Boundary): BoundaryPath[] {
    const { mounts, programs, trees } = this.#view
    const tops = mounts.all().filter(({ type }) => type === 'readable' || type === 'system')
    const inPrograms = programs.flatMap(folder =>
      (ifPossible(() => readdirSync(folder)) ?? []).map(name => join(folder, name)),
    )
    const named = paths.flatMap(path => realPathOf(path) ?? [])
    const entryOf = (path: string, byRulesOnly: boolean): BoundaryPath[] => {
      const stats = ifPossible(() => lstatSync(path))
      const isShown = ['readable', 'system'].includes(mounts.around(path)?.type ?? '')
      if (!stats || stats.isSymbolicLink() || !isShown) return []
      if (trees.some(tree => liesIn(tree, path) || liesIn(path, tree))) return []
      return [{ path, isFolder: stats.isDirectory(), byRulesOnly }]
    }
    return [
      // Certificates have names like those of keys.
      ...[...tops.map(({ path }) => path), ...named].flatMap(path =>
        entryOf(path, !mayHoldPassword(path)),
      ),
      ...inPrograms.flatMap(path => entryOf(path, false)),
    ]
  }
}

/** The verdicts that still hold for an agent. */
function judgedFor(agent: Agent, { basis }: Boundary): WeakMap<Listing, Verdicts> {
  const known = agent.state(remembered)
  if (basis.some((each, at) => each !== known.basis[at]))
    Object.assign(known, { basis, judged: new WeakMap() })
  return known.judged
}

async function judge(listing: Listing, isGits: boolean, boundary: Boundary): Promise<Verdicts> {
  const verdicts: Verdicts = { isGits, mayChange: false, limits: [] }
  for (const entry of listing.entries ?? []) {
    if (entry.isSymbolicLink()) continue
    const path = `${listing.path}/${entry.name}`
    const isSettings = !listing.isInstalled && mayHoldPassword(path)
    const byRulesOnly = listing.isInstalled || (isGits && !isSettings)
    const access = await boundary.access({ path, isFolder: entry.isDirectory(), byRulesOnly })
    verdicts.mayChange ||= isSettings
    // Git writes in its own folder. What must stay as it is there is told apart later.
    if (access === 'none' || (access === 'read' && !isGits && entry.name !== '.git'))
      verdicts.limits.push([path, access])
  }
  return verdicts
}

/** A folder that cannot be listed may hold anything, and is hidden whole, if it can be named. */
function unlistable(path: string): string {
  if (ifPossible(() => lstatSync(path))) return path
  if (!path.includes('\ufffd')) return dirname(path)
  throw unavailable(`the name of the folder ${path} is not UTF-8`, 'Rename it.')
}

/** The folder of packages around one whose files are also those of a store outside. */
function storeAround(path: string, root: string): string {
  const start = liesIn(root, path) ? root.length : 0
  const { index = 0, 0: name = '' } = installed.exec(path.slice(start)) ?? {}
  const folder = path.slice(0, start + index + name.length)
  return liesIn(join(folder, '.pnpm'), path) ? join(folder, '.pnpm') : folder
}
