import { composePlugins, createEngine, type Engine, type Plugin, type Service } from 'taploop'
import {
  adapterService,
  type DefaultOptions,
  enginePlugins,
  InstalledPlugins,
  type ModelOptions,
  memoryStore,
  type SessionStore,
  Store,
} from 'taploop/plugins'

/** An engine, with what a client asks of it outside a session. */
export interface ClientEngine extends Engine {
  /** An empty one, if the engine stores nothing. */
  readonly store: SessionStore
  /** Whether an engine that started now would have other installed replacements. */
  isOutdated(): Promise<boolean>
  /** Those whose adapters the user has installed. */
  readonly installedProviders: readonly string[]
}

const asked = [Store, InstalledPlugins]

/** `createEngine`, for a client. */
export async function startEngine(plugins: readonly Plugin[]): Promise<ClientEngine> {
  let store = memoryStore()
  let isOutdated = async (): Promise<boolean> => false
  let installedProviders: readonly string[] = []
  const client: Plugin = {
    name: 'client',
    uses: asked,
    setup({ optional }) {
      store = optional(Store) ?? store
      isOutdated = optional(InstalledPlugins)?.isOutdated ?? isOutdated
      installedProviders = optional(InstalledPlugins)?.providers ?? []
    },
  }
  const engine = await createEngine({ plugins: [...plugins, client] })
  return { ...engine, store, isOutdated, installedProviders }
}

/**
 * Runs `work` on the store that these options lead to. It needs no model. Beside the store,
 * only the `given` plugins are set up, since their files may have opened what only they close.
 */
export async function withStore<Value>(
  options: DefaultOptions,
  given: readonly Plugin[],
  work: (store: SessionStore, engine: ClientEngine) => Promise<Value>,
): Promise<Value> {
  const all = composePlugins(await enginePlugins({ ...options, models: undefined }, given, {}))
  const engine = await startEngine(providersOf(asked, all, given))
  return work(engine.store, engine).finally(() => engine.close())
}

/** What `tryModel` needs for this model: its adapter, which may be an installed one. */
export async function adaptersFor(options: DefaultOptions, main: ModelOptions): Promise<Plugin[]> {
  const all = composePlugins(await enginePlugins({ ...options, models: { main } }, [], {}))
  return providersOf([adapterService(main.provider), InstalledPlugins], all, [])
}

/** From a composed list: the providers of these services, the `given`, and what those depend on. */
function providersOf(
  services: readonly Service[],
  ordered: readonly Plugin[],
  given: readonly Plugin[],
): Plugin[] {
  const wanted = services.map(({ name }) => name)
  const providers: Plugin[] = []
  for (const plugin of ordered.toReversed()) {
    const { provides = [], needs = [], uses = [] } = plugin
    const isWanted = provides.some(({ name }) => wanted.includes(name))
    if (!isWanted && !(plugin.setup && given.includes(plugin))) continue
    wanted.push(...[...needs, ...uses].map(({ name }) => name))
    const setup = plugin.setup?.bind(plugin)
    // No session opens, so `apply` only has to say that the rest of its services come later.
    providers.unshift({ name: plugin.name, provides, needs, uses, setup, apply() {} })
  }
  return providers
}
