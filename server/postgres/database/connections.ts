import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import { TaploopError } from 'taploop'
import { hosting } from 'taploop/server'
import type { Address } from './address.ts'
import type { Queries } from './types.ts'

/**
 * A lost connection, a server that is stopping, starting, full or now a standby, a full disk, a
 * deadlock, and a transaction that was silent too long.
 */
const transient = /^(08...|57P0[1235]|53100|53300|25006|40001|40P01|25P03)$/
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL idle_in_transaction_session_timeout = 5000`
/** How many connections one tenant's work leaves to the others. */
const spare = 2

/** A failure that another attempt may not meet. */
class Outage extends TaploopError {
  constructor(error: unknown) {
    // A tenant's client may see this, so it does not say where the database is.
    const { code = 'no answer' } = error as NodeJS.ErrnoException
    super('unavailable', `The database cannot be reached (${code}). Try again shortly.`)
  }
}

/** The pool, with retries. No error of the driver's leaves it: one may quote a row, or hold the URL. */
export class Connections {
  readonly #pool: pg.Pool
  readonly #address: Address
  readonly #inShare: ReturnType<typeof hosting.perTenant>
  #isClosed = false

  constructor(config: pg.PoolConfig & { readonly max: number }, address: Address) {
    this.#address = address
    // The pool serves in order of asking, so a tenant's thousands of statements wait outside it.
    this.#inShare = hosting.perTenant(Math.max(1, config.max - spare))
    this.#pool = new pg.Pool(config)
    // An error event that nobody hears ends the process. Queries get the error too.
    this.#pool.on('error', ignore).on('connect', client => client.on('error', ignore))
  }

  /** Runs `work` on one connection, and after an outage on another. */
  async run<Value>(work: (on: Queries) => Promise<Value>, retryMs: number): Promise<Value> {
    let deadline: number | undefined
    for (let pauseMs = 10; ; pauseMs = Math.min(2 * pauseMs, 500)) {
      if (this.#isClosed) throw new TaploopError('database_closed', 'The database is closed.')
      try {
        return await this.#inShare(() => this.#attempt(work))
      } catch (error) {
        deadline ??= performance.now() + retryMs
        if (!(error instanceof Outage) || performance.now() >= deadline) throw error
      }
      await sleep(pauseMs * (0.5 + Math.random()))
    }
  }

  transaction<Value>(work: (tx: Queries) => Promise<Value>, retryMs: number): Promise<Value> {
    return this.run(async tx => {
      await tx.query(begin)
      const value = await work(tx)
      // After a failure that `work` has caught, a bare COMMIT would roll back and report success.
      await tx.query('SELECT; COMMIT')
      return value
    }, retryMs)
  }

  close(): Promise<void> {
    this.#isClosed = true
    return this.#pool.end()
  }

  async #attempt<Value>(work: (on: Queries) => Promise<Value>): Promise<Value> {
    const client = await this.#pool.connect().catch(error => this.#fail(error))
    let isBroken = false
    try {
      return await work({
        query: (text, values) =>
          client.query(text, values as unknown[]).then(
            ({ rows = [] }) => rows,
            error => this.#fail(error),
          ),
      })
    } catch (error) {
      isBroken = error instanceof Outage || !(await client.query('ROLLBACK').catch(ignore))
      throw error
    } finally {
      client.release(isBroken)
    }
  }

  #fail(error: unknown): never {
    const isRefusal =
      error instanceof pg.DatabaseError
        ? !transient.test(error.code ?? '')
        : error instanceof TypeError
    if (!isRefusal) throw new Outage(error)
    throw new TaploopError('store_failed', `PostgreSQL refused: ${this.#address.explain(error)}.`)
  }
}

export function ignore(): undefined {}
