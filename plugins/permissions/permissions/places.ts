import { dirname, isAbsolute, join, parse, resolve, sep } from 'node:path'
import type { Agent } from 'taploop'
import type { Location, WorkspaceService } from 'taploop/kit'
import { workspaceOf } from 'taploop/kit'
import { below, folded, slashed } from 'taploop/kit/permissions'
import { ifPossible } from 'taploop/kit/workspace'

/** A path, normalised, and where it leads. */
export type Located = Location & { readonly path: string }

/** Tells where paths lead. Without a workspace no link is known, and every path is outside. */
export class Places {
  readonly workspace: WorkspaceService | undefined
  /** The working folder. */
  readonly folder: string
  /** The session's, where these are those of an agent in a work tree. */
  readonly project: Places
  readonly #home: string | undefined
  #user: { readonly home: string | undefined } | undefined

  private constructor(
    workspace: WorkspaceService | undefined,
    folder: string,
    home?: string,
    project?: Places,
  ) {
    this.project = project ?? this
    this.workspace = workspace
    this.folder = folder
    this.#home = home && folded(home)
  }

  static async of(workspace?: WorkspaceService, cwd?: string, home?: string): Promise<Places> {
    const realHome = home && resolve((await workspace?.realPath(home).catch(() => home)) ?? home)
    return new Places(workspace, workspace?.root ?? resolve(sep, cwd ?? sep), realHome)
  }

  /** As an agent has them whose working folder is in a work tree of its own. */
  for(agent: Agent): Places {
    const workspace = this.workspace && workspaceOf(this.workspace, agent)
    return workspace && workspace !== this.workspace
      ? new Places(workspace, workspace.root, this.#home, this.project)
      : this
  }

  /** The user's home folder, if the workspace knows of one. */
  get userHome(): string | undefined {
    this.#user ??= { home: ifPossible(() => this.workspace?.resolve('~')) }
    return this.#user.home
  }

  async realPath(path: string): Promise<string> {
    return this.workspace?.realPath(path) ?? path
  }

  /** Makes a path absolute as the system does, for which `link/..` is the parent of the target. */
  async absolute(path: string, from: string): Promise<string> {
    const names = slashed(path).split('/')
    if (!names.includes('..')) return resolve(from, path)
    let reached = isAbsolute(path) ? resolve(from, parse(path).root) : from
    for (const name of names.slice(isAbsolute(path) ? 1 : 0))
      reached = name === '..' ? dirname(await this.realPath(reached)) : join(reached, name)
    return reached
  }

  async locate(given: string, from = this.folder): Promise<Located> {
    const path = await this.absolute(given, from)
    const realPath = await this.realPath(path)
    const info = await this.workspace?.stat(path).catch(() => undefined)
    return { ...this.at(path, realPath), isFolder: info?.type === 'folder' }
  }

  async exists(path: string): Promise<boolean> {
    return (await this.workspace?.stat(path).catch(() => undefined)) !== undefined
  }

  /** Whether a `cd` to this path would succeed. */
  async canEnter(path: string): Promise<boolean> {
    try {
      // Looking up any name in a folder throws if it may not be entered.
      await this.workspace?.stat(join(path, '.taploop-probe'))
      return (await this.workspace?.stat(path))?.type === 'folder'
    } catch {
      return false
    }
  }

  /** Locates many files. One whose links cannot be followed cannot be read, and is left out. */
  async follow(paths: readonly string[]): Promise<Located[]> {
    const found: Located[] = []
    for (let start = 0; start < paths.length; start += 256) {
      const batch = paths.slice(start, start + 256)
      const real = await Promise.allSettled(batch.map(path => this.realPath(path)))
      for (const [at, each] of real.entries())
        if (each.status === 'fulfilled') found.push(this.at(batch[at] as string, each.value))
    }
    return found
  }

  /** For a path whose real path is known. */
  at(path: string, realPath: string): Located {
    const inside = this.workspace !== undefined && below(this.folder, realPath) !== undefined
    const home = this.#home
    const inHome = home !== undefined && below(home, folded(realPath)) !== undefined
    // A workspace that is kept within the state folder is still the workspace.
    if (inHome && !(inside && below(home, folded(this.folder))))
      return { path, realPath, place: 'home' }
    return { path, realPath, place: inside ? 'workspace' : 'outside' }
  }
}
