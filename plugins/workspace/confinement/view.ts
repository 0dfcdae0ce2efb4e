import { createHash } from 'node:crypto'
import { mkdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { WorkspaceService } from 'taploop/kit'
import {
  addSystem,
  type Environment,
  liesIn,
  type Mount,
  Mounts,
  realPath,
  type System,
  userHomeOf,
} from 'taploop/kit/workspace'
import { overlapOf } from './check.ts'
import {
  type GitSettings,
  linkedTrees,
  type Repository,
  realPathOf,
  repositoryAround,
} from './git.ts'
import { caches } from './home.ts'
import type { ConfinementOptions } from './options.ts'
import { programFolders, toolchains, toolSettings } from './toolchains.ts'

/** The most that a session's commands see. Each command's masks take from it. */
export interface View {
  readonly mounts: Mounts
  readonly root: string
  readonly userHome: string
  /** The variables that name its folders. */
  readonly variables: Environment
  /** The repository that was around the workspace when the sandbox started. */
  readonly repository?: Repository
  /** The trees that are looked through for secrets. */
  readonly trees: readonly string[]
  /** The real folders that commands change: the workspace, and its repository's own. */
  readonly writable: readonly string[]
  /** The real paths of the folders on `PATH` that are not the system's. */
  readonly programs: readonly string[]
}

/** The folders of one session's own, on this machine. */
export const ownFolders = (temp: string) =>
  ({
    scratch: join(temp, 'scratch'),
    masks: join(temp, 'masks'),
    home: join(temp, 'home'),
  }) as const

/** Decides what a session's commands see, and makes the folders that are its own. */
export async function viewOf(
  { root, env, projectRoot }: WorkspaceService,
  { home, readable = [] }: ConfinementOptions,
  { system, git, temp }: { system: System; git: GitSettings; temp: string },
): Promise<View> {
  const userHome = await userHomeOf(env.HOME)
  const state = home && (await realPath(home))
  const tooWide = (path: string): boolean => overlapOf(path, userHome) !== undefined
  const found = repositoryAround(root)
  const isUsable =
    found && !tooWide(found.top) && !tooWide(found.common) && (await git.belongs(found))
  const repository = isUsable ? found : undefined
  const writable = outermost([root, ...(repository ? [repository.common] : [])])
  const trees = outermost([...writable, repository?.top ?? root])

  const mounts = new Mounts()
  for (const path of writable) mounts.add({ type: 'writable', path })
  for (const path of trees) mounts.add({ type: 'readable', path })
  await addSystem(mounts, toolSettings())

  const own = ownFolders(temp)
  for (const path of Object.values(own)) mkdirSync(path)
  mounts.add({ type: 'private', path: '/tmp' })
  mounts.add({ type: 'writable', path: own.scratch })
  mounts.add({ type: 'readable', path: own.masks })
  mounts.add({ type: 'hidden', path: userHome, source: own.home })

  const tools = [...toolchains(env, userHome), ...system.tools, system.bwrap].filter(
    // A link in the workspace may be a command's work, and lead anywhere.
    path => !trees.some(tree => liesIn(tree, path)) && !liesIn(realPathOf(path) ?? '/', userHome),
  )
  show(mounts, [...tools, ...readable])
  if (env.HOME && realPathOf(env.HOME) === userHome && !mounts.shows(resolve(env.HOME)))
    mounts.add({ type: 'link', path: resolve(env.HOME), target: userHome })

  const project = createHash('sha256')
    .update(
      projectRoot ? (repositoryAround(projectRoot)?.top ?? projectRoot) : (repository?.top ?? root),
    )
    .digest('hex')
    .slice(0, 32)
  const kept = state ? join(state, 'sandbox', project) : join(temp, 'caches')
  const variables: Record<string, string> = { HOME: userHome, TMPDIR: own.scratch }
  const places = new Map(caches.map(name => [name, join(userHome, name)]))
  const store = env.PNPM_HOME && resolve(env.PNPM_HOME, 'store')
  if (store && mounts.shows(store)) places.set('pnpm-store', store)
  for (let [name, path] of places) {
    // One in a toolchain's folder is covered, if there is a folder to mount on.
    const staysShown =
      mounts.shows(path) &&
      (realPathOf(path) !== path || [...trees, ...readable].some(each => liesIn(each, path)))
    // A command could move what lies in a cache, and so slip out from under its masks.
    if (staysShown || mounts.all().some(each => liesIn(path, each.path))) {
      if (name !== '.cache') continue
      path = join(temp, 'cache')
      variables.XDG_CACHE_HOME = path
    }
    const source = join(kept, name.replaceAll('/', '-'))
    mkdirSync(source, { recursive: true, mode: 0o700 })
    mounts.add({ type: 'writable', path, source })
  }
  // Git prunes the records of a work tree unless something is at its `.git`.
  for (const path of repository ? linkedTrees(repository) : [])
    if (!mounts.shows(path)) mounts.add({ type: 'hidden', path })
  // The folders of the private /tmp that lead to a mount are read-only, so none can be moved.
  for (const { path } of mounts.all()) {
    const [first] = /^\/tmp\/[^/]+/.exec(path) ?? []
    if (first) mounts.add({ type: 'hidden', path: first })
  }
  const programs = programFolders(env).flatMap(path => realPathOf(path) ?? [])
  return { mounts, root, userHome, variables, repository, trees, writable, programs }
}

/** Shows what exists of these paths, read-only, under their real and their given names. */
function show(mounts: Mounts, paths: readonly string[]): void {
  const links = paths.flatMap((given): Extract<Mount, { type: 'link' }>[] => {
    const target = realPathOf(given)
    return target ? [{ type: 'link', path: resolve(given), target }] : []
  })
  for (const path of outermost(links.map(({ target }) => target)))
    if (!mounts.shows(path)) mounts.add({ type: 'readable', path })
  for (const link of links.sort((a, b) => a.path.length - b.path.length))
    if (!mounts.shows(link.path)) mounts.add(link)
}

/** Those of some paths that lie in no other. */
export function outermost(paths: readonly string[]): string[] {
  const all = [...new Set(paths)]
  return all.filter(path => !all.some(other => other !== path && liesIn(other, path)))
}
