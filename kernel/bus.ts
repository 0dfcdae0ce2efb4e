import { promisify } from 'node:util'
import { blame, TaploopError } from './errors.ts'
import { rules } from './rules.ts'
import { chainOf, type Firing, type Fn, type Owner, run, type Tap } from './taps.ts'
import type { ActiveAgent } from './types/agent.ts'
import type { AsyncHook, Hooks, Stage, TapInfo, TapOptions, WrapperHook } from './types/hooks.ts'
import type { SessionEvent } from './types/records.ts'

/** The number behind each stage, for a tap that must lie between two. */
export const stages: Readonly<Record<Stage, number>> = Object.freeze({
  first: -300,
  observe: -200,
  recover: -100,
  default: 0,
  provide: 100,
  last: 200,
})

type Name = keyof Hooks
type ArgsOf<N extends Name> = Hooks[N] extends AsyncHook<infer Args, infer _> ? Args : never
type ValueOf<N extends Name> = Hooks[N] extends AsyncHook<infer _, infer Value> ? Value : never
type HandlerOf<N extends Name> =
  Hooks[N] extends WrapperHook<infer Args, infer Value> ? (...args: Args) => Promise<Value> : never

const names = Object.keys(rules) as Name[]

/** A session's taps. A list is replaced and never changed, so a firing keeps the one it began with. */
export class Bus {
  /** In firing order; for a wrapper, outermost first. */
  readonly #taps: Partial<Record<Name, readonly Tap[]>> = {}
  readonly #report: Firing['report']

  constructor(report: Firing['report']) {
    this.#report = report
  }

  /** The hooks as one plugin sees them: whatever it taps bears its name. */
  hooksFor(owner: Owner): Hooks {
    return new OwnHooks(this, owner) as never
  }

  tap(owner: Owner, hook: Name, options: TapOptions, fn: Fn): void {
    const stage = stageOf(options, fn)
    const { name, data } =
      typeof options === 'string' ? { name: options, data: undefined } : options
    const added = data === undefined ? { owner, name, stage, fn } : { owner, name, stage, fn, data }
    const taps = this.#taps[hook] ?? []
    const before = taps.findLastIndex(
      tap => (tap.stage - stage || tap.owner.rank - owner.rank) <= 0,
    )
    this.#taps[hook] = taps.toSpliced(before + 1, 0, added)
  }

  untap(owner: Owner): void {
    for (const name of names)
      this.#taps[name] = this.#taps[name]?.filter(tap => tap.owner !== owner)
  }

  list(): TapInfo[] {
    return names.flatMap(hook =>
      (this.#taps[hook] ?? [])
        .filter(({ owner }) => owner.active)
        .map(({ owner, fn: _fn, ...tap }) => ({ hook, plugin: owner.name, ...tap })),
    )
  }

  isUsed(name: Name): boolean {
    return Boolean(this.#taps[name]?.length)
  }

  /** Runs a series, bail or waterfall hook. Without taps it gives `undefined`. */
  run<N extends Name>(name: N, ...args: ArgsOf<N>): Promise<ValueOf<N> | undefined> {
    const taps = this.#taps[name]
    const ran = taps?.length ? chainOf(name, taps.length).promise(args[0], { taps, args }) : null
    return (ran ?? Promise.resolve()) as Promise<ValueOf<N> | undefined>
  }

  /** The taps of one owner, or of all who are active, for a caller that runs them itself. */
  calls<N extends Name>(name: N, only: Owner | undefined, ...args: ArgsOf<N>): (() => unknown)[] {
    const taps = this.#taps[name]?.filter(({ owner }) => (only ? owner === only : owner.active))
    return (taps ?? []).map(tap => async () => run(name, tap, args))
  }

  notify(name: 'idle' | 'event', ...args: unknown[]): void {
    const taps = this.#taps[name] ?? []
    chainOf(name, taps.length).call(undefined, { taps, args, report: this.#report })
  }

  /** Passes an event through the `emit` taps. One that fails is reported, and changes nothing. */
  rewrite(original: SessionEvent): SessionEvent {
    let event = original
    for (const { owner, fn } of this.#taps.emit ?? []) {
      try {
        const changed = (owner.active && (fn(event) as SessionEvent)) || event
        if (changed instanceof Promise) changed.catch(() => {})
        if (changed.type !== original.type)
          throw new Error('it must return an event of the same type at once, or nothing.')
        event = Object.freeze(changed)
      } catch (error) {
        this.#report?.(blame(error, owner.name, 'emit'), event)
      }
    }
    return event
  }

  /** Builds a wrapper's handler around `base`. Every layer is handed `fixed`, if it is given. */
  wrap<N extends Name>(name: N, base: HandlerOf<N>, agent: ActiveAgent, fixed?: unknown) {
    const taps = this.#taps[name] ?? []
    return chainOf(name, taps.length).call(base, { taps, args: [agent, fixed] }) as HandlerOf<N>
  }
}

/** Each hook is made when it is asked for, since a plugin taps only a few. */
class OwnHooks {
  readonly #bus: Bus
  readonly #owner: Owner

  constructor(bus: Bus, owner: Owner) {
    this.#bus = bus
    this.#owner = owner
  }

  static {
    for (const name of names)
      Object.defineProperty(OwnHooks.prototype, name, {
        get(this: OwnHooks) {
          const tap = (options: TapOptions, fn: Fn): void =>
            this.#bus.tap(this.#owner, name, options, fn)
          const tapAsync = (options: TapOptions, fn: Fn): void => tap(options, promisify(fn) as Fn)
          return { tap, tapPromise: tap, tapAsync }
        },
      })
  }
}

function stageOf(options: TapOptions, fn: unknown): number {
  const { stage = 'default', ...rest } = typeof options === 'object' ? options : {}
  const number = typeof stage === 'string' ? stages[stage as Stage] : stage
  if (typeof fn === 'function' && Number.isFinite(number) && !('before' in rest)) return number
  throw new TaploopError(
    'invalid_tap',
    'Tap with tap(name, fn) or tap({ name, stage }, fn). ' +
      `Order comes only from the stage: ${Object.keys(stages).join(', ')}.`,
  )
}
