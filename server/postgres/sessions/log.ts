import { type Entry, TaploopError } from 'taploop'
import { type OpenLog, storeRules } from 'taploop/plugins'
import type { Database } from '../database/types.ts'
import { type Extent, entriesOf, isHeld, type Key, nextEpoch } from './rows.ts'

/** One opening of a session. It can write only while the session's row has its epoch. */
export class PostgresLog implements OpenLog {
  /** Let go of at the first append: a long log must not stay in memory. */
  entries: readonly Entry[] = []
  readonly epoch: string
  readonly #db: Database
  readonly #key: Key
  #closed: Promise<void> | undefined

  private constructor(db: Database, key: Key, epoch: string) {
    this.#db = db
    this.#key = key
    this.epoch = epoch
  }

  static async open(
    db: Database,
    key: Key,
    cwd: string | undefined,
    mayTake: () => Promise<boolean>,
  ): Promise<PostgresLog> {
    // Drawn first, so that a claim that is repeated or delayed cannot displace a later one.
    const log = new PostgresLog(db, key, await nextEpoch(db))
    const takeOver = await mayTake()
    try {
      const [claimed] = await db.query<Extent>(
        `INSERT INTO taploop.sessions (tenant, id, holder, born, epoch, cwd)
        VALUES ($1, $2, $3, $4, $4, $5)
        ON CONFLICT (tenant, id) DO UPDATE SET holder = $3, epoch = $4,
          cwd = CASE WHEN sessions.length = 0 THEN $5 ELSE sessions.cwd END
        WHERE sessions.epoch = $4 OR (sessions.epoch < $4 AND ($6 OR NOT ${isHeld}))
        RETURNING born, length`,
        [...key, db.holder, log.epoch, cwd, takeOver],
      )
      if (!claimed) throw storeRules.sessionInUse(key[1], 'elsewhere')
      log.entries = await entriesOf(db, key, claimed, true)
      return log
    } catch (error) {
      await log.close().catch(() => {})
      throw error
    }
  }

  async append(entry: Entry): Promise<void> {
    if (this.#closed) throw storeRules.logClosed(this.#key[1])
    const values = [...this.#key, this.epoch, entry.seq, JSON.stringify(entry)]
    // As JSON, which can hold NUL.
    const first = JSON.stringify(storeRules.titleFrom(entry))
    const renamed = JSON.stringify(storeRules.renamedTo(entry))
    const [stored] = await this.#db.query(
      `WITH moved AS (
        UPDATE taploop.sessions SET length = $4, title = coalesce($8, title, $6), updated = $7
        WHERE tenant = $1 AND id = $2 AND epoch = $3 AND holder IS NOT NULL AND length = $4 - 1
        RETURNING tenant, id, length
      )
      INSERT INTO taploop.entries SELECT tenant, id, length, $5 FROM moved RETURNING seq`,
      [...values, first, Date.now(), renamed],
    )
    if (!stored) await this.#confirm(entry, values)
    this.dropEntries()
  }

  dropEntries(): void {
    this.entries = []
  }

  close(): Promise<void> {
    this.#closed ??= this.#release()
    return this.#closed
  }

  /** Returns if this very entry is the last one, as after a lost answer. Else it says what is wrong. */
  async #confirm(entry: Entry, values: readonly unknown[]): Promise<void> {
    const [, id] = this.#key
    const [own] = await this.#db.query<{ length: number; same: boolean | null }>(
      `SELECT length, (
        SELECT body = $5 FROM taploop.entries WHERE tenant = $1 AND id = $2 AND seq = $4
      ) AS same
      FROM taploop.sessions WHERE tenant = $1 AND id = $2 AND epoch = $3`,
      values,
    )
    if (own?.same && own.length === entry.seq) return
    if (this.#closed) throw storeRules.logClosed(id)
    if (own)
      throw new TaploopError(
        'log_conflict',
        `Entry ${entry.seq} cannot follow entry ${own.length}.`,
      )
    const message = `Session "${id}" was taken over elsewhere. Close it here, and open it again.`
    throw new TaploopError('session_lost', message)
  }

  async #release(): Promise<void> {
    try {
      await this.#db.query(
        `WITH unused AS (
          DELETE FROM taploop.sessions
          WHERE tenant = $1 AND id = $2 AND epoch = $3 AND length = 0 RETURNING id
        )
        UPDATE taploop.sessions SET holder = NULL
        WHERE tenant = $1 AND id = $2 AND epoch = $3 AND NOT EXISTS (SELECT FROM unused)`,
        [...this.#key, this.epoch],
      )
    } catch (error) {
      const { code } = error as TaploopError
      // Nothing is left to store. But while this process lives, nobody else could open the session.
      if (code === 'unavailable') setTimeout(() => this.#release().catch(() => {}), 250).unref()
      else if (code !== 'database_closed') throw error
    }
  }
}
