import { setTimeout as sleep } from 'node:timers/promises'
import type { TaploopError } from 'taploop'
import { clusterSchema, type Database, openDatabase } from 'taploop/postgres'

/** Runs one statement that is safe to repeat. */
export type Sql = <Row>(text: string, values?: readonly unknown[]) => Promise<Row[]>

/** Connects, and brings the cluster's tables up to date. */
export function connect(url: string): Promise<Database> {
  // Short, since `retrying` tries again for as long as it is wanted.
  return openDatabase(url, { migrations: [clusterSchema], retryMs: 2000 })
}

/**
 * The same database, which waits out an outage of any length, until `signal` is aborted. A failed
 * write would fail a turn, and a refused request could be overtaken by the one behind it.
 */
export function retrying(db: Database, signal: AbortSignal): Database {
  async function persist<Value>(work: () => Promise<Value>): Promise<Value> {
    for (; ; await sleep(100)) {
      signal.throwIfAborted()
      try {
        return await work()
      } catch (error) {
        if ((error as TaploopError).code !== 'unavailable') throw error
      }
    }
  }
  return {
    ...db,
    query: (text, values) => persist(() => db.query(text, values)),
    transaction: work => persist(() => db.transaction(work)),
  }
}

/** Listens to hints. Those that were missed are made up for by a poll, or by the next timer. */
export function onHint(db: Database, channel: string, take: (instance: string) => void): void {
  db.listen(channel, instance => instance !== undefined && take(instance))
}
