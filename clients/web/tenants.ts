import { createEngine, type Json, TaploopError } from 'taploop'
import { type Allowances, issueKey, type Tenant, tenantHome } from 'taploop/server'
import { type Methods, takes, text } from './methods.ts'
import type { TenantRow, WebOptions } from './types.ts'

interface Args {
  readonly tenant: string
  readonly root: string
  readonly options?: Tenant['options']
  readonly allow?: Allowances
  readonly cron?: boolean
  readonly label?: string
  readonly id: string
  readonly action: string
  readonly args?: Json
}

const object = { type: 'object' }

/** What the operator's page asks about tenants, their keys and their packages. */
export function tenantMethods({ server: { tenants }, home, access }: WebOptions): Methods {
  async function known(name: string): Promise<Tenant> {
    const tenant = await tenants.get(name)
    if (tenant) return tenant
    throw new TaploopError('unknown_tenant', `There is no tenant "${name}".`)
  }

  return {
    tenants: {
      schema: takes(),
      async run(): Promise<TenantRow[]> {
        const all = await tenants.listKeys()
        const ids = new Set(all.map(({ id }) => id))
        const keys = all.filter(
          ({ expires, parent }) =>
            !expires || (expires > Date.now() && (!parent || ids.has(parent))),
        )
        return (await tenants.list()).map(({ name, root, allow = {}, options }) => ({
          name,
          root,
          allow,
          model: modelOf(options),
          cron: Boolean(options?.cron),
          keys: keys
            .filter(({ tenant }) => tenant === name)
            .map(({ id, label, created, expires }) => ({ id, label, created, expires })),
        }))
      },
    },
    'tenant.add': {
      schema: takes({ tenant: text, root: text }, { options: object }),
      run: ({ tenant, root, options }: Args) => tenants.add({ name: tenant, root, options }),
    },
    'tenant.set': {
      schema: takes({ tenant: text }, { allow: object, cron: { type: 'boolean' } }),
      async run({ tenant: name, allow, cron }: Args) {
        const tenant = await known(name)
        const { options } = tenant
        await tenants.set({
          ...tenant,
          ...(allow && { allow: { ...tenant.allow, ...allow } }),
          ...(cron !== undefined && {
            options: { ...options, cron: cron && (options?.cron || {}) },
          }),
        })
      },
    },
    'tenant.remove': {
      schema: takes({ tenant: text }),
      run: ({ tenant }: Args) => tenants.remove(tenant),
    },
    'key.issue': {
      schema: takes({ tenant: text }, { label: { type: 'string', maxLength: 200 } }),
      run: ({ tenant, label }: Args) => issueKey(tenants, tenant, label),
    },
    'key.revoke': { schema: takes({ id: text }), run: ({ id }: Args) => tenants.removeKey(id) },
    market: {
      schema: takes({ tenant: text, action: text }, { args: object }),
      /** On an engine that has nothing else, so that no tenant's own sessions get these actions. */
      async run({ tenant, action, args }: Args) {
        const { name, options: settings } = await known(tenant)
        const { marketplace } = await import('taploop/marketplace')
        const plugin = marketplace({
          home: tenantHome(home, name),
          settings,
          ...access,
        })
        const engine = await createEngine({ plugins: [plugin] })
        try {
          return await (await engine.openSession()).call(action, args)
        } finally {
          await engine.close()
        }
      },
    },
  }
}

function modelOf(options: Tenant['options']): string {
  const main = options?.models ? options.models.main : undefined
  return main ? `${main.provider} ${main.model}` : ''
}
