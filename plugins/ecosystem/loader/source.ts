import { abortable, type JsonObject, type Plugin, TaploopError } from 'taploop'
import { Stamps } from 'taploop/kit/ecosystem'
import { bundlePlugin } from './bundle.ts'
import { inTime, type LoadOptions, loadCode, loadFailure } from './code.ts'
import { type Files, type Found, kindOf, labelOf } from './folders.ts'
import { type Contents, readBundle } from './manifest.ts'
import { confined, keepingSetup } from './wrappers.ts'

/** What a source is read with. */
export interface Reading extends Pick<LoadOptions, 'inherit'> {
  readonly files: Files
  readonly home: string | undefined
  readonly timeoutMs: number
  readonly options: Readonly<Record<string, JsonObject>>
  /** Why its code may not run, if it may not. */
  readonly barred?: TaploopError
}

type Version = readonly Plugin[]

interface Attempt {
  readonly stamps: Stamps
  readonly stop: AbortController
  readonly done: Promise<void>
}

/** A file or folder, and the plugins that could be loaded from it. */
export class Source {
  readonly found: Found
  /** The last version that could be read. */
  plugins: Version | undefined
  /** The last version that has joined a session. It is kept to fall back on. */
  proven: Version | undefined
  isBundle = false
  /** The last version has only skills, commands and agents, which run nothing past the gate. */
  isText = false
  /** Why the last attempt gave nothing. */
  problem: TaploopError | undefined
  /** The problem is no fault: this is not something to load. */
  skipped = false
  stamps = new Stamps()
  readonly #reading: Reading
  readonly #kept = new Map<Version, ReturnType<typeof keepingSetup>[]>()
  #attempt: Attempt | undefined

  constructor(found: Found, reading: Reading) {
    this.found = found
    this.#reading = reading
  }

  get unread(): boolean {
    return !this.plugins && !this.problem
  }

  /** Never rejects. Sessions share one attempt, which is given up if its files change. */
  async load(): Promise<void> {
    if (!this.#attempt || this.#attempt.stamps.changed().length > 0) {
      this.#attempt?.stop.abort()
      const [stamps, stop] = [new Stamps(), new AbortController()]
      this.#attempt = { stamps, stop, done: this.#load(this.#read(stamps), stamps, stop.signal) }
    }
    while (this.#attempt) await this.#attempt.done
  }

  /** Loads it only if it is text, and takes the place of nothing but text. Says whether it did. */
  async loadText(): Promise<boolean> {
    if (this.plugins && !this.isText) return false
    const { files, home } = this.#reading
    const stamps = new Stamps()
    const contents = await kindOf(files, this.found.path)
      .then(kind => (kind === 'bundle' ? readBundle(files, this.found.path, stamps) : undefined))
      .catch(() => undefined)
    // Options can be wrong, which is told by a full load.
    if (!contents || !isText(contents) || this.#options) return false
    this.isBundle = this.isText = true
    const made = [bundlePlugin(contents, this.found, home)]
    await this.#load(Promise.resolve(made), stamps, new AbortController().signal)
    return true
  }

  /** A session has taken this version. Never rejects. */
  async joined(version: Version): Promise<void> {
    if (version !== this.plugins) return
    this.proven = version
    await this.#prune().catch(error => {
      this.problem = loadFailure(this.found.path, error, this.stamps)
    })
  }

  /** Cleans its plugins up, as soon as no session has them. */
  dispose(): Promise<void> {
    this.#attempt?.stop.abort()
    this.#attempt = undefined
    return this.#prune([])
  }

  async #prune(keep = [this.plugins, this.proven]): Promise<void> {
    const old = [...this.#kept].filter(([version]) => !keep.includes(version))
    for (const [version] of old) this.#kept.delete(version)
    const disposing = old
      .flatMap(([, kept]) => kept)
      .reverse()
      .map(each => each.dispose())
    await Promise.allSettled(disposing)
    await Promise.all(disposing)
  }

  async #load(
    reading: Promise<Plugin[] | TaploopError>,
    stamps: Stamps,
    signal: AbortSignal,
  ): Promise<void> {
    const { path, origin } = this.found
    try {
      const made = await inTime(abortable(reading, signal), this.#reading.timeoutMs)
      signal.throwIfAborted()
      this.skipped = made instanceof TaploopError
      this.problem = made instanceof TaploopError ? made : undefined
      if (made instanceof TaploopError) return
      const kept = (origin === 'project' ? made.map(confined) : made).map(keepingSetup)
      this.plugins = kept.map(({ plugin }) => plugin)
      this.#kept.set(this.plugins, kept)
      await this.#prune()
    } catch (error) {
      if (signal.aborted) return
      this.skipped = false
      this.problem = loadFailure(path, error, stamps)
    } finally {
      if (!signal.aborted) {
        this.stamps = stamps
        this.#attempt = undefined
      }
    }
  }

  get #options(): JsonObject | undefined {
    const { path, origin, options } = this.found
    // Options may hold secrets, which a project must not get by taking a plugin's name.
    const named = new Map(origin === 'project' ? [] : Object.entries(this.#reading.options))
    return options ?? named.get(labelOf(path))
  }

  async #read(stamps: Stamps): Promise<Plugin[] | TaploopError> {
    const { files, home, barred } = this.#reading
    const { path, origin } = this.found
    const inherit = origin === 'project' ? undefined : this.#reading.inherit
    const options = this.#options
    const kind = await kindOf(files, path)
    this.isBundle = kind === 'bundle'
    if (this.isBundle) {
      const contents = await readBundle(files, path, stamps)
      this.isText = isText(contents)
      return [bundlePlugin(contents, this.found, home, options)]
    }
    this.isText = false
    if (kind === 'other' && origin !== 'configured')
      return new TaploopError(
        'plugin_skipped',
        `${path} is not TypeScript, JavaScript or a folder, and is skipped.`,
      )
    if (barred) return new TaploopError(barred.code, `The plugin ${path} ${barred.message}`)
    return loadCode(path, { options, home, inherit }, stamps)
  }
}

const isText = ({ hooks, servers, bin }: Contents): boolean =>
  hooks.length + servers.length === 0 && !bin
