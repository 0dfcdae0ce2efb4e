import { randomUUID } from 'node:crypto'
import {
  chmodSync,
  lstatSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  statSync,
} from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { ifPossible, liesIn } from 'taploop/kit/workspace'
import {
  dangersIn,
  type GitSettings,
  leadsInto,
  programPaths,
  realPathOf,
  settingOf,
} from './git.ts'
import { holding } from './held.ts'
import { gitFolderTest, type Listings } from './listing.ts'
import { OpenedFolders } from './opened.ts'
import { ensure, Placeholders } from './placeholders.ts'
import type { RefusedPaths } from './refused.ts'
import type { Found } from './survey.ts'
import type { View } from './view.ts'

/** The agent reads these at the top of a workspace at any time, so not even a moment is allowed. */
const agentFolders = ['.taploop', '.claude', '.agents']

/** What another work tree has checked out and staged. */
const stateOf = (gitFolder: string): string[] =>
  ['HEAD', 'index'].map(name => join(gitFolder, name))

/** What is at a path: nothing, a link to somewhere, or something else. */
function identityOf(path: string): string | undefined {
  const stats = ifPossible(() => lstatSync(path))
  return (
    stats && (stats.isSymbolicLink() ? `link ${ifPossible(() => readlinkSync(path))}` : 'there')
  )
}

/**
 * Keeps commands from choosing what runs outside later. What exists is made read-only. A mount
 * cannot forbid a name, so a sweep moves aside what commands have made under such a name since.
 */
export class Protection {
  /** What was at each protected path before commands ran. */
  #before = new Map<string, string | undefined>()
  #gitFolders = new Set<string>()
  #special = new Set<string>()
  /** The harmless repositories and the sockets that commands made. They may change and remove them. */
  readonly #own = new Set<string>()
  /** The files that the gate has let a tool write since. */
  readonly #approved = new Set<string>()
  /** No command has been able to write in these. */
  #closed = new Set<string>()
  readonly #placeholders = new Placeholders()
  readonly #view: View
  readonly #listings: Listings
  readonly #git: GitSettings

  constructor(view: View, listings: Listings, git: GitSettings) {
    this.#view = view
    this.#listings = listings
    this.#git = git
  }

  approve(path: string): void {
    this.#approved.add(path)
  }

  /**
   * Adds to `found.limits` what a new command must not change, and gives the placeholders among
   * that. Only if the sandbox `isIdle` is all that was found known to be the person's.
   */
  async protect(found: Found, isIdle: boolean, refused: RefusedPaths): Promise<string[]> {
    const { root, repository, writable } = this.#view
    const { limits } = found
    const isWritable = (path: string): boolean => writable.some(folder => liesIn(folder, path))
    await this.#reviewOwn(found, isIdle)
    const isTheirs = (path: string): boolean => isWritable(path) && !this.#own.has(path)

    const gitFolders = found.gitFolders.filter(isTheirs)
    // Programs that fill an empty folder, as `git clone` does, refuse one that holds anything.
    const isEmpty = readdirSync(root).length === 0
    const tops = isEmpty ? [] : agentFolders.map(name => join(root, name))
    const ruled = isEmpty ? [] : refused.folders()
    const placeholders = [...tops, ...ruled].filter(path => this.#placeholders.folder(path))
    for (const path of ruled) if (!limits.has(path)) limits.set(path, 'read')
    const paths = [...found.configuration.filter(isTheirs), ...tops]
    for (const folder of gitFolders) paths.push(...(await this.#pathsOfGit(folder)))
    if (repository && repository.own !== repository.common)
      paths.push(...stateOf(repository.common))

    const watched = new Map(paths.filter(isWritable).map(path => [path, identityOf(path)]))
    for (const path of watched.keys()) {
      const real = realPathOf(path)
      const isOpen = !real || !isWritable(real) || real === root || found.gitFolders.includes(real)
      if (!isOpen && !limits.has(real)) limits.set(real, 'read')
    }
    for (const path of found.gitLinks.filter(isWritable)) watched.set(path, identityOf(path))
    for (const path of found.special) if (!this.#own.has(path)) limits.set(path, 'none')

    const closed = [...limits.keys()]
    if (isIdle) {
      this.#before = watched
      this.#special = new Set(found.special)
      this.#approved.clear()
    }
    this.#gitFolders = new Set(gitFolders.filter(path => isIdle || this.#gitFolders.has(path)))
    this.#closed = new Set(closed.filter(path => isIdle || this.#closed.has(path)))
    return placeholders
  }

  /**
   * Moves aside what commands have planted, and says what. It only tells of what is new against the
   * rules in `refused`, which may be the person's. Once all commands have ended, it tidies up.
   */
  async sweep(isIdle: boolean, refused?: RefusedPaths): Promise<string[]> {
    const opened = new OpenedFolders()
    try {
      const { suspects, matches } = await this.#suspects(opened, refused)
      const isUnexpected = (path: string): boolean =>
        ![...this.#approved].some(each => liesIn(path, each)) && !this.#placeholders.has(path)
      const told = [
        ...[...suspects].filter(isUnexpected).map(moveAside),
        ...matches.filter(isUnexpected).map(againstRule),
      ]
      if (isIdle) this.#placeholders.release()
      return told
    } finally {
      if (opened.close()) this.#listings.expire()
    }
  }

  async #suspects(
    opened: OpenedFolders,
    refused?: RefusedPaths,
  ): Promise<{ suspects: Set<string>; matches: string[] }> {
    const { root, writable } = this.#view
    const suspects = new Set<string>()
    const matches: string[] = []
    const suspect = (path: string): unknown => suspects.add(path)
    const isNew = (path: string): boolean => identityOf(path) !== this.#before.get(path)
    for (const path of this.#before.keys()) if (identityOf(path) && isNew(path)) suspect(path)

    const isInGit = gitFolderTest(root)
    for (const tops = [...writable]; tops.length > 0; )
      for await (const batch of this.#listings.walk(tops.splice(0), at => !this.#closed.has(at)))
        for (const listing of batch) {
          const { path } = listing
          // Git can pass through a folder that cannot be listed.
          if (!listing.entries && path !== root && !isOfAnotherUser(path)) {
            if (opened.open(path)) tops.push(path)
            else suspect(path)
            continue
          }
          if (listing.isGitFolder && !this.#gitFolders.has(path)) {
            for (const each of await dangersIn(path, this.#git, writable)) suspect(each)
            this.#own.add(path)
          }
          // Git outside would write through a link, as it does with FETCH_HEAD.
          if (isInGit(listing)) for (const each of listing.links.filter(isNew)) suspect(each)
          else for (const each of (await refused?.newIn(listing)) ?? []) matches.push(each)
          for (const each of listing.configuration.filter(isNew)) {
            const isOfGit = listing.folders.includes(each) || leadsInto(each, writable)
            if (basename(each) === '.git' && isOfGit) this.#own.add(each)
            else suspect(each)
          }
          for (const each of listing.special) if (!this.#special.has(each)) this.#own.add(each)
        }
    return { suspects, matches }
  }

  /** What the person has since given a hook, or has bound outside, is no longer the commands' own. */
  async #reviewOwn({ gitFolders, configuration, special }: Found, isIdle: boolean): Promise<void> {
    const { root, writable } = this.#view
    for (const path of this.#own) {
      let stays = path !== join(root, '.git')
      if (gitFolders.includes(path))
        stays &&= !isIdle || (await dangersIn(path, this.#git, writable)).length === 0
      else if (special.includes(path)) stays = !isBoundOutside(path)
      else stays &&= configuration.includes(path) && leadsInto(path, writable)
      if (!stays) this.#own.delete(path)
    }
  }

  /** Also makes those of them that git would obey, and that do no harm when empty. */
  async #pathsOfGit(folder: string): Promise<string[]> {
    const { repository, writable } = this.#view
    const isMain = folder === repository?.common
    const isLinked = basename(dirname(folder)) === 'worktrees'
    const config = join(isLinked ? dirname(dirname(folder)) : folder, 'config')
    const settings = isMain
      ? await this.#git.inForce(repository)
      : ((await this.#git.inFile(config)) ?? [])
    if (settingOf(settings, 'extensions.worktreeconfig') === 'true')
      ensure(join(folder, 'config.worktree'), 'file')
    if (isLinked) {
      const isHere = folder === repository?.own || leadsInto(join(folder, 'gitdir'), writable)
      return [...programPaths(folder, []), ...(isHere ? [] : stateOf(folder))]
    }
    if (basename(folder) === '.git' || isMain) ensure(join(folder, 'hooks'), 'folder')
    // Beside a `commondir`, git ignores these two settings.
    const isPlain =
      !settingOf(settings, 'core.worktree') && settingOf(settings, 'core.bare') !== 'true'
    if (basename(folder) === '.git' && isPlain) this.#placeholders.commondir(folder)
    const top = settingOf(settings, 'core.worktree')
    return programPaths(folder, settings, isMain ? repository.top : top && join(folder, top))
  }
}

/** No confined command has made that, as none has a container's folder of data. */
function isOfAnotherUser(path: string): boolean {
  const uid = ifPossible(() => lstatSync(path).uid)
  return uid !== undefined && uid !== process.getuid?.()
}

/** The kernel lists the sockets of this machine's own network, by the path that they were given. */
function isBoundOutside(path: string): boolean {
  const lines = readFileSync('/proc/net/unix', 'utf8').split('\n')
  return lines.some(
    line => line.endsWith(`/${basename(path)}`) || line.endsWith(` ${basename(path)}`),
  )
}

function againstRule(path: string): string {
  return `${path} appeared while a sandboxed command ran, and an Edit rule forbids commands to make it. It was left there, since the user may have made it.`
}

/** Renames it to what nothing reads, and nothing can have been pointed at. Says what happened. */
function moveAside(path: string): string {
  const why = 'could decide what runs outside the sandbox'
  const aside = `${basename(path).slice(0, 50)}.blocked-${randomUUID().slice(0, 8)}`
  try {
    holding(dirname(path), folder => {
      ifPossible(() => chmodSync(folder, statSync(folder).mode | 0o700))
      // As bytes, since the name need not be UTF-8.
      for (const name of readdirSync(folder, 'buffer'))
        if (name.toString() === basename(path))
          return renameSync(Buffer.concat([Buffer.from(`${folder}/`), name]), join(folder, aside))
    })
    return `${path} ${why}, and was renamed to ${aside}.`
  } catch {
    return `${path} ${why}, and could not be renamed. Look at it before you run git or an agent there.`
  }
}
