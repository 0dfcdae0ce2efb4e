import { definePlugin, errorInfo, type Plugin, TaploopError } from 'taploop'
import { hostProxy } from 'taploop/kit'
import {
  adapterService,
  type DefaultOptions,
  enginePlugins,
  inheritedOptions,
  loadPlugins as load,
  type SessionStore,
} from 'taploop/plugins'
import { withStore } from '../../common/setup/engine.ts'
import { localOptions, readSettings } from '../../common/setup/settings.ts'
import { withAnnouncements } from '../io/progress.ts'
import type { Flags } from './arguments.ts'
import { cloudProviders } from './clouds.ts'
import { type Environment, embedded, noModelAdvice } from './models.ts'
import { settingsUnder } from './settings.ts'

/** The plugins that the `--plugin` flags name, in their order. */
export async function loadPlugins(
  sources: readonly string[],
  options: DefaultOptions,
): Promise<Plugin[]> {
  const plugins: Plugin[] = []
  if (sources.length === 0) return plugins
  const inherit = inheritedOptions(options, await writtenIn(options))
  const how = { from: process.cwd(), home: options.home, inherit }
  for (const source of sources) plugins.push(...(await load(source, how)))
  return plugins
}

/** The engine's list, with the add-ons that its models need. Without `fetching`, that downloads nothing. */
export async function assemble(
  options: DefaultOptions,
  given: readonly Plugin[],
  fetching = true,
): Promise<Plugin[]> {
  const addOns = await addOnsFor(options, given, process.env, fetching)
  const advice = options.models && !options.models.main ? [modelAdvice] : []
  return enginePlugins(options, [...given, ...addOns, ...advice], await writtenIn(options))
}

/** The adapters of the embedded model and of clouds, for the models that no `given` plugin serves. */
export async function addOnsFor(
  options: DefaultOptions,
  given: readonly Plugin[],
  env: Environment,
  fetching = true,
): Promise<Plugin[]> {
  const provided = given.flatMap(({ provides = [] }) => provides.map(({ name }) => name))
  const lacking = Object.values(options.models || {})
    .flatMap(model => model?.provider ?? [])
    .filter(provider => !provided.includes(adapterService(provider).name))
  const plugins = lacking.includes(embedded.provider)
    ? await (await import('../../common/setup/local.ts')).localPlugins(
        options,
        env,
        fetching ? withAnnouncements : undefined,
      )
    : []
  const clouds = new Set(lacking.flatMap(name => cloudProviders.get(name)?.addOn ?? []))
  // A sign-in may need the proxy, although the model's own address does not.
  if (clouds.size > 0) plugins.push(hostProxy(env))
  for (const addOn of clouds)
    plugins.push(
      ...(await (await import('./cloud-install.ts')).cloudPlugins(addOn, options, fetching)),
    )
  return plugins
}

/** A `--plugin` may be the model, so only the first request shows that there is none. */
const modelAdvice = definePlugin({
  name: 'model-advice',
  apply({ hooks }) {
    hooks.model.tap({ name: 'explain', stage: 'first' }, next => async request => {
      try {
        return await next(request)
      } catch (error) {
        if (errorInfo(error).code !== 'no_model') throw error
        throw new TaploopError('no_model', noModelAdvice)
      }
    })
  },
})

/** The settings and flags, without what `localOptions` has added. */
async function writtenIn(options: DefaultOptions): Promise<DefaultOptions> {
  const { workspace, loader, sandbox } = options.home ? await readSettings(options.home) : options
  return { ...options, workspace, loader, sandbox }
}

/** Runs `work` on the store that a session with these flags would be kept in. */
export async function askStore<Value>(
  flags: Flags,
  env: Environment,
  work: (store: SessionStore) => Promise<Value>,
): Promise<Value> {
  const options = localOptions(await settingsUnder(flags, env), env)
  return withStore(options, await loadPlugins(flags.plugin ?? [], options), work)
}
