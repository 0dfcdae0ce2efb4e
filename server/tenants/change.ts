import { isDeepStrictEqual } from 'node:util'
import { TaploopError } from 'taploop'
import { adapterService } from 'taploop/kit'
import { defaultPlugins } from 'taploop/plugins'
import type { StartReport, Tenant, TenantStore } from '../types.ts'
import { checkTenant } from './check.ts'
import { demand } from './rules.ts'

/** Tries a tenant's settings. */
export type StartCheck = (tenant: Tenant) => Promise<StartReport>

/** The providers that need no installed adapter. */
export function builtInProviders(): string[] {
  const prefix = adapterService('').name
  return defaultPlugins()
    .flatMap(({ provides = [] }) => provides.map(({ name }) => name))
    .flatMap(name => (name.startsWith(prefix) ? name.slice(prefix.length) : []))
}

/** Throws `unknown_tenant` unless there is one of this name. */
export async function tenantNamed(tenants: TenantStore, name: string): Promise<Tenant> {
  return demand(name, await tenants.list())
}

/** Stores what `edit` makes of a tenant, and gives the tenant before and after. */
export async function changeTenant(
  tenants: TenantStore,
  name: string,
  edit: (tenant: Tenant) => Tenant,
  tryTenant?: StartCheck,
): Promise<[before: Tenant, after: Tenant]> {
  let before = await tenantNamed(tenants, name)
  let after = edit(before)
  await checkEntry(after, tryTenant, before)
  // Again, or a change that was made during the check would be undone.
  const editLatest = (latest: Tenant): Tenant => {
    before = latest
    after = edit(latest)
    return after
  }
  if (tenants.update) await tenants.update(name, editLatest)
  else await tenants.set(editLatest(await tenantNamed(tenants, name)))
  return [before, after]
}

/**
 * Throws `invalid_tenant` for settings that would keep a tenant from starting. A fault that it had
 * before stands in the way of no other change.
 */
export async function checkEntry(
  tenant: Tenant,
  tryTenant: StartCheck | undefined,
  before?: Tenant,
): Promise<void> {
  checkTenant(tenant)
  if (!tryTenant || isDeepStrictEqual(needsOf(tenant), needsOf(before))) return
  const { problem } = await tryTenant(tenant)
  if (problem && problem !== (before && (await tryTenant(before)).problem))
    throw new TaploopError('invalid_tenant', `The tenant could not start with that. ${problem}`)
}

/** The part of the options that only a trial can judge, since it turns on installed code. */
function needsOf({ options = {} }: Partial<Tenant> = {}): unknown {
  const builtIn = builtInProviders()
  const off = Object.entries(options).flatMap(([name, own]) =>
    own === false && name !== 'cron' ? name : [],
  )
  const providers = Object.values(options.models || {}).flatMap(model =>
    model && (off.length > 0 || !builtIn.includes(model.provider)) ? model.provider : [],
  )
  return [providers, off, options.loader]
}
