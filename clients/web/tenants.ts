import { TaploopError } from 'taploop'
import { hosting, issueKey, type StoredKey, type Tenant } from 'taploop/server'
import { gatewayLabel } from '../common/gateway-label.ts'
import { personOf, type Registers, removeTenant, revokeKey } from '../common/tenants.ts'
import { type Methods, type Note, takes, text } from './methods.ts'
import type { TenantDetails, TenantRow, WebOptions } from './types.ts'

interface Args {
  readonly tenant: string
  readonly root: string
  readonly options?: Tenant['options']
  readonly changes: hosting.Changes
  readonly label?: string
  readonly id: string
}

const changes = { type: 'object', additionalProperties: { type: ['string', 'null'] } }

/** What the operator's page asks about tenants and their keys. */
export function tenantMethods({ server, home, gateway }: WebOptions): Methods {
  const { tenants, sessions } = server
  const tryTenant = sessions.tryTenant?.bind(sessions)
  /** People from chat keep their tenants while the server runs without its gateway. */
  async function registers(): Promise<Registers> {
    const people = gateway ?? (await import('taploop/gateway')).fileAdmissions(home, tenants)
    return { tenants, people }
  }

  return {
    tenants: {
      schema: takes(),
      async run(): Promise<TenantRow[]> {
        const keys = standing(await tenants.listKeys())
        return (await tenants.list()).map(tenant => rowOf(tenant, keys))
      },
    },
    tenant: {
      schema: takes({ tenant: text }),
      async run({ tenant: name }: Args): Promise<TenantDetails> {
        const tenant = await hosting.tenantNamed(tenants, name)
        const person = await personOf(await registers(), name)
        const keys = standing(await tenants.listKeys())
        return {
          ...rowOf(tenant, person ? keys.filter(key => key.label !== gatewayLabel) : keys),
          person,
          settings: hosting.shownSettings(tenant),
          limits: hosting.limitTable,
          providers: hosting.builtInProviders(),
        }
      },
    },
    'tenant.try': {
      schema: takes({ tenant: text }),
      run: async ({ tenant }: Args) => tryTenant?.(await hosting.tenantNamed(tenants, tenant)),
    },
    'tenant.add': {
      schema: takes({ tenant: text, root: text }, { options: { type: 'object' }, changes }),
      async run({ tenant: name, root, options, changes = {} }: Args, _login, note: Note) {
        note({ tenant: name })
        const tenant = hosting.withChanges({ name, root, options }, changes)
        await hosting.checkEntry(tenant, tryTenant)
        await tenants.add(tenant)
      },
    },
    'tenant.set': {
      schema: takes({ tenant: text, changes }),
      async run({ tenant, changes }: Args, _login, note: Note) {
        note({ tenant })
        const edit = (before: Tenant): Tenant => hosting.withStoredChanges(before, changes)
        const states = await hosting.changeTenant(tenants, tenant, edit, tryTenant)
        const changed = hosting.differences(...states)
        note({ settings: changed.flatMap(({ old, now }) => (now ?? old)?.name ?? []) })
      },
    },
    'tenant.remove': {
      schema: takes({ tenant: text }),
      async run({ tenant }: Args, _login, note: Note) {
        note({ tenant })
        note({ user: (await removeTenant(await registers(), tenant))?.id })
      },
    },
    'key.issue': {
      schema: takes({ tenant: text }, { label: { type: 'string', maxLength: 200 } }),
      async run({ tenant, label }: Args, _login, note: Note) {
        note({ tenant })
        if (label === gatewayLabel && (await personOf(await registers(), tenant)))
          throw new TaploopError('invalid_request', "That label is the gateway's. Choose another.")
        const issued = await issueKey(tenants, tenant, label)
        note({ key: issued.id })
        return issued
      },
    },
    'key.revoke': {
      schema: takes({ id: text }),
      async run({ id }: Args, _login, note: Note) {
        const key = await tenants.findKey(id)
        note({ tenant: key?.tenant, key: key?.id })
        await revokeKey(await registers(), id)
      },
    },
    'user.revoke': {
      schema: takes({ id: text }),
      async run({ id }: Args, _login, note: Note) {
        note({ user: id })
        await (await registers()).people.revoke(id)
      },
    },
  }
}

function standing(all: readonly StoredKey[]): StoredKey[] {
  const ids = new Set(all.map(({ id }) => id))
  return all.filter(
    ({ expires, parent }) => !expires || (expires > Date.now() && (!parent || ids.has(parent))),
  )
}

function rowOf({ name, root, allow = {}, options }: Tenant, keys: readonly StoredKey[]): TenantRow {
  const main = options?.models ? options.models.main : undefined
  return {
    name,
    root,
    allow,
    model: main ? `${main.provider} ${main.model}` : '',
    cron: Boolean(options?.cron),
    keys: keys
      .filter(({ tenant }) => tenant === name)
      .map(({ id, label, created, expires }) => ({ id, label, created, expires })),
  }
}
