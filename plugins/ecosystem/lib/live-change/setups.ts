import {
  blame,
  type EngineContext,
  type Plugin,
  runAll,
  type Service,
  type Services,
} from 'taploop'

/** What a plugin's `setup` has made for its engine. */
export interface Setup {
  readonly state: unknown
  readonly provided: ReadonlyMap<Service, unknown>
  /** The names of the services that it read, and may have kept. */
  readonly reads: readonly string[]
}

/** Runs a plugin's `setup`, and notes what it does with services. */
export async function setUp(plugin: Plugin, context: EngineContext): Promise<Setup> {
  const provided = new Map<Service, unknown>()
  const reads: string[] = []
  const noting =
    <Answer>(read: (key: Service<never>) => Answer) =>
    (key: Service): Answer => {
      reads.push(key.name)
      return read(key as Service<never>)
    }
  const state = await plugin.setup?.({
    ...context,
    use: noting(context.use),
    optional: noting(context.optional),
    has: noting(context.has),
    provide(key, value) {
      context.provide(key, value)
      provided.set(key, value)
    },
  })
  return { state, provided, reads }
}

interface Shared {
  readonly setup: Promise<Setup>
  readonly cleanUps: (() => unknown)[]
  users: number
}

/** Sets a live plugin up once for all sessions, and cleans it up when the last lets go. */
export class SharedSetups {
  readonly #shared = new Map<Plugin, Shared>()

  /** Each call needs a `release`, also if it fails. */
  acquire(plugin: Plugin, services: Services): Promise<Setup> {
    const cleanUps: Shared['cleanUps'] = []
    const onClose = (cleanUp: () => unknown): void => void cleanUps.unshift(cleanUp)
    const shared = this.#shared.get(plugin) ?? {
      setup: setUp(plugin, { ...services, onClose }).catch(error => {
        throw blame(error, plugin.name, 'setup')
      }),
      cleanUps,
      users: 0,
    }
    this.#shared.set(plugin, shared)
    shared.users++
    return shared.setup
  }

  async release(plugin: Plugin): Promise<void> {
    const shared = this.#shared.get(plugin)
    if (!shared || --shared.users > 0) return
    this.#shared.delete(plugin)
    await runAll(shared.cleanUps)
  }
}
