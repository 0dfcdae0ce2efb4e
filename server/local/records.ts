import { mkdirSync, readdirSync, rmSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import {
  readStored,
  replaceFileSync,
  storedText,
  unlessMissing,
  writeStored,
} from 'taploop/kit/workspace'
import { syncFolder } from 'taploop/plugins'

const format = 'taploop-served-session'
/** Windows would drop a final dot from an id that stood alone. */
const suffix = '.session'

/** What the server keeps of a session, beside the engine's log. Its version is its folder's too. */
export interface SessionRecord {
  readonly id: string
  readonly instance: string
  readonly cwd: string
  readonly interactive: boolean
  readonly trusted: boolean
  readonly created: number
  /** When a plugin wants it in memory, in epoch milliseconds. */
  readonly wake?: number
}

/** A tenant's served sessions: a folder each, with its record, its journal and its sends. */
export class Records {
  readonly #folder: string
  #count: number | undefined

  constructor(tenantHome: string) {
    this.#folder = join(tenantHome, 'served')
  }

  get count(): number {
    this.#count ??= this.ids().length
    return this.#count
  }

  ids(): string[] {
    const names = unlessMissing(() => readdirSync(this.#folder)) ?? []
    return names.filter(name => name.endsWith(suffix)).map(name => name.slice(0, -suffix.length))
  }

  /** By its exact name, also where the file system ignores case. */
  has(id: string): boolean {
    return this.ids().includes(id)
  }

  folderOf(id: string): string {
    return join(this.#folder, id + suffix)
  }

  read(id: string): SessionRecord | undefined {
    const record = readStored<SessionRecord>(this.#pathOf(id), format)
    if (!record || record.id === id) return record
    throw new TaploopError('invalid_session_id', `"${id}" differs only in case from another id.`)
  }

  /** It counts at once, and is on disk when this resolves. */
  async create(record: SessionRecord): Promise<void> {
    const folder = this.folderOf(record.id)
    // A crash may have left part of an earlier session of this id.
    rmSync(folder, { recursive: true, force: true })
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    if (this.#count !== undefined) this.#count++
    await writeStored(this.#pathOf(record.id), format, record)
    await syncFolder(this.#folder)
  }

  write(record: SessionRecord): void {
    replaceFileSync(this.#pathOf(record.id), storedText(format, record), 0o600)
  }

  async remove(id: string): Promise<void> {
    rmSync(this.#pathOf(id), { force: true })
    await rm(this.folderOf(id), { recursive: true, force: true, maxRetries: 3 })
    this.#count = undefined
  }

  #pathOf(id: string): string {
    return join(this.folderOf(id), 'session.json')
  }
}
