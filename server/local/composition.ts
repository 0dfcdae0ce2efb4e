import { createEngine, type Plugin, TaploopError } from 'taploop'
import { type DefaultOptions, defaultPlugins, sandbox } from 'taploop/plugins'
import { tenantHome } from '../paths.ts'
import { limitsOf } from '../tenants/limits.ts'
import type { Server, Tenant } from '../types.ts'
import { fence } from './folders.ts'

/** Whether the sandbox is to be used: `wanted`, or else whether a trial of it works. */
export async function chooseSandbox(wanted: boolean | undefined): Promise<Server['sandbox']> {
  if (wanted === false) return { on: false, reason: 'It is turned off.' }
  try {
    await (await createEngine({ plugins: [sandbox()] })).close()
    return { on: true }
  } catch (error) {
    if (wanted || !(error instanceof TaploopError)) throw error
    return { on: false, reason: error.message }
  }
}

/** A tenant's own options, under those that keep it from the others. */
export function optionsFor(tenant: Tenant, home: string, confined: boolean): DefaultOptions {
  const { name, allow = {}, options: own = {} } = tenant
  return {
    ...own,
    home: tenantHome(home, name),
    tenancy: { tenant: name, maxConcurrentTurns: limitsOf(tenant).concurrentTurns },
    access: { max: allow.admin ? 'admin' : 'use' },
    sandbox: confined && { ...own.sandbox, home },
  }
}

/** A tenant's default plugins. */
export function pluginsFor(tenant: Tenant, root: string, options: DefaultOptions): Plugin[] {
  // A repository around the tenant's root is the operator's.
  if (options.sandbox)
    return defaultPlugins({ ...options, sandbox: { ...options.sandbox, ceiling: root } })
  if (tenant.allow?.unconfinedShell) return defaultPlugins(options)
  return [
    fence(root, options.workspace || undefined),
    ...defaultPlugins({ ...options, workspace: false, shell: false }),
  ]
}
