import { lstatSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import type { Boundary } from 'taploop/kit'
import { decidesWhatRuns } from 'taploop/kit/permissions'
import { ifPossible, liesIn, upTo } from 'taploop/kit/workspace'
import { realPathOf } from './git.ts'
import type { Listing } from './listing.ts'
import type { Found } from './survey.ts'

/** What `Edit` rules keep one command from making. A mount protects only what is already there. */
export class RefusedPaths {
  readonly #root: string
  readonly #boundary: Boundary
  readonly #found: Found
  readonly #given = new Set<string>()

  constructor(root: string, boundary: Boundary, found: Found) {
    this.#root = root
    this.#boundary = boundary
    this.#found = found
  }

  /** The folders that rules name whole, and at which a placeholder could stand. */
  folders(): string[] {
    return this.#boundary.folders.filter(path => {
      const parent = dirname(path)
      if (!liesIn(this.#root, parent) || realPathOf(parent) !== parent) return false
      if (upTo(path, this.#root).some(each => decidesWhatRuns(basename(each)))) return false
      if (this.#isLimited(parent) || this.#isApproved(path)) return false
      return ifPossible(() => lstatSync(path))?.isDirectory() ?? true
    })
  }

  /** What has appeared in a folder against a rule since the command started. Each is given once. */
  async newIn(listing: Listing): Promise<string[]> {
    const { path: folder, entries = [], isInstalled } = listing
    const { listings, limits } = this.#found
    const before = listings.get(folder)
    // Packages have folders such as `migrations` too.
    if (this.#boundary.paths.length === 0 || before === listing || isInstalled) return []
    if (!liesIn(this.#root, folder) || this.#isLimited(folder)) return []
    if (await this.#isRefused(folder, true)) return []
    const known = new Set(before?.entries?.map(({ name }) => name))
    const made: string[] = []
    for (const entry of entries) {
      const path = `${folder}/${entry.name}`
      if (known.has(entry.name) || entry.name === '.git' || limits.has(path)) continue
      if (this.#given.has(path) || this.#isApproved(path)) continue
      if (await this.#isRefused(path, entry.isDirectory())) made.push(path)
    }
    for (const path of made) this.#given.add(path)
    return made
  }

  async #isRefused(path: string, isFolder: boolean): Promise<boolean> {
    return (await this.#boundary.access({ path, isFolder, byRulesOnly: true })) === 'read'
  }

  #isLimited(path: string): boolean {
    return upTo(path, this.#root).some(each => this.#found.limits.has(each))
  }

  #isApproved(path: string): boolean {
    return [...this.#boundary.approved].some(
      ([each, access]) => access === 'write' && liesIn(path, each),
    )
  }
}
