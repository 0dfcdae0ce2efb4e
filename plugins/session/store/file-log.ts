import { closeSync, constants, fdatasync, openSync, truncateSync, writeFileSync } from 'node:fs'
import { appendFile } from 'node:fs/promises'
import { type Entry, messageOf, TaploopError } from 'taploop'
import { inOrder, type OpenLog } from 'taploop/kit'
import { ifPossible, runSyncYielding, smallBytes } from 'taploop/kit/workspace'
import { keepTitle } from './file-title.ts'
import { type Header, headerLine, type LogFile, notePosition, type Position } from './format.ts'
import type { Lock } from './lock.ts'
import { isNext, logClosed, renamedTo } from './rules.ts'

/**
 * Never creates the file, since one that was removed must not come back without its start. Never
 * waits either, should a pipe have taken its place.
 */
const appending = constants.O_WRONLY | constants.O_APPEND | constants.O_NONBLOCK
/** How long a descriptor is kept for the entries that follow. An idle session holds none. */
const keptMs = 1000

/** The file is not touched before the first append, so a log that is refused stays as it was. */
export class FileLog implements OpenLog {
  /** Let go of at the first append: a long log must not stay in memory. */
  entries: readonly Entry[]
  /** From where a part of the log can be read. */
  readonly positions: Position[]
  readonly #path: string
  readonly #id: string
  readonly #lock: Lock
  readonly #closing: () => void
  /** Forces the file's name to disk. Dropped once that is done. */
  #syncName: ((path: string) => Promise<void>) | undefined
  #size: number
  #stored: number
  /** How many entries need no further sync. */
  #synced: number
  /** What must come before the next entry. */
  #lead: string
  /** Whether the file is known to end at `#size`. */
  #isWhole = false
  #kept: { readonly descriptor: number; readonly timer: NodeJS.Timeout } | undefined
  /** A write that turned out to have failed, at a sync or a close. Nothing may follow the gap. */
  #lateFailure: unknown
  /** The last large entry's write, which must end before the lock is given up. */
  #writing: Promise<void> | undefined
  #closed: Promise<void> | undefined

  constructor(
    path: string,
    header: Header,
    file: LogFile,
    lock: Lock,
    syncName: (path: string) => Promise<void>,
    closing: () => void,
  ) {
    this.entries = file.entries
    this.positions = [...file.positions]
    this.#path = path
    this.#id = header.id
    this.#lock = lock
    this.#closing = closing
    this.#size = file.size
    this.#syncName = syncName
    this.#stored = file.entries.length
    this.#synced = file.entries.length
    this.#lead = (file.unterminated ? '\n' : '') + (file.header ? '' : headerLine(header))
  }

  async append(entry: Entry): Promise<void> {
    if (this.#closed) throw logClosed(this.#id)
    if (isNext(entry, this.#stored)) await this.#write(entry)
    const title = renamedTo(entry)
    if (title !== undefined) await explained(this.#path, () => keepTitle(this.#path, title))
  }

  async #write(entry: Entry): Promise<void> {
    try {
      const line = `${this.#lead}${JSON.stringify(entry)}\n`
      const size = Buffer.byteLength(line)
      if (this.#lock.isInDoubt) await this.#lock.confirm()
      if (size <= smallBytes) await runSyncYielding(() => writeFileSync(this.#ready(), line))
      else {
        this.#ready()
        this.#writing = appendFile(this.#path, line, { flag: appending })
        await this.#writing
      }
      this.#size += size
    } catch (error) {
      this.#isWhole = false
      this.#letGo()
      throw failure(this.#path, error)
    }
    this.#lead = ''
    notePosition(this.positions, ++this.#stored, this.#size)
    this.dropEntries()
  }

  dropEntries(): void {
    this.entries = []
  }

  sync(): Promise<void> {
    // One at a time, so that turns which end together share a sync.
    return explained(this.#path, () => inOrder(this, () => this.#sync()))
  }

  close(): Promise<void> {
    this.#closed ??= explained(this.#path, async () => {
      this.#closing()
      this.#letGo()
      await this.#writing?.catch(() => {})
      await orMissing(inOrder(this, () => this.#sync()))
    }).finally(() => this.#lock.release())
    return this.#closed
  }

  async #sync(): Promise<void> {
    if (this.#lateFailure) throw this.#lateFailure
    const stored = this.#stored
    if (this.#synced === stored) return
    // Its own, since the kept one may be closed meanwhile.
    const file = openSync(this.#path, appending)
    const data = new Promise<void>((resolve, reject) =>
      fdatasync(file, error => {
        // The system reports a failed sync once and may drop the data, so a second would only seem to work.
        this.#lateFailure ??= error
        ifPossible(() => closeSync(file))
        error ? reject(error) : resolve()
      }),
    )
    await Promise.all([data, this.#syncName?.(this.#path)])
    this.#syncName = undefined
    this.#synced = stored
  }

  /** A descriptor at the end of the last whole line. */
  #ready(): number {
    // An append that had to wait may have been overtaken by `close`.
    if (this.#closed) throw logClosed(this.#id)
    if (this.#lateFailure) throw this.#lateFailure
    if (!this.#isWhole) {
      // Cuts off a line that a crash, or a write that failed, left torn.
      if (this.#size > 0) truncateSync(this.#path, this.#size)
      else writeFileSync(this.#path, '', { mode: 0o600 })
      this.#isWhole = true
    }
    this.#kept ??= {
      descriptor: openSync(this.#path, appending),
      timer: setTimeout(() => this.#letGo(), keptMs).unref(),
    }
    return this.#kept.descriptor
  }

  #letGo(): void {
    if (!this.#kept) return
    const { descriptor, timer } = this.#kept
    this.#kept = undefined
    clearTimeout(timer)
    try {
      closeSync(descriptor)
    } catch (error) {
      this.#lateFailure = error
    }
  }
}

/** What `work` gives, or `undefined` if its file does not exist. */
export function orMissing<Value>(work: Promise<Value>): Promise<Value | undefined> {
  return work.catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return undefined
    throw error
  })
}

/** Runs `work`, and puts a failure of the system in words. */
export async function explained<Value>(path: string, work: () => Promise<Value>): Promise<Value> {
  try {
    return await work()
  } catch (cause) {
    throw failure(path, cause)
  }
}

function failure(path: string, cause: unknown): TaploopError {
  if (cause instanceof TaploopError) return cause
  const message = `Cannot keep sessions in ${path} (${messageOf(cause)}). Check its space and permissions.`
  return new TaploopError('store_failed', message, { cause })
}
