import { createEngine, type Json, type JsonObject } from 'taploop'
import { isObject } from 'taploop/kit'
import { loadPlugins, pluginLabel, userPlugins } from 'taploop/plugins'
import { hosting, tenantHome } from 'taploop/server'
import { type Methods, type Note, takes, text } from './methods.ts'
import type { PluginOption, WebOptions } from './types.ts'

interface Args {
  readonly tenant: string
  readonly plugin: string
  readonly action: string
  readonly args?: JsonObject
}

/** What the operator's page asks about a tenant's packages. */
export function marketMethods(options: WebOptions): Methods {
  const { server, home, access, marketplaceHome = home } = options

  /** On an engine that has nothing else, so that no tenant's own sessions get these actions. */
  async function call({ tenant, action, args }: Args): Promise<Json> {
    const { name, options: settings } = await hosting.tenantNamed(server.tenants, tenant)
    const { marketplace } = await import('taploop/marketplace')
    const homes = { home: tenantHome(home, name), sharedHome: marketplaceHome }
    const engine = await createEngine({ plugins: [marketplace({ ...homes, settings, ...access })] })
    try {
      return await (await engine.openSession({ cwd: home })).call(action, args)
    } finally {
      await engine.close()
    }
  }

  return {
    market: {
      schema: takes({ tenant: text, action: text }, { args: { type: 'object' } }),
      async run(given: Args, _login, note: Note) {
        const { tenant, action, args } = given
        if (/\.(list|search|updates)$/.test(action)) return call(given)
        // An address may hold a password, so the log has the name that it turned out to have.
        note({ tenant, action, name: args?.name })
        const result = await call(given)
        const about = isObject(result) ? (result.plan ?? result) : undefined
        if (isObject(result) && isObject(about))
          note({ name: about.name, version: about.version, status: result.status })
        return result
      },
    },
    'plugin.options': {
      schema: takes({ tenant: text, plugin: text }),
      async run({ tenant, plugin }: Args): Promise<PluginOption[]> {
        const { name } = await hosting.tenantNamed(server.tenants, tenant)
        const paths = await userPlugins(tenantHome(home, name))
        const path = paths.find(each => pluginLabel(each) === plugin)
        let schema: JsonObject = {}
        const onSchema = (own: JsonObject): void => {
          schema = own
        }
        // The schema comes before any complaint about the options that are left out here.
        if (path) await loadPlugins(path, { onSchema }).catch(() => {})
        return Object.entries((schema.properties ?? {}) as Record<string, JsonObject>)
          .filter(([option]) => option !== 'home')
          .map(([option, { description, type, enum: choices }]) => ({
            name: option,
            about: String(description ?? choices ?? type ?? ''),
            isText: type === 'string',
            isSecret:
              type === 'string' && hosting.holdsSecret(['loader', 'options', plugin, option], ''),
          }))
      },
    },
  }
}
