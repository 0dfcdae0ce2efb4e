import { setMaxListeners } from 'node:events'
import {
  type Plugin,
  type PluginInstance,
  type Service,
  type Services,
  type SessionContext,
  TaploopError,
  untap,
} from 'taploop'
import { type Consumer, scopedService } from './scope.ts'
import type { Setup } from './setups.ts'

/** Something that a plugin has added to a service, which can be undone and made again. */
interface Registration {
  readonly service: object
  readonly method: string
  readonly args: readonly unknown[]
  undo: unknown
}

const none: readonly never[] = []

const tracker = Symbol('tracker')
/** One getter for all contexts, since V8 gives each object with a getter of its own a new shape. */
const lazySignal = {
  enumerable: true,
  get(this: { readonly [tracker]: TrackedPlugin }): AbortSignal {
    return this[tracker].signal
  },
}

/** One plugin in one session, with all that must be undone when it goes. */
export class TrackedPlugin implements Consumer {
  readonly plugin: Plugin
  readonly instance: PluginInstance
  /** The names of the services that it read in `setup` or `apply`, and may have kept. */
  holds: readonly string[] = none
  readonly #session: Pick<SessionContext, 'signal' | 'plugins'>
  #state: 'applying' | 'applied' | 'suspended' | 'removed' = 'applying'
  #registrations: readonly Registration[] = none
  /** The hooks of services that it may have tapped. */
  #hooks: readonly never[] = none
  /** The kernel's `provide`, and what it gave for each key in `provides`, if it has any. */
  readonly #provide: Services['provide'] | undefined
  #provided: readonly unknown[] = none
  /** Made on first use, since it is large and few plugins want one. */
  #lifetime: AbortController | undefined

  constructor(
    plugin: Plugin,
    given: SessionContext,
    session: Pick<SessionContext, 'signal' | 'plugins'>,
  ) {
    this.plugin = plugin
    this.instance = given.instance
    this.#session = session
    this.#provide = plugin.provides && given.provide
  }

  get name(): string {
    return this.plugin.name
  }

  /** It joined a session that was already there. */
  get live(): boolean {
    return this.instance.removal !== undefined
  }

  get removed(): boolean {
    return this.#state === 'removed'
  }

  /** Aborted when the session starts to close, or the plugin is removed. */
  get signal(): AbortSignal {
    if (!this.#lifetime) {
      const [lifetime, { signal }] = [new AbortController(), this.#session]
      this.#lifetime = lifetime
      setMaxListeners(0, lifetime.signal)
      if (this.removed) this.#abort()
      else if (signal.aborted) this.handleEvent()
      else signal.addEventListener('abort', this)
    }
    return this.#lifetime.signal
  }

  /** The session starts to close. */
  handleEvent(): void {
    this.#lifetime?.abort(this.#session.signal.reason)
  }

  /** Applies the plugin on a context through which all that it does is noted. */
  async apply(given: SessionContext, setup: Setup): Promise<void> {
    const { session, agent, instance, hooks } = given
    const { provide, use, optional, has } = this.#services(given)
    const { plugins } = this.#session
    const context = {
      session,
      agent,
      plugins,
      instance,
      hooks,
      provide,
      use,
      optional,
      has,
      [tracker]: this,
    }
    this.holds = setup.reads
    for (const [key, value] of setup.provided) provide(key, value)
    await this.plugin.apply?.(
      Object.defineProperty(context, 'signal', lazySignal) as never,
      setup.state,
    )
    if (this.#state === 'applying') this.#state = 'applied'
  }

  register(service: object, method: string, args: readonly unknown[]): () => void {
    if (this.removed) return () => {}
    const registration: Registration = { service, method, args, undo: undefined }
    make(registration)
    this.#registrations = this.#registrations.concat(registration)
    return () => {
      this.#registrations = this.#registrations.filter(each => each !== registration)
      undo(registration)
    }
  }

  taps(hook: never): void {
    if (!this.#hooks.includes(hook)) this.#hooks = this.#hooks.concat([hook])
  }

  /** Withdraws its services and registrations, so that a new version can make the same ones. */
  suspend(): void {
    // By now a new version may provide the same services.
    if (this.#state !== 'suspended')
      for (const key of this.plugin.provides ?? none) this.#provide?.(key, undefined)
    this.#state = 'suspended'
    this.#registrations.forEach(undo)
  }

  resume(): void {
    this.#state = 'applied'
    for (const [at, key] of (this.plugin.provides ?? none).entries())
      this.#provide?.(key, this.#provided[at])
    this.#registrations.forEach(make)
  }

  /** Removes it with all that it added, and runs its `close` taps. */
  remove(): Promise<void> {
    this.suspend()
    this.#state = 'removed'
    this.#session.signal.removeEventListener('abort', this)
    this.#abort()
    for (const hook of this.#hooks) untap(hook, this.instance)
    return this.#session.plugins.unmount(this.instance)
  }

  #abort(): void {
    const message = `The plugin "${this.name}" was removed.`
    this.#lifetime?.abort(new TaploopError('plugin_removed', message))
  }

  #services({ provide, use, optional, has }: Services): Services {
    return {
      provide: (key, value) => {
        if (!this.removed) provide(key, value)
        const keys = this.plugin.provides ?? none
        this.#provided = keys.map(({ name }, at) =>
          name === key.name ? value : this.#provided[at],
        )
      },
      use: key => scopedService(key, use(this.#hold(key)), this),
      optional: key => scopedService(key, optional(this.#hold(key)) as never, this),
      has: key => has(this.#hold(key)),
    }
  }

  #hold<Key extends Service>(key: Key): Key {
    if (this.#state === 'applying') this.holds = this.holds.concat(key.name)
    return key
  }
}

function make(registration: Registration): void {
  const { service, method, args } = registration
  registration.undo ??= Reflect.apply(Reflect.get(service, method), service, args)
}

function undo(registration: Registration): void {
  if (typeof registration.undo === 'function') registration.undo()
  registration.undo = undefined
}
