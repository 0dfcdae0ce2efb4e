import { TaploopError } from 'taploop'
import { inOrder, scheduledTenant } from 'taploop/kit'
import { type StoredKey, type Tenant, type TenantStore, tenantRules } from 'taploop/server'
import type { Database, Queries } from './database/types.ts'

const channel = 'taploop_tenants'
/** Every request waits for these reads. */
const shortRetry = { retryMs: 5000 }
const listed = 'SELECT body FROM taploop.tenants WHERE body IS NOT NULL ORDER BY name'
/**
 * A write of no rows, which a standby refuses too, and a result that spills into a file. A row that
 * is rewritten in place would not notice a full disk.
 */
const probe = `INSERT INTO taploop.entries SELECT * FROM taploop.entries WHERE false;
  SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 5000)`

interface Row {
  readonly body: string
}

/**
 * Tenants and keys in PostgreSQL. Nothing is cached, so a key is refused from the moment that it is
 * revoked. Give the server's `home`, and a root that overlaps it is refused here, not only at use.
 */
export function postgresTenants(
  db: Database,
  { home }: { readonly home?: string } = {},
): TenantStore {
  let probing: Promise<boolean> | undefined

  /** Answers each tenant in its order of asking, or a client's second input could overtake its first. */
  function read<Value>(text: string, ...values: string[]): Promise<Value[]> {
    const asked = values.some(hasNul) ? [] : db.query<Row>(text, values, shortRetry)
    const settled = Promise.allSettled([asked])
    const answer = inOrder(`tenants ${db.holder} ${scheduledTenant()}`, () => settled).then(
      () => asked,
    )
    return answer.then(rows => rows.map(({ body }) => JSON.parse(body)))
  }

  const update = (name: string, edit: (tenant: Tenant) => Tenant): Promise<void> =>
    changeTenants(db, async (tx, all) => {
      const changed = await tenantRules.resolved(edit(tenantRules.demand(name, all)), all)
      return putTenant(tx, tenantRules.checked(changed, home, all))
    })

  return {
    get: async name =>
      (
        await read<Tenant>(
          'SELECT body FROM taploop.tenants WHERE name = $1 AND body IS NOT NULL',
          name,
        )
      )[0],
    list: () => read(listed),
    add: tenant =>
      changeTenants(db, async (tx, all) => {
        const added = tenantRules.checked(await tenantRules.resolved(tenant, all), home, all)
        tenantRules.checkNew(added.name, home, all)
        await checkNoLeftoverRows(tx, added.name)
        await putTenant(tx, added)
      }),
    set: tenant => update(tenant.name, () => tenant),
    update,
    remove: name =>
      changeTenants(db, (tx, all) => {
        tenantRules.demand(name, all)
        return removeTenant(tx, name)
      }),

    findKey: async id =>
      (await read<StoredKey>('SELECT body FROM taploop.keys WHERE id = $1', id))[0],
    listKeys: () => read('SELECT body FROM taploop.keys ORDER BY created, id'),
    addKey: key =>
      changeTenants(db, (tx, all) => {
        tenantRules.demand(key.tenant, all)
        return putKey(tx, key)
      }),
    removeKey: id =>
      changeTenants(db, async tx => {
        const text = 'DELETE FROM taploop.keys WHERE id = $1 RETURNING id'
        if (hasNul(id) || (await tx.query(text, [id])).length === 0) throw tenantRules.unknownKey()
      }),

    watch: changed => db.listen(channel, () => changed()),

    isReady() {
      probing ??= db
        .query(probe, undefined, { retryMs: 500 })
        .then(
          () => true,
          () => false,
        )
        .finally(() => {
          probing = undefined
        })
      return probing
    },
  }
}

/** Runs `edit` while nobody else changes tenants or keys, and then tells those who watch. */
export function changeTenants<Value>(
  db: Database,
  edit: (tx: Queries, all: readonly Tenant[]) => Promise<Value>,
): Promise<Value> {
  return db.once(async tx => {
    await tx.query(`LOCK taploop.tenants IN EXCLUSIVE MODE; NOTIFY ${channel}`)
    const rows = await tx.query<Row>(listed)
    return edit(
      tx,
      rows.map(({ body }) => JSON.parse(body)),
    )
  })
}

export async function putTenant(tx: Queries, tenant: Tenant): Promise<void> {
  await tx.query(
    'INSERT INTO taploop.tenants VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = $2',
    [tenant.name, JSON.stringify(tenant)],
  )
}

export async function removeTenant(tx: Queries, name: string): Promise<void> {
  await tx.query('DELETE FROM taploop.keys WHERE tenant = $1', [name])
  await tx.query('UPDATE taploop.tenants SET body = NULL WHERE name = $1', [name])
}

export async function putKey(tx: Queries, key: StoredKey): Promise<void> {
  await tx.query('INSERT INTO taploop.keys VALUES ($1, $2, $3, $4)', [
    key.id,
    key.tenant,
    key.created,
    JSON.stringify(key),
  ])
}

/** Refuses a name under which a removed tenant has left rows, also in another package's tables. */
export async function checkNoLeftoverRows(tx: Queries, name: string): Promise<void> {
  const [earlier] = await tx.query('SELECT FROM taploop.tenants WHERE name = $1', [name])
  if (!earlier) return
  // Entries go with their session, and a copy's ledger shows a tenant nothing.
  const tables = await tx.query<{ table: string }>(
    `SELECT format('taploop.%I', table_name) AS "table" FROM information_schema.columns
    WHERE table_schema = 'taploop' AND column_name = 'tenant' AND data_type = 'text'
      AND table_name NOT IN ('entries', 'copied')
    ORDER BY table_name`,
  )
  const left: string[] = []
  for (const { table } of tables) {
    const rows = await tx.query(`SELECT FROM ${table} WHERE tenant = $1 LIMIT 1`, [name])
    if (rows.length > 0) left.push(table)
  }
  if (left.length === 0) return
  throw new TaploopError(
    'tenant_exists',
    `The database holds the state of an earlier "${name}". ` +
      `Delete its rows from ${left.join(', ')} first.`,
  )
}

/** No stored name has one, and PostgreSQL would refuse the question. */
function hasNul(text: string): boolean {
  return text.includes('\0')
}
