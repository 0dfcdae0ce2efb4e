import { TaploopError } from 'taploop'
import type { Grant } from 'taploop/plugins'
import { type StoredKey, type Tenant, tenantRules } from 'taploop/server'
import { sha256 } from '../../tenants/keys.ts'
import type { Queries } from '../database/types.ts'
import { changeGrants } from '../grants.ts'
import { checkNoLeftoverRows, putKey, putTenant, removeTenant } from '../tenants.ts'
import { changesIn, type Origin } from './ledger.ts'

// Each of these carries over what has changed in the files since the last copy, and counts it. So a
// revocation holds, on whichever side it was made.

export async function copyGrants(
  tx: Queries,
  origin: Origin,
  byProject: ReadonlyMap<string, readonly Grant[]>,
): Promise<number> {
  const itemOf = (project: string, { kind, subject, scope }: Grant): string =>
    JSON.stringify([project, { kind, subject, scope }])
  const items = [...byProject].flatMap(([project, all]) => all.map(each => itemOf(project, each)))
  const { added, removed } = await changesIn(tx, origin, 'grant', items)
  for (const item of [...removed, ...added]) {
    const [project, grant] = JSON.parse(item)
    await changeGrants(tx, origin.tenant, project, stored => [
      ...stored.filter(other => itemOf(project, other) !== item),
      ...(added.includes(item) ? [grant] : []),
    ])
  }
  return added.length + removed.length
}

export async function copyKeys(
  tx: Queries,
  origin: Origin,
  keys: readonly StoredKey[],
): Promise<number> {
  const ids = keys.map(({ id }) => id)
  const { added, removed } = await changesIn(tx, origin, 'key', ids)
  await tx.query('DELETE FROM taploop.keys WHERE tenant = $1 AND id = ANY ($2)', [
    origin.tenant,
    removed,
  ])
  for (const key of keys) if (added.includes(key.id)) await putKey(tx, key)
  return added.length + removed.length
}

/** `tenant` is `undefined` if it has left the files. `all` are those in the database. */
export async function copyTenant(
  tx: Queries,
  origin: Origin,
  tenant: Tenant | undefined,
  all: readonly Tenant[],
): Promise<number> {
  // Not the tenant itself, whose options hold the keys of providers.
  const digest = (each: Tenant): string => sha256(JSON.stringify(each)).toString('hex')
  const { added, removed } = await changesIn(tx, origin, 'tenant', tenant ? [digest(tenant)] : [])
  if (!tenant) {
    await removeTenant(tx, origin.tenant)
    return 1
  }
  const stored = all.find(({ name }) => name === tenant.name)
  if (added.length === 0 || (stored && digest(stored) === digest(tenant))) return 0
  if ((stored && digest(stored)) !== removed[0])
    throw new TaploopError(
      'tenant_exists',
      'The database has another tenant of this name, or both were changed since the last copy. ' +
        'If they are one, give them the same settings, and copy again.',
    )
  if (!stored) await checkNoLeftoverRows(tx, tenant.name)
  tenantRules.checked(tenant, origin.source, all)
  await putTenant(tx, tenant)
  return 1
}
