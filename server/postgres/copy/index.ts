import { existsSync, realpathSync } from 'node:fs'
import { isAbsolute, join } from 'node:path'
import { messageOf, TaploopError } from 'taploop'
import { fileStore, grantsIn } from 'taploop/plugins'
import { fileTenants, tenantHome } from 'taploop/server'
import { FileLedger } from '../../local/usage.ts'
import type { Database } from '../database/types.ts'
import { checkTenantName } from '../sessions/rows.ts'
import { changeTenants, postgresTenants } from '../tenants.ts'
import { copyGrants, copyKeys, copyTenant } from './access.ts'
import { type Origin, tenantsFrom } from './ledger.ts'
import { copySession } from './session.ts'
import { copyUsage } from './usage.ts'
import { copyValues } from './values.ts'

/** How many of each a copy has written. A repeat with nothing new gives zeros. */
export interface Copied {
  readonly sessions: number
  readonly grants: number
  /** What plugins keep with `Storage`. */
  readonly values: number
  readonly tenants: number
  readonly keys: number
  /** Days of a tenant's usage. */
  readonly usage: number
  /** What was left out, and why. All else is in. */
  readonly problems: readonly string[]
}

type Count = Exclude<keyof Copied, 'problems'>

/** Copies the sessions and grants in a home folder to a tenant. It only reads the folder. */
export async function copyHome(db: Database, home: string, tenant: string): Promise<Copied> {
  checkTenantName(tenant)
  const source = folderWith(home, ['sessions', 'grants', 'storage'], 'sessions or grants')
  const tally = new Tally()
  await copyState(db, source, { tenant, source }, tally)
  return tally.copied
}

/** Copies a server's tenants, with their keys, sessions, grants and usage. It only reads the folder. */
export async function copyServer(db: Database, state: string): Promise<Copied> {
  const source = folderWith(state, ['tenants.json'], "server's tenants")
  const files = fileTenants(source)
  const [tenants, keys] = [await files.list(), await files.listKeys()]
  const tally = new Tally()
  const earlier = await tenantsFrom(db, source)
  // Those that have left come first, since another may have taken a root of theirs.
  const left = earlier.filter(name => !tenants.some(tenant => tenant.name === name))
  const ledger = new FileLedger(source, () => {})
  const copyDays = (tenant: string) =>
    tally.attempt('usage', `The usage of "${tenant}"`, async () => {
      const days = await ledger.days(tenant)
      return days.length > 0 ? db.once(tx => copyUsage(tx, { tenant, source }, days)) : 0
    })
  for (const name of [...left, ...tenants.map(tenant => tenant.name)]) {
    const origin = { tenant: name, source }
    const tenant = tenants.find(each => each.name === name)
    const isIn = await tally.attempt('tenants', `Tenant "${name}"`, () =>
      changeTenants(db, (tx, all) => copyTenant(tx, origin, tenant, all)),
    )
    if (!isIn || !(await postgresTenants(db).get(name))) continue
    await copyState(db, tenantHome(source, name), origin, tally)
    await copyDays(name)
    // Last, so that no client can open a session that is not there yet.
    const own = keys.filter(key => key.tenant === name)
    await tally.attempt('keys', `The keys of "${name}"`, () =>
      changeTenants(db, tx => copyKeys(tx, origin, own)),
    )
  }
  // What removed tenants have spent stays on the page Usage.
  for (const name of await ledger.tenants())
    if (!tenants.some(tenant => tenant.name === name)) await copyDays(name)
  return tally.copied
}

async function copyState(db: Database, home: string, origin: Origin, tally: Tally): Promise<void> {
  const files = fileStore(home)
  for (const summary of await files.list()) {
    await tally.attempt('sessions', `Session "${summary.id}" of "${origin.tenant}"`, async () => {
      // A log with no entry is no session yet.
      const entries = await files.read(summary.id).catch(error => {
        if (error.code !== 'unknown_session') throw error
      })
      if (!entries) return 0
      return Number(
        await db.once(tx =>
          copySession(tx, db.holder, origin, { ...summary, entries, blobs: files.blobs }),
        ),
      )
    })
  }
  await tally.attempt('grants', `The grants of "${origin.tenant}"`, async () => {
    const grants = await grantsIn(home)
    return db.once(tx => copyGrants(tx, origin, grants))
  })
  await tally.attempt('values', `The plugins' values of "${origin.tenant}"`, () =>
    db.once(tx => copyValues(tx, origin, home)),
  )
}

class Tally {
  readonly copied = {
    sessions: 0,
    grants: 0,
    values: 0,
    tenants: 0,
    keys: 0,
    usage: 0,
    problems: [] as string[],
  }

  /** Says whether it worked. One thing that cannot be copied must not hold the others back. */
  async attempt(count: Count, what: string, work: () => Promise<number>): Promise<boolean> {
    try {
      this.copied[count] += await work()
      return true
    } catch (error) {
      if (/^(unavailable|database_closed)$/.test((error as TaploopError).code)) throw error
      this.copied.problems.push(`${what}: ${messageOf(error)}`)
      return false
    }
  }
}

function folderWith(path: string, names: readonly string[], what: string): string {
  if (!isAbsolute(path))
    throw new TaploopError('invalid_options', `"${path}" is not an absolute path.`)
  if (names.some(name => existsSync(join(path, name)))) return realpathSync.native(path)
  throw new TaploopError('nothing_to_copy', `${path} holds no ${what}. Name another folder.`)
}
