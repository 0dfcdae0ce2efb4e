import type { Grant, GrantStore } from 'taploop/plugins'
import { sha256 } from '../tenants/keys.ts'
import type { Database, Queries } from './database/types.ts'
import { checkTenantName } from './sessions/rows.ts'

/** One tenant's grants, read afresh each time so that a revocation anywhere holds at once. */
export function postgresGrants(db: Database, tenant: string): GrantStore {
  checkTenantName(tenant)
  return {
    async read(project) {
      const [row] = await db.query<{ body: string }>(
        'SELECT body FROM taploop.grants WHERE tenant = $1 AND hash = $2',
        [tenant, sha256(project)],
      )
      return JSON.parse(row?.body ?? '[]')
    },
    update: (project, change) => db.once(tx => changeGrants(tx, tenant, project, change)),
  }
}

/** Within a transaction, so that two changes lose nothing of each other. */
export async function changeGrants(
  tx: Queries,
  tenant: string,
  project: string,
  change: (grants: readonly Grant[]) => readonly Grant[],
): Promise<void> {
  const key = [tenant, sha256(project)]
  // It locks the row, whether that was there or not.
  const [row] = await tx.query<{ body: string }>(
    `INSERT INTO taploop.grants VALUES ($1, $2, $3, '[]')
    ON CONFLICT (tenant, hash) DO UPDATE SET project = $3 RETURNING body`,
    [...key, project],
  )
  await tx.query('UPDATE taploop.grants SET body = $3 WHERE tenant = $1 AND hash = $2', [
    ...key,
    JSON.stringify(change(JSON.parse(row?.body ?? '[]'))),
  ])
}
