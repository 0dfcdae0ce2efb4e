import { TaploopError } from 'taploop'
import { type DailyUsage, hosting } from 'taploop/server'
import { clusterSchema } from '../database/cluster-schema.ts'
import { migrate } from '../database/schema.ts'
import type { Queries } from '../database/types.ts'
import { type Origin, tenantsFrom } from './ledger.ts'

const columns = hosting.amounts.map(name => name.replace(/[A-Z]/g, '_$&').toLowerCase())
const of = (table: string): string => `(${columns.map(name => `${table}.${name}`)})`

/** A folder has rows of its own, as a worker has. So a repeat replaces them, and adds nothing twice. */
const setting = `INSERT INTO taploop.usage AS old (tenant, day, instance, version, ${columns})
  VALUES ($1, $2, $3, 0, ${columns.map((_, index) => `$${index + 4}`)})
  ON CONFLICT (tenant, day, instance) DO UPDATE SET (${columns}) = ${of('excluded')}
  WHERE ${of('old')} <> ${of('excluded')} RETURNING day`

/** Puts a tenant's days where a cluster counts them, and counts those that have changed. */
export async function copyUsage(
  tx: Queries,
  { tenant, source }: Origin,
  days: readonly DailyUsage[],
): Promise<number> {
  await migrate(tx, [clusterSchema])
  const others = await tx.query(
    'SELECT FROM taploop.tenants WHERE name = $1 AND body IS NOT NULL',
    [tenant],
  )
  if (others.length > 0 && !(await tenantsFrom(tx, source)).includes(tenant))
    throw new TaploopError('tenant_exists', 'The database has another tenant of this name.')
  // One that was removed before the first copy.
  await tx.query('INSERT INTO taploop.tenants VALUES ($1, NULL) ON CONFLICT DO NOTHING', [tenant])
  let changed = 0
  for (const each of days) {
    const amounts = hosting.amounts.map(name => each[name] ?? 0)
    changed += (await tx.query(setting, [tenant, each.day, source, ...amounts])).length
  }
  return changed
}
