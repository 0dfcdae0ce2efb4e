import { type AsyncSeriesHook, SyncHook, SyncWaterfallHook } from 'tapable'
import { blame } from './errors.ts'
import { changedCall, isChanged, rules } from './rules.ts'
import type { ActiveAgent } from './types/agent.ts'
import type { Hooks } from './types/hooks.ts'
import type { Call } from './types/messages.ts'
import { abortable } from './waiting.ts'

type Name = keyof Hooks
export type Fn = (...args: unknown[]) => unknown

/** Whom a tap belongs to. While it is not active, its taps are passed over. */
export interface Owner {
  readonly name: string
  readonly active: boolean
  /** Its place among the taps of one stage. */
  readonly rank: number
  /** For one that may be removed while it is waited for: aborted then. */
  readonly late?: boolean
  readonly signal?: AbortSignal
}

/** All that a session keeps of a tap. */
export interface Tap {
  readonly owner: Owner
  readonly name: string
  readonly stage: number
  readonly fn: Fn
  readonly data?: unknown
}

/** One firing of a hook. */
export interface Firing {
  readonly taps: readonly Tap[]
  /** The hook's arguments. In a waterfall, the first has moved on. */
  readonly args: readonly unknown[]
  /** Told of each observer that fails, and what it was called with. */
  readonly report?: (error: unknown, observed: unknown) => void
}

type Chain = AsyncSeriesHook<[unknown, Firing]> & SyncHook<[unknown, Firing], unknown>

/** They hold nothing of a session's, so all share them, and tapable compiles each only once. */
const chains: Partial<Record<Name, Chain[]>> = {}

/** The tapable hook that runs this many taps, each under the kernel's guarantees. */
export function chainOf(name: Name, length: number): Chain {
  const known = chains[name] ?? []
  chains[name] = known
  known[length] ??= build(name, length)
  return known[length]
}

function build(name: Name, length: number): Chain {
  const { kind } = rules[name]
  const chain = new kind(['value', 'firing'] as never) as Chain
  for (let index = 0; index < length; index++) {
    if (kind === SyncHook) chain.tap(name, (_value, firing) => tell(name, firing, index))
    // A waterfall builds from the inside out.
    else if (kind === SyncWaterfallHook)
      chain.tap(name, (next, firing) => layer(name, firing, length - 1 - index, next))
    else chain.tapAsync(name, (value, firing, done) => step(name, firing, index, value, done as Fn))
  }
  return chain
}

/** Most taps have nothing to wait for, and so cost no promise. */
function step(name: Name, { taps, args }: Firing, index: number, first: unknown, done: Fn): void {
  const tap = taps[index] as Tap
  let value: unknown
  try {
    if (tap.owner.active) value = run(name, tap, first === args[0] ? args : args.with(0, first))
  } catch (error) {
    return void done(error)
  }
  if (value instanceof Promise) value.then(done.bind(undefined, null), done)
  else done(null, value)
}

/** Runs one tap that is waited for. Gives what the hook accepts, or a promise of that. */
export function run(name: Name, { owner, fn }: Tap, args: readonly unknown[]): unknown {
  const { signalAt } = rules[name]
  if (signalAt !== undefined) (args[signalAt] as ActiveAgent).signal.throwIfAborted()
  return checked(name, owner, fn, args)
}

function checked(name: Name, owner: Owner, fn: Fn, args: readonly unknown[]): unknown {
  const { accept = asItIs, waitsLong } = rules[name]
  try {
    const value = fn(...args) as PromiseLike<unknown> | undefined
    if (typeof value?.then !== 'function') return accept(value, owner.name, args[0] as never)
    const removal = waitsLong && owner.late && owner.signal
    const pending = removal ? abortable(Promise.resolve(value), removal) : Promise.resolve(value)
    const failed = (error: unknown): never => {
      throw blame(error, owner.name, name)
    }
    return pending.then(result => checked(name, owner, () => result, args), failed)
  } catch (error) {
    throw blame(error, owner.name, name)
  }
}

/** A wrapper's handler around `next`. It is handed `fixed`, if that is given. */
function layer(name: Name, { taps, args }: Firing, index: number, next: unknown): unknown {
  const { owner, fn } = taps[index] as Tap
  if (!owner.active) return next
  const [agent, fixed] = args as [ActiveAgent, unknown]
  let handler: Fn | undefined
  const onlyFixed = async (value: Call | undefined): Promise<unknown> => {
    if (isChanged(fixed as Call, value)) throw new Error(changedCall)
    return (next as Fn)(fixed)
  }
  const handle = (value: unknown): unknown => {
    handler ??= handlerFrom(fn(fixed ? onlyFixed : next, agent))
    return handler(fixed ?? value)
  }
  return (value: unknown) => {
    try {
      if (rules[name].signalAt !== undefined) agent.signal.throwIfAborted()
      return Promise.resolve(checked(name, owner, handle, [value]))
    } catch (error) {
      return Promise.reject(error)
    }
  }
}

function tell(name: Name, { taps, args, report }: Firing, index: number): void {
  const { owner, fn } = taps[index] as Tap
  try {
    const returned = owner.active && fn(...args)
    if (returned instanceof Promise)
      returned.catch(error => report?.(blame(error, owner.name, name), args[0]))
  } catch (error) {
    report?.(blame(error, owner.name, name), args[0])
  }
}

const asItIs = (value: unknown): unknown => value

function handlerFrom(returned: unknown): Fn {
  if (typeof returned === 'function') return returned as Fn
  if (returned instanceof Promise) returned.catch(() => {})
  throw new Error('a wrapper must return its handler at once: next => async value => next(value).')
}
