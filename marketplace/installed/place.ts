import { createHash, randomBytes } from 'node:crypto'
import { existsSync } from 'node:fs'
import {
  copyFile,
  lstat,
  mkdir,
  readdir,
  readlink,
  realpath,
  rename,
  rm,
  symlink,
} from 'node:fs/promises'
import { dirname, join, relative } from 'node:path'
import { TaploopError } from 'taploop'
import { withFileLock } from 'taploop/kit/workspace'
import { pluginLabel, replaceFile, userPlugins } from 'taploop/plugins'
import {
  type Lock,
  type Locked,
  lockPath,
  type Pending,
  pendingPath,
  readLock,
  readPending,
  writeLock,
  writePending,
} from './lock-file.ts'

/** What becomes of one package. */
export interface Change {
  readonly name: string
  /** From its entry as it stands under the lock, to the one that it gets. */
  entry(before: Locked | undefined): Locked | undefined
  /** A folder with the files of the new entry. */
  readonly staged?: string
}

/** How the folders in `packages/` are named. No other is ever deleted. */
const ours = /(^|[\w.+-]-)[0-9a-f]{16}$/
const stemOf = (name: string): string => `${name.replace('/', '+')}-`

/**
 * A home folder or a project's `.taploop`. Its lock file says what is installed. `packages/` holds
 * a folder for each version, and `plugins/` a link to each that is enabled, which changes in one step.
 */
export class Place {
  readonly root: string
  readonly scope: 'user' | 'project'
  readonly #packages: string

  constructor(root: string, scope: 'user' | 'project') {
    this.root = root
    this.scope = scope
    this.#packages = join(root, 'packages')
  }

  /** With a change that has switched its link, though its process was killed before it was done. */
  async read(): Promise<Lock> {
    const pending = await readPending(this.root)
    const lock = await readLock(this.root)
    return pending && (await this.#linksAs(pending)) ? applied(lock, pending) : lock
  }

  folderOf(name: string, { hash, dependencies }: Locked): string {
    const digest = createHash('sha256').update(JSON.stringify([hash, dependencies]))
    return join(this.#packages, stemOf(name) + digest.digest('hex').slice(0, 16))
  }

  linkOf(name: string): string {
    return join(this.root, 'plugins', name)
  }

  async isLinked(name: string): Promise<boolean> {
    return (await this.#target(this.linkOf(name))) !== undefined
  }

  /** Whether its files are there, and linked or not as its entry says. */
  async isWhole(name: string, locked: Locked): Promise<boolean> {
    return existsSync(this.folderOf(name, locked)) && this.#linksAs({ name, after: locked })
  }

  /** Refuses to write over a plugin that was put there by hand, or through a project's links. */
  async checkFree(name: string): Promise<void> {
    const link = this.linkOf(name)
    const folders = [this.root, this.#packages, join(this.root, 'plugins'), dirname(link)]
    for (const path of this.scope === 'project' ? folders : [])
      if (await readlink(path).catch(() => false))
        throw new TaploopError('path_in_use', `${path} is a link. Make it a folder of the project.`)
    const namesakes = (await userPlugins(this.root)).filter(path => pluginLabel(path) === name)
    for (const path of [link, ...namesakes])
      if ((await lstat(path).catch(() => false)) && !(await this.#target(path)))
        throw new TaploopError(
          'path_in_use',
          `${path} is in the way, and was not installed from a marketplace. Move it elsewhere.`,
        )
  }

  /**
   * The change is noted, its link is switched, and the lock file follows. The switch is the one step
   * at which it happens, for sessions and for `read` alike, so a kill leaves all of it or none.
   */
  async change({ name, entry, staged }: Change, signal?: AbortSignal): Promise<void> {
    await this.checkFree(name)
    await mkdir(this.root, { recursive: true, mode: this.scope === 'user' ? 0o700 : undefined })
    await withFileLock(lockPath(this.root), async lost => {
      let lock = await this.read()
      if (existsSync(pendingPath(this.root))) await this.#record(lock)
      const before = lock.get(name)
      const after = entry(before)
      await mkdir(this.#packages, { recursive: true })
      const ignore = join(this.#packages, '.gitignore')
      if (!existsSync(ignore)) await replaceFile(ignore, '*\n')
      try {
        if (after && staged) await this.#bringIn(staged, this.folderOf(name, after))
        for (const each of [signal, lost]) each?.throwIfAborted()
        await writePending(this.root, { name, after })
        await this.#link(name, after)
        lock = applied(lock, { name, after })
        await this.#record(lock)
      } finally {
        if (!lost.aborted) await this.#sweep(lock, name, after && before)
      }
    })
  }

  async #record(lock: Lock): Promise<void> {
    await writeLock(this.root, lock)
    await rm(pendingPath(this.root))
  }

  /** A folder that is there already may be in use, so it is repaired file by file. */
  async #bringIn(staged: string, folder: string): Promise<void> {
    const copy = this.#spareName()
    await copyAll(staged, copy)
    if (!(await lstat(folder).catch(() => undefined))?.isDirectory()) {
      await rm(folder, { force: true })
      return rename(copy, folder)
    }
    await moveOver(copy, folder)
  }

  async #linksAs({ name, after }: Pending): Promise<boolean> {
    const wanted = after?.enabled ? this.folderOf(name, after) : undefined
    return (await this.#target(this.linkOf(name))) === wanted
  }

  async #link(name: string, locked: Locked | undefined): Promise<void> {
    const link = this.linkOf(name)
    if (!locked?.enabled) return rm(link, { force: true })
    const folder = this.folderOf(name, locked)
    await mkdir(dirname(link), { recursive: true })
    if (process.platform === 'win32') {
      // A junction needs no special right, but cannot be renamed over another.
      await rm(link, { force: true })
      return symlink(folder, link, 'junction')
    }
    const spare = this.#spareName()
    await symlink(relative(await realpath(dirname(link)), await realpath(folder)), spare)
    await rename(spare, link)
  }

  /**
   * Deletes the versions that nothing names any more, and what a killed process left. A running
   * session still reads the version `before` a change, so that stays until its package's next one.
   */
  async #sweep(lock: Lock, changed: string, before: Locked | undefined): Promise<void> {
    const others = [...lock.keys()].filter(name => name !== changed).map(stemOf)
    const kept = [before, lock.get(changed)].map(each => each && this.folderOf(changed, each))
    // A lost lock file must not take a guard away.
    for (const link of await userPlugins(this.root)) kept.push(await this.#target(link))
    for (const name of await readdir(this.#packages).catch(() => [])) {
      const path = join(this.#packages, name)
      if (!ours.test(name) || kept.includes(path) || others.includes(name.slice(0, -16))) continue
      await rm(path, { recursive: true, force: true })
    }
  }

  /** The folder in `packages/` that a path links to, if it does. */
  async #target(link: string): Promise<string | undefined> {
    const text = await readlink(link).catch(() => '')
    const [, name] = /(?:^|[\\/])packages[\\/]([^\\/]+)[\\/]?$/.exec(text) ?? []
    return name && ours.test(name) ? join(this.#packages, name) : undefined
  }

  #spareName(): string {
    return join(this.#packages, randomBytes(8).toString('hex'))
  }
}

function applied(lock: Lock, { name, after }: Pending): Lock {
  const next = new Map(lock)
  if (after) next.set(name, after)
  else next.delete(name)
  return next
}

/** Node's `cp` makes five calls for each file, one after another, and so takes seconds. */
async function copyAll(from: string, to: string): Promise<void> {
  await mkdir(to)
  const copies = (await readdir(from, { withFileTypes: true })).map(async entry => {
    const [source, copy] = [join(from, entry.name), join(to, entry.name)]
    if (entry.isSymbolicLink()) return symlink(await readlink(source), copy)
    return entry.isDirectory() ? copyAll(source, copy) : copyFile(source, copy)
  })
  // After a failure, none may still be writing when the copy is deleted.
  await Promise.allSettled(copies)
  await Promise.all(copies)
}

/** Makes `to` hold just what `from` does. No file of both is missing at any moment. */
async function moveOver(from: string, to: string): Promise<void> {
  const entries = await readdir(from, { withFileTypes: true })
  const folders = new Set<string>()
  for (const old of await readdir(to, { withFileTypes: true })) {
    const fits = entries.find(({ name }) => name === old.name)?.isDirectory() === old.isDirectory()
    if (!fits) await rm(join(to, old.name), { recursive: true, force: true })
    else if (old.isDirectory()) folders.add(old.name)
  }
  for (const { name } of entries)
    await (folders.has(name) ? moveOver : rename)(join(from, name), join(to, name))
}
