import type { Awaitable, Entry } from 'taploop'
import { type LogRange, type SessionStore, type SessionSummary, storeRules } from 'taploop/plugins'
import type { Database } from '../database/types.ts'
import { postgresBlobs } from './blobs.ts'
import { PostgresLog } from './log.ts'
import { checkTenantName, type Extent, entriesOf, isHeld, type Key, nextEpoch } from './rows.ts'

/** Options of `postgresStore`. */
export interface PostgresStoreOptions {
  /** Whose sessions these are. The store reaches no others. */
  readonly tenant: string
  /**
   * Whether `open` and `delete` take a session from a live writer, whose next append then fails with
   * `session_lost`. A function is asked each time, and its yes holds only against writers that came
   * before it was asked. Default: they refuse with `session_in_use`.
   */
  readonly takeOver?: boolean | ((id: string) => Awaitable<boolean>)
  /**
   * Told the epoch of each opening, before `open` resolves; a throw fails it. Epochs only rise. An
   * opening may write while its own is in `taploop.sessions`, so other tables can use the same fence.
   */
  readonly opened?: (id: string, epoch: string) => Awaitable<void>
}

interface Row {
  readonly id: string
  readonly cwd: string | null
  readonly title: string | null
  readonly updated: string
}

const summaries = `SELECT id, cwd, title, updated FROM taploop.sessions
  WHERE tenant = $1 AND length > 0`

/** A store that can also give a conversation whose log is larger than memory. */
export interface PostgresStore extends SessionStore {
  /** With `resumedAt`, gives at most so many entries, with long-replaced texts cut as in a resume. */
  read(id: string, options?: LogRange & { readonly resumedAt?: number }): Promise<Entry[]>
}

/** One tenant's sessions in PostgreSQL. */
export function postgresStore(db: Database, options: PostgresStoreOptions): PostgresStore {
  const { tenant, takeOver = false, opened } = options
  checkTenantName(tenant)
  const takes = async (id: string): Promise<boolean> =>
    (typeof takeOver === 'function' ? await takeOver(id) : takeOver) === true
  const keyOf = (id: string): Key => {
    storeRules.checkId(id)
    return [tenant, id]
  }

  return {
    blobs: postgresBlobs(db, tenant),

    async open(id, cwd) {
      const log = await PostgresLog.open(db, keyOf(id), cwd, () => takes(id))
      try {
        await opened?.(id, log.epoch)
        return log
      } catch (error) {
        await log.close()
        throw error
      }
    },

    async read(id, { resumedAt, after, through = resumedAt } = {}) {
      const key = keyOf(id)
      const [extent] = await db.query<Extent>(
        'SELECT born, length FROM taploop.sessions WHERE tenant = $1 AND id = $2 AND length > 0',
        key,
      )
      if (!extent) throw storeRules.unknownSession(id)
      const length = Math.min(extent.length, through ?? extent.length)
      return entriesOf(db, key, { ...extent, length, after }, resumedAt !== undefined)
    },

    find: async id =>
      (await db.query<Row>(`${summaries} AND id = $2`, keyOf(id))).map(summaryOf)[0],

    list: async () =>
      (await db.query<Row>(`${summaries} ORDER BY updated DESC, id`, [tenant])).map(summaryOf),

    async delete(id) {
      const key = keyOf(id)
      const epoch = await nextEpoch(db)
      const mayTake = await takes(id)
      await db.once(async tx => {
        const [gone] = await tx.query<{ length: number; held: boolean; later: boolean }>(
          `DELETE FROM taploop.sessions WHERE tenant = $1 AND id = $2
          RETURNING length, ${isHeld} AS held, epoch > $4 AS later`,
          [...key, db.holder, epoch],
        )
        // A throw takes the deletion back.
        if (gone?.later || (gone?.held && !mayTake)) throw storeRules.sessionInUse(id, 'elsewhere')
        if (!gone?.length) throw storeRules.unknownSession(id)
      })
    },
  }
}

function summaryOf({ id, cwd, title, updated }: Row): SessionSummary {
  return { id, cwd: cwd ?? undefined, title: JSON.parse(title ?? '""'), updated: Number(updated) }
}
