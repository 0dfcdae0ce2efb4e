import { randomUUID } from 'node:crypto'
import { inOrder } from 'taploop/kit'
import { type DailyUsage, hosting, traceOf } from 'taploop/server'
import type { Sql } from '../database.ts'

/** What a worker that dies has reserved is free again after this long. */
const leaseSeconds = 30
const lease = `now() + interval '${leaseSeconds} seconds'`

const columns = hosting.amounts.map(name => name.replace(/[A-Z]/g, '_$&').toLowerCase())

const adding = `insert into taploop.usage as sum (tenant, day, instance, version, ${columns})
  values ($1, $2, $3, $4, ${columns.map((_, index) => `$${index + 5}`)})
  on conflict (tenant, day, instance) do update
  set version = $4, ${columns.map(name => `${name} = sum.${name} + excluded.${name}`)}
  where sum.version < $4`

/** One statement, so that a request which has just ended is in the usage or still reserved. */
const balance = `select coalesce(sum(cost) filter (where day = $3), 0) as "costPerDay",
    coalesce(sum(cost), 0) as "costPerMonth",
    (select coalesce(sum(cost), 0) from taploop.reserved
      where tenant = $1 and id <> $2 and expires > now()) as reserved
  from taploop.usage where tenant = $1 and day between left($3, 8) || '01' and $3`

/** Tenants' usage in PostgreSQL, where every worker sees what the others spend and reserve. */
export class DatabaseLedger implements hosting.Ledger {
  readonly #sql: Sql
  readonly #log: hosting.Log
  /** Each worker adds to rows of its own, so that none waits for another. */
  readonly #worker = randomUUID()
  /** Rises with each write, so that one which is repeated changes nothing. */
  #version = 0
  readonly #reserved = new Set<string>()
  readonly #writing = new Set<Promise<unknown>>()
  readonly #renewing = setInterval(() => this.#renew(), (leaseSeconds * 1000) / 3).unref()

  constructor(sql: Sql, log: hosting.Log) {
    this.#sql = sql
    this.#log = log
  }

  add(tenant: string, usage: Required<DailyUsage>): void {
    const amounts = hosting.amounts.map(name => usage[name])
    this.#write(tenant, adding, [tenant, usage.day, this.#worker, ++this.#version, ...amounts])
  }

  reserve(tenant: string, id: string, cost: number): Promise<hosting.Balance> {
    this.#reserved.add(id)
    return this.#inOrder(tenant, async () => {
      await this.#sql(
        `insert into taploop.reserved values ($1, $2, $3, ${lease}) on conflict do nothing`,
        [id, tenant, cost],
      )
      const [row] = await this.#sql<hosting.Balance>(balance, [tenant, id, hosting.dayOf()])
      return row as hosting.Balance
    })
  }

  release(tenant: string, id: string): void {
    if (this.#reserved.delete(id))
      this.#write(tenant, 'delete from taploop.reserved where id = $1', [id])
  }

  /** Waits for what is not stored yet. */
  async close(): Promise<void> {
    clearInterval(this.#renewing)
    await Promise.all(this.#writing)
  }

  /** It clears away what dead workers have left, too. */
  #renew(): void {
    if (this.#reserved.size > 0)
      this.#write('', `update taploop.reserved set expires = ${lease} where id = any($1)`, [
        [...this.#reserved],
      ])
    this.#write('', `delete from taploop.reserved where expires < now() - interval '1 minute'`, [])
  }

  #write(tenant: string, text: string, values: readonly unknown[]): void {
    const written = this.#inOrder(tenant, () => this.#sql(text, values))
      .catch(error => this.#log('error', 'usage.failed', { tenant, ...traceOf(error) }))
      .finally(() => this.#writing.delete(written))
    this.#writing.add(written)
  }

  #inOrder<Value>(tenant: string, work: () => Promise<Value>): Promise<Value> {
    return inOrder(`${this.#worker} ${tenant}`, work)
  }
}
