import { composePlugins, defineService, type Plugin, type Service, TaploopError } from 'taploop'
import { adapterService, WorkspaceSchemes } from 'taploop/kit'
import { PluginCache } from './ecosystem/loader/cache.ts'
import type { LoaderOptions } from './ecosystem/loader/index.ts'
import { checkChains, checkGiven, type Inherit, warnOfDropped } from './ecosystem/loader/inherit.ts'
import { Preloaded } from './ecosystem/loader/preload.ts'
import {
  type DefaultOptions,
  defaultPlugins,
  inheritedOptions,
  namesSet,
  presetOptions,
} from './preset.ts'
import { fence } from './workspace/fence/index.ts'

/** The engine service by which a host learns that it should make a new engine. */
export const InstalledPlugins = defineService<{
  /** Whether `enginePlugins` would now give other installed plugins than this engine has. */
  isOutdated(): Promise<boolean>
  /** The providers of the installed adapters, also of those that no configured model uses. */
  readonly providers: readonly string[]
}>('installed-plugins', 'Make the list with enginePlugins().')

/** The plugins of one file or package, which join and leave together. */
type Package = readonly Plugin[]

/**
 * The list for one engine: the default plugins, the `given` ones, and those of the user's installed
 * plugins that replace one of these or that they depend on. The loader adds the rest to each session.
 * `written` is the part of `options` that the user wrote, if the host has added its own.
 */
export async function enginePlugins(
  options: DefaultOptions = {},
  given: readonly Plugin[] = [],
  written = options,
): Promise<Plugin[]> {
  const defaults = defaultPlugins(options)
  // Wrong options are reported before any of the user's code is run.
  for (const plugin of defaults) plugin.check?.()
  const inherit = inheritedOptions(options, written)
  const cache = await preload(options, inherit)
  const sources = cache?.sources ?? []
  const installed = packagesIn(cache)

  const own = [
    ...placeWorkspace(defaults, options, written, [...given, ...installed.flat()]),
    ...given,
    ...given.flatMap(plugin => checkGiven(plugin, inherit)),
  ]
  const whyLeftOut = (plugin: Plugin): string | undefined => lacksPlace(plugin, own, options)
  const usable = installed.filter(plugins => !plugins.some(whyLeftOut))
  const chosen = choose(own, usable)
  const plugins = [...own, ...chosen.flat()]
  plugins.push(...checkChains(plugins, inherit))
  const problems = sources.flatMap(({ problem, skipped }) => (skipped ? [] : (problem ?? [])))
  checkProviders(plugins, options, problems)
  if (!cache) return plugins

  const inEngine = new Map<string, Package>()
  for (const { found, plugins } of sources)
    if (plugins && chosen.includes(plugins)) inEngine.set(found.path, plugins)
  const isOutdated = async (): Promise<boolean> => {
    await cache.refresh()
    const now = packagesIn(cache)
    const added = now.filter(each => !installed.includes(each))
    return chosen.some(each => !now.includes(each)) || added.some(belongsInEngine)
  }
  const handOver: Plugin = {
    name: 'installed-plugins',
    provides: [Preloaded, InstalledPlugins],
    setup({ provide, onClose }) {
      onClose(() => cache.close())
      provide(Preloaded, { cache, inEngine, whyLeftOut })
      provide(InstalledPlugins, { isOutdated, providers: adaptersIn(installed.flat()) })
    },
  }
  return [...plugins, handOver]
}

function packagesIn(cache: PluginCache | undefined): Package[] {
  return (cache?.sources ?? []).flatMap(({ plugins }) => (plugins ? [plugins] : []))
}

function belongsInEngine(plugins: Package): boolean {
  return plugins.some(
    ({ replaces, wrap, needs, uses }) =>
      replaces !== undefined || wrap || namesOf(needs, uses).includes(WorkspaceSchemes.name),
  )
}

async function preload(
  options: DefaultOptions,
  inherit: Inherit,
): Promise<PluginCache | undefined> {
  const loader = presetOptions(options).get('loader') as LoaderOptions | false | undefined
  if (loader === false) return undefined
  const cache = new PluginCache(loader ?? {}, inherit)
  await cache.configure()
  await cache.refresh()
  return cache
}

/**
 * A replacement for `workspace` also takes the place of the sandbox. It is then fenced in, so that
 * a confinement which the options ask for is never simply gone.
 */
function placeWorkspace(
  defaults: readonly Plugin[],
  { sandbox }: DefaultOptions,
  written: DefaultOptions,
  others: readonly Plugin[],
): Plugin[] {
  const isReplaced = (name: string): boolean => others.some(({ replaces }) => replaces === name)
  if (!sandbox || !isReplaced('workspace') || isReplaced('sandbox')) return [...defaults]
  const renamed = defaults.map(each =>
    each.name === 'sandbox' ? { ...each, name: 'workspace' } : each,
  )
  const dropped = namesSet(written.sandbox).filter(name => !['ceiling', 'readable'].includes(name))
  return [
    ...renamed,
    fence({ root: sandbox.ceiling, readable: sandbox.readable }),
    ...warnOfDropped('fence', 'sandbox', dropped),
  ]
}

/** An installed replacement follows the plugin that it replaces, and yields to a given one. */
function lacksPlace(
  { replaces }: Plugin,
  own: readonly Plugin[],
  options: DefaultOptions,
): string | undefined {
  if (replaces === undefined) return undefined
  const rival = own.find(other => other.replaces === replaces)
  if (rival) return `"${rival.name}" replaces "${replaces}" here`
  const isOff = presetOptions(options).has(replaces) && !own.some(({ name }) => name === replaces)
  return isOff ? `it replaces "${replaces}", which is turned off` : undefined
}

/** One that does not fit stays with the loader, which names its file and the repair. */
function choose(own: readonly Plugin[], installed: readonly Package[]): Package[] {
  const offered = new Set(own.flatMap(providedBy))
  const wanted = (plugin: Plugin): string[] =>
    namesOf(plugin.needs, plugin.uses).filter(name => !offered.has(name))
  const serves = (plugins: Package, users: readonly Plugin[]): boolean =>
    plugins.some(plugin =>
      users.some(
        user =>
          user.replaces === plugin.name || providedBy(plugin).some(n => wanted(user).includes(n)),
      ),
    )
  const withDependencies = (packages: readonly Package[]): Package[] => {
    const users = [...own, ...packages.flat()]
    const all = installed.filter(each => packages.includes(each) || serves(each, users))
    return all.length === packages.length ? all : withDependencies(all)
  }

  let chosen = withDependencies([])
  for (const plugins of installed.filter(belongsInEngine)) {
    const more = withDependencies([...new Set([...chosen, plugins])])
    if (fits([...own, ...more.flat()]) || !fits([...own, ...chosen.flat()])) chosen = more
  }
  return chosen
}

function fits(plugins: readonly Plugin[]): boolean {
  try {
    composePlugins(plugins)
    return true
  } catch {
    return false
  }
}

/** A package that failed to load may be the adapter, so its problem is told too. */
function checkProviders(
  plugins: readonly Plugin[],
  { models }: DefaultOptions,
  problems: readonly Error[],
): void {
  const known = adaptersIn(plugins)
  const unknown = Object.values(models || {}).find(
    model => model && !known.includes(model.provider),
  )
  if (!unknown) return
  const advice = `Use one of: ${known.join(', ')}. Or install its adapter.`
  const lines = [`There is no provider "${unknown.provider}".`, advice]
  throw new TaploopError('missing_service', [...lines, ...problems.map(p => p.message)].join(' '))
}

/** The providers that these plugins serve, sorted. */
function adaptersIn(plugins: readonly Plugin[]): string[] {
  const prefix = adapterService('').name
  const services = plugins.flatMap(providedBy).filter(name => name.startsWith(prefix))
  return [...new Set(services.map(name => name.slice(prefix.length)))].sort()
}

const providedBy = ({ provides }: Plugin): string[] => namesOf(provides)

const namesOf = (...lists: (readonly Service[] | undefined)[]): string[] =>
  lists.flatMap(services => services ?? []).map(({ name }) => name)
