import { messageOf, type Plugin } from 'taploop'
import {
  adapterService,
  type DefaultOptions,
  defaultPlugins,
  loadPlugins as load,
  type ModelSettings,
  pluginLabel,
  surveyBundle,
  userPlugins,
} from 'taploop/plugins'
import { homeFolder } from './home.ts'
import { builtInProviders, embedded } from './models.ts'

/** The plugins that the `--plugin` flags name, in their order. */
export async function loadPlugins(sources: readonly string[]): Promise<Plugin[]> {
  const plugins: Plugin[] = []
  const home = homeFolder(process.env)
  for (const source of sources) plugins.push(...(await load(source, { from: process.cwd(), home })))
  return plugins
}

/**
 * The engine's own list. An adapter has to be in it, so one that the user has installed is taken
 * out of the loader's hands when a model names its provider. Without `fetching`, the embedded model
 * downloads nothing.
 */
export async function assemble(
  options: DefaultOptions,
  given: readonly Plugin[],
  fetching = true,
): Promise<Plugin[]> {
  const { home, loader, models } = options
  const own = [...given]
  const named = Object.values((models || {}) as Record<string, ModelSettings>).map(
    ({ provider }) => provider,
  )
  if (named.includes(embedded.provider) && !adapts(own, embedded.provider))
    own.push(...(await (await import('./local.ts')).localPlugins(options, process.env, fetching)))
  const lacking = (): string[] =>
    named.filter(provider => !builtInProviders.includes(provider) && !adapts(own, provider))
  if (lacking().length === 0) return [...defaultPlugins(options), ...own]

  const { except = [], options: byName = {} } = loader || {}
  const [taken, problems] = [[...except], ['']]
  for (const path of loader === false ? [] : await userPlugins(home)) {
    const label = pluginLabel(path)
    try {
      if (lacking().length === 0 || except.includes(label) || (await surveyBundle(path))) continue
      const plugins = await load(path, {
        home,
        options: new Map(Object.entries(byName)).get(label),
      })
      if (!lacking().some(provider => adapts(plugins, provider))) continue
      own.push(...plugins)
      taken.push(label)
    } catch (error) {
      problems.push(messageOf(error))
    }
  }
  const [unknown] = lacking()
  if (unknown !== undefined)
    throw new Error(
      `There is no provider "${unknown}". Use one of: ${builtInProviders.join(', ')}. Or install its adapter.${problems.join(' ')}`,
    )
  return [...defaultPlugins({ ...options, loader: { ...loader, except: taken } }), ...own]
}

function adapts(plugins: readonly Plugin[], provider: string): boolean {
  const { name } = adapterService(provider)
  return plugins.some(({ provides = [] }) => provides.some(service => service.name === name))
}
