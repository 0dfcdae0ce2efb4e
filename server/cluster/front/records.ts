import { randomBytes } from 'node:crypto'
import { relative, sep } from 'node:path'
import type { SessionSummary } from 'taploop/plugins'
import type { Database } from 'taploop/postgres'
import {
  type DailyUsage,
  hosting,
  type LiveSession,
  type OpenParams,
  type SessionListing,
  type SessionRef,
  type Tenant,
} from 'taploop/server'
import type { Sql } from '../database.ts'

/** A session as its owner last wrote it. */
export interface Served extends hosting.Setup {
  readonly id: string
  readonly instance: string
  readonly created: number
  readonly lastEvent: number
  /** How much of its log there was at `lastEvent`. */
  readonly entries: number
  readonly busy: boolean
}

type Row = Omit<Served, keyof hosting.Setup> & { readonly setup: string }

/** The first key of an advisory lock, apart from those of `taploop/postgres`. */
const reserving = 0x746c_0101

const ofTenant = `select id, instance, setup, entries, busy, last_event::float8 as "lastEvent",
    round(extract(epoch from created) * 1000)::float8 as created
  from taploop.served where tenant = $1 and made`

const servedFrom = ({ setup, ...row }: Row): Served => ({ ...row, ...JSON.parse(setup) })

/** Throws `unknown_session`. */
export async function find(sql: Sql, { tenant, sessionId, instance }: SessionRef): Promise<Served> {
  const [row] = await sql<Row>(`${ofTenant} and id = $2`, [tenant, sessionId])
  if (row && (instance ?? row.instance) === row.instance) return servedFrom(row)
  throw hosting.unknownSession(sessionId)
}

/** A tenant's sessions, also those that have only a log, the most recently written first. */
export async function list(
  sql: Sql,
  { name, root }: Tenant,
  logs: readonly SessionSummary[],
): Promise<SessionListing[]> {
  const listed = new Map<string, SessionListing>()
  for (const { id, cwd = root, title, updated } of logs)
    listed.set(id, { id, cwd: hosting.liesIn(root, cwd) ? nameIn(root, cwd) : '.', title, updated })
  const rows = await sql<Row>(ofTenant, [name])
  for (const { id, cwd, created } of rows.map(servedFrom))
    listed.set(id, { id, title: '', updated: created, ...listed.get(id), cwd })
  return [...listed.values()].sort((a, b) => b.updated - a.updated)
}

const nameIn = (root: string, cwd: string): string =>
  relative(root, cwd).replaceAll(sep, '/') || '.'

/** The sessions that any worker owns. */
export function live(sql: Sql, tenant?: string): Promise<LiveSession[]> {
  return sql(
    `select tenant, id, busy,
      coalesce(activity, case when busy then 'working' else 'idle' end) as activity,
      round(extract(epoch from used) * 1000)::float8 as "lastUsed"
    from taploop.served where owned and made and ($1::text is null or tenant = $1)`,
    [tenant],
  )
}

/** The oldest day first. */
export function usage(sql: Sql, tenant: string): Promise<DailyUsage[]> {
  return sql(
    `select day, sum(requests)::float8 as requests, sum(unpriced)::float8 as unpriced,
      sum(input_tokens) as "inputTokens", sum(cache_read_tokens) as "cacheReadTokens",
      sum(cache_write_tokens) as "cacheWriteTokens", sum(output_tokens) as "outputTokens",
      sum(cost) as cost, sum(estimated)::float8 as estimated, sum(estimated_cost) as "estimatedCost"
    from taploop.usage where tenant = $1 and day > (current_date - 400)::text
    group by day order by day`,
    [tenant],
  )
}

/** Every tenant that has usage, removed or not. */
export async function usageTenants(sql: Sql): Promise<string[]> {
  const rows = await sql<{ name: string }>(
    'select name from taploop.tenants where exists (select from taploop.usage where tenant = name)',
  )
  return rows.map(({ name }) => name)
}

/** The instance of this id, which is reserved if there is none. Its first owner makes it. */
export async function reserve(
  db: Database,
  tenant: Tenant,
  id: string,
  params: OpenParams,
): Promise<string> {
  const { cwd = '.', interactive = true, trusted = false } = params
  const { storedSessions } = hosting.limitsOf(tenant)
  const [known] = await db.query<Row>(`${ofTenant} and id = $2`, [tenant.name, id])
  if (known) {
    await hosting.checkFolder(tenant.root, params.cwd, servedFrom(known).cwd)
    return known.instance
  }
  const instance = randomBytes(12).toString('base64url')
  const setup = JSON.stringify({ cwd, interactive, trusted })
  const [row] = await db.transaction(async tx => {
    // One at a time, or several could count the same last place as free.
    await tx.query('select pg_advisory_xact_lock($1, hashtext($2))', [reserving, tenant.name])
    return tx.query<{ instance: string }>(
      `insert into taploop.served as served (instance, tenant, id, setup)
      select $1, $2, $3, $4
      where exists (select from taploop.served where tenant = $2 and id = $3)
        or (select count(*) from taploop.served where tenant = $2) < $5
      on conflict (tenant, id) do update
        set setup = case when served.made then served.setup else excluded.setup end
      returning instance`,
      [instance, tenant.name, id, setup, storedSessions],
    )
  })
  if (row) return row.instance
  throw hosting.limitReached('storedSessions', storedSessions, 'Delete a session.')
}

/** Takes back a reservation that no worker could open. */
export async function cancel(sql: Sql, instance: string): Promise<void> {
  await sql('delete from taploop.served where instance = $1 and not made', [instance])
}
