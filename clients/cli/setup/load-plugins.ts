import type { Plugin } from 'taploop'
import {
  adapterService,
  type DefaultOptions,
  enginePlugins,
  inheritedOptions,
  loadPlugins as load,
  type SessionStore,
} from 'taploop/plugins'
import { withStore } from '../../common/setup/engine.ts'
import { localOptions } from '../../common/setup/settings.ts'
import type { Flags } from './arguments.ts'
import { type Environment, embedded } from './models.ts'
import { settingsUnder } from './settings.ts'

/** The plugins that the `--plugin` flags name, in their order. */
export async function loadPlugins(
  sources: readonly string[],
  options: DefaultOptions,
): Promise<Plugin[]> {
  const plugins: Plugin[] = []
  const how = { from: process.cwd(), home: options.home, inherit: inheritedOptions(options) }
  for (const source of sources) plugins.push(...(await load(source, how)))
  return plugins
}

/** The engine's list, with the embedded model if it is named. Without `fetching`, that downloads nothing. */
export async function assemble(
  options: DefaultOptions,
  given: readonly Plugin[],
  fetching = true,
): Promise<Plugin[]> {
  const { name } = adapterService(embedded.provider)
  const isLacking =
    Object.values(options.models || {}).some(model => model?.provider === embedded.provider) &&
    !given.some(({ provides = [] }) => provides.some(service => service.name === name))
  if (!isLacking) return enginePlugins(options, given)
  const { localPlugins } = await import('./local.ts')
  return enginePlugins(options, [...given, ...(await localPlugins(options, process.env, fetching))])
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
