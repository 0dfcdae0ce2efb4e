import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Json } from 'taploop'
import { secretsIn } from '../tenants/secrets.ts'
import type { StartReport, Tenant } from '../types.ts'
import { chooseSandbox } from './composition.ts'
import { type EngineSettings, TenantEngine } from './engines.ts'
import { FileLedger } from './usage.ts'

/** Without `confined`, the sandbox is used if it works here, since a plugin may need the shell. */
type Settings = Omit<EngineSettings, 'log' | 'ledger' | 'confined'> & {
  readonly confined?: boolean
}

/** A shorter one would be found in plain words. */
const minSecretChars = 6

/**
 * For the operator: what is wrong with a tenant that has these settings. One of the `running`
 * engines is asked if it has them, since a plugin may not bear being set up twice.
 */
export async function tryTenant(
  tenant: Tenant,
  settings: Settings,
  running: Iterable<TenantEngine> = [],
): Promise<StartReport> {
  const engine = [...running].find(each => each.fits(tenant))
  await engine?.checkPlugins()
  const { problem, warnings } = await (engine?.fits(tenant)
    ? engine.report()
    : tryEngine(tenant, settings))
  const secrets = secretsIn([], tenant.options as Json).filter(
    secret => secret.length >= minSecretChars,
  )
  const hide = (said: string): string =>
    secrets.reduce((text, secret) => text.replaceAll(secret, '[hidden]'), said)
  return { problem: problem && hide(problem), warnings: warnings.map(hide) }
}

async function tryEngine(tenant: Tenant, settings: Settings): Promise<StartReport> {
  const scratch = await mkdtemp(join(tmpdir(), 'taploop-trial-'))
  // A tenant that is yet to be added must leave no state. The store will judge its root.
  const alone = !(await settings.tenants.get(tenant.name)) && {
    home: scratch,
    tenants: { get: async () => tenant, list: async () => [] },
  }
  const log = (): void => {}
  // No turn runs, so nothing is spent.
  const ledger = new FileLedger(settings.home, log)
  const confined = settings.confined ?? (await chooseSandbox(undefined)).on
  const own = { ...alone, confined, log, ledger, storeHome: scratch }
  const engine = new TenantEngine(tenant, { ...settings, ...own })
  try {
    return await engine.report()
  } finally {
    await engine.close()
    await rm(scratch, { recursive: true, force: true })
  }
}
