import type { AsyncSeriesHook, SyncHook } from 'tapable'
import { kinds } from './kinds.ts'
import { rules } from './rules.ts'
import { type Fn, guarantees, invoke, type Owner, ownedInterceptor, type Tap } from './taps.ts'
import type { ActiveAgent, Agent } from './types/agent.ts'
import type { PluginInstance } from './types/engine.ts'
import type { AsyncHook, Hooks, TapInfo, WrapperHook } from './types/hooks.ts'
import { promised, runAll } from './waiting.ts'

type Name = keyof Hooks
type ArgsOf<N extends Name> = Hooks[N] extends AsyncHook<infer Args, infer _> ? Args : never
type ValueOf<N extends Name> = Hooks[N] extends AsyncHook<infer _, infer Value> ? Value : never
type HandlerOf<N extends Name> =
  Hooks[N] extends WrapperHook<infer Args, infer Value> ? (...args: Args) => Promise<Value> : never
type Hook = SyncHook<unknown[], unknown, { owner?: Owner }> & AsyncSeriesHook<unknown[]>

const names = Object.keys(rules) as Name[]
const interceptors = new Map(names.map(name => [name, guarantees(name)]))

/** A plugin's `hooks`. Each view is made when it is asked for, since a plugin uses only a few. */
const [views, source, viewer] = [{}, Symbol('hooks'), Symbol('owner')] as const
for (const name of names)
  Object.defineProperty(views, name, {
    get() {
      return ownedHook(this[source][name], this[viewer])
    },
  })

/** A session's tapable hooks. */
export class Bus {
  readonly hooks = Object.fromEntries(names.map(name => [name, create(name)])) as Record<Name, Hook>

  /** The hooks as one plugin sees them: whatever it adds to them is its own. */
  hooksFor(owner: Owner): Hooks {
    return Object.assign(Object.create(views), { [source]: this.hooks, [viewer]: owner })
  }

  /** Runs a series, bail or waterfall hook. Without taps it gives `undefined`. */
  run<N extends Name>(name: N, ...args: ArgsOf<N>): Promise<ValueOf<N> | undefined> {
    const hook = this.hooks[name]
    return (isUsed(hook) ? hook.promise(...args) : Promise.resolve()) as Promise<never>
  }

  /** Gives a handler that runs a wrapper hook's taps around `base`. It never throws, but rejects. */
  wrap<N extends Name>(name: N, base: HandlerOf<N>, agent: ActiveAgent): HandlerOf<N> {
    const handler = (value: unknown) =>
      promised(() => (this.hooks[name].call(base, agent) as Fn)(value))
    return handler as HandlerOf<N>
  }

  /** Every tap of an active plugin, or those of one hook, in firing order. */
  list(only?: Name): TapInfo[] {
    return (only ? [only] : names).flatMap(hook =>
      (this.hooks[hook].taps as Tap[])
        .filter(({ owner }) => owner.active && owner.rank >= 0)
        .map(({ owner, name, stage, data }) => ({ hook, plugin: owner.name, name, stage, data })),
    )
  }

  /** The taps of one owner, for a caller that runs them apart from the others. */
  tapsOf<N extends Name>(owner: Owner, name: N, ...args: ArgsOf<N>): (() => unknown)[] {
    const taps = (this.hooks[name].taps as Tap[]).filter(tap => tap.owner === owner)
    return taps.map(tap => () => invoke(tap, args))
  }

  /** Lets go of the taps of `open`, which never run again, and of the room that the lists grew. */
  opened(): void {
    this.hooks.open = create('open')
    for (const hook of Object.values(this.hooks)) hook.taps = hook.taps.slice()
  }

  /** Takes away all that an owner has added, and runs its `close` taps. */
  remove(owner: Owner, agent: Agent): Promise<void> {
    const closing = this.tapsOf(owner, 'close', agent)
    owner.active = false
    for (const hook of Object.values(this.hooks)) untap(hook, owner)
    return runAll(closing)
  }
}

function create(name: Name): Hook {
  const hook = new kinds[rules[name].kind](rules[name].args as never, name) as Hook
  return Object.assign(hook, { interceptors: [interceptors.get(name)] })
}

/** The kernel's own interceptor does not count. */
export function isUsed({ taps, interceptors }: Hook): boolean {
  return taps.length > 0 || interceptors.length > 1
}

/** Builds a tapable hook again, without the taps and interceptors of one plugin. */
export function untap(from: object, owner: PluginInstance): void {
  const hook = from as Hook
  const stays = (each: object): boolean => (each as Tap).owner !== owner
  const [taps, interceptors] = [hook.taps.filter(stays) as Tap[], hook.interceptors.filter(stays)]
  // A new version, which joined before the old one left, moves up to its place.
  if (!taps.some(tap => tap.before))
    taps.sort((a, b) => a.stage - b.stage || (a.owner?.rank ?? -1) - (b.owner?.rank ?? -1))
  // Adding an interceptor makes it forget its compiled code.
  hook.intercept({})
  Object.assign(hook, { taps, interceptors })
}

/** tapable's own view of a hook, through which every tap and interceptor belongs to one plugin. */
export function ownedHook(of: object, instance: PluginInstance, options: object = {}): unknown {
  const [hook, owner] = [of as Hook, instance as Owner]
  return Object.assign(hook.withOptions({ ...options, owner }), {
    taps: hook.taps,
    isUsed: () => isUsed(hook),
    withOptions: (more: object) => ownedHook(hook, owner, { ...options, ...more }),
    intercept: (given: object) => hook.intercept(ownedInterceptor(given, `${hook.name}`, owner)),
  })
}
