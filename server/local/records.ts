import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import { syncFolder } from 'taploop/plugins'
import { parseStored } from '../errors.ts'
import { unlessMissing } from '../paths.ts'

const format = 'taploop-served-session'
/** Windows would drop a final dot from an id that stood alone. */
const suffix = '.session'
const durably = { mode: 0o600, flush: true }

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

const textOf = (record: SessionRecord): string => JSON.stringify({ format, version: 1, ...record })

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
    const path = this.#pathOf(id)
    const text = unlessMissing(() => readFileSync(path, 'utf8'))
    const record = text === undefined ? undefined : parseStored<SessionRecord>(text, path, format)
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
    const path = this.#pathOf(record.id)
    await writeFile(`${path}.new`, textOf(record), durably)
    renameSync(`${path}.new`, path)
    await syncFolder(this.#folder)
  }

  write(record: SessionRecord): void {
    const path = this.#pathOf(record.id)
    writeFileSync(`${path}.new`, textOf(record), durably)
    renameSync(`${path}.new`, path)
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
