import { blame, fail } from './errors.ts'
import type { Runtime } from './runtime.ts'
import { checkProvided, declareServices, type ServiceValues, servicesFor } from './services.ts'
import type { Owner } from './taps.ts'
import type { Plugin, PluginSet, SessionContext } from './types/engine.ts'

/** An engine's plugins in order, each with what its `setup` returned, and the engine's services. */
export interface Composition {
  readonly states: ReadonlyMap<Plugin, unknown>
  readonly services: ServiceValues
  readonly graceMs: number
  readonly timeoutMs: number
}

/** Applies an engine's plugins to one session, and gives them the means to add and remove more. */
export async function applyPlugins(
  { states, services, timeoutMs }: Composition,
  { bus, events, stepLock }: Runtime,
  { session, agent, signal }: Pick<SessionContext, 'session' | 'agent' | 'signal'>,
): Promise<void> {
  const values = new Map(services)
  const { report } = events
  let owners = [...states.keys()].map(
    ({ name }, rank): Owner => ({ name, rank, active: true, report }),
  )
  let ranks = owners.length
  const plugins: PluginSet = {
    timeoutMs,
    services: values,
    names: () => owners.filter(({ active }) => active).map(({ name }) => name),
    taps: hook => bus.list(hook),
    change: async () =>
      fail(
        'missing_service',
        'This engine cannot change plugins in an open session. Add the plugin liveChange().',
      ),
    betweenSteps: work => stepLock.between(work),
    async mount(plugin, entries) {
      // A new version runs where the old one did.
      const rank = owners.find(({ name }) => name === plugin.name)?.rank ?? ranks++
      const owner: Owner = { name: plugin.name, rank, active: false, report }
      owners = owners.concat(owner)
      declareServices(plugin, values)
      await apply(plugin, owner)
      owner.opening = true
      for (const open of bus.tapsOf(owner, 'open', { entries, load() {} }, agent)) await open()
    },
    unmount(owner: Owner) {
      owners = owners.filter(each => each !== owner)
      return bus.remove(owner, agent)
    },
  }

  async function apply(plugin: Plugin, instance: Owner): Promise<void> {
    const { provide, use, optional, has } = servicesFor(plugin, values, instance)
    const hooks = bus.hooksFor(instance)
    const context = {
      session,
      agent,
      signal,
      plugins,
      instance,
      hooks,
      provide,
      use,
      optional,
      has,
    }
    try {
      await plugin.apply?.(context, states.get(plugin))
      checkProvided(plugin, values)
    } catch (error) {
      throw blame(error, plugin.name, 'apply')
    }
  }

  const first = owners.values()
  for (const plugin of states.keys()) await apply(plugin, first.next().value as Owner)
}
