import { promisify } from 'node:util'
import type { FullTap, HookInterceptor } from 'tapable'
import { blame, fail } from './errors.ts'
import { changedCallProblem, rules } from './rules.ts'
import { stageNumber } from './stages.ts'
import type { ActiveAgent } from './types/agent.ts'
import type { PluginInstance } from './types/engine.ts'
import type { Hooks } from './types/hooks.ts'
import type { Call } from './types/messages.ts'
import { abortable, promised } from './waiting.ts'

export type Fn = (...args: unknown[]) => unknown

/** The plugin that a tap belongs to. */
export interface Owner extends PluginInstance {
  /** Its place among the taps of one stage. */
  readonly rank: number
  /** It is not active yet, but has been given the log so far, and so must see what is appended. */
  opening?: boolean
  /** Tells of a failure that nobody waits for. */
  report(error: unknown, observed: unknown): void
}

/** A tap as tapable holds it: its method `fn` runs the plugin's `handler` under the hook's rule. */
export interface Tap extends FullTap {
  readonly owner: Owner
  readonly handler: Fn
  readonly hook: keyof Hooks
  readonly stage: number
  readonly types?: readonly string[]
  readonly data?: unknown
}

const observes = (hook: string): boolean =>
  ['observer', 'rewriter'].includes(rules[hook as keyof Hooks]?.kind)

/** The interceptor that puts each plugin's taps of one hook under the kernel's guarantees. */
export function guarantees(hook: keyof Hooks): HookInterceptor<unknown[], unknown> {
  const { kind, isTyped } = rules[hook]
  const fn = kind === 'wrapper' ? wrapping : observes(hook) ? observing : awaited
  const type = fn === awaited ? 'async' : 'sync'
  function register(given: Tap): Tap {
    const { name, stage, owner, types } = given
    if (typeof given.fn !== 'function') fail('invalid_tap', 'Tap with a name and a function.')
    const isList = Array.isArray(types) && types.every(each => typeof each === 'string')
    if (types !== undefined && !(isTyped && isList))
      fail(
        'invalid_tap',
        '"types" is a list of strings, for the hooks appended, record, emit and event.',
      )
    const handler = (given.type === 'async' ? promisify(given.fn) : given.fn) as Fn
    const tap = { type, fn, name, stage, owner, handler, hook, types }
    tap.stage = stageNumber(stage)
    for (const key in given) if (!(key in tap)) Reflect.set(tap, key, given[key as keyof Tap])
    return tap as Tap
  }
  return { name: 'kernel', register: register as never }
}

/** A copy of a tap whose `fn` can be called by itself, as tapable and interceptors do. */
export function bound(tap: FullTap): FullTap {
  return { ...tap, fn: tap.fn.bind(tap) }
}

/** Whether a tap is to run for this first argument. */
export function isDue({ owner, hook, types }: Tap, first: unknown): boolean {
  if (!owner.active && !(owner.opening && hook === 'appended')) return false
  return !types || types.includes((first as { type: string }).type)
}

/** Like a tap, an interceptor acts only while its owner is active, and fails in its name. */
export function ownedInterceptor(given: object, hook: string, owner: Owner): object {
  let hasReported = false
  function report(error: unknown): void {
    // Only once, since the report is an event that it may fail on too.
    if (!hasReported) owner.report(blame(error, owner.name, hook), undefined)
    hasReported = true
  }
  function run(fn: Fn, ...args: unknown[]): void {
    try {
      const returned = owner.active && fn.apply(given, args)
      if (returned instanceof Promise) returned.catch(report)
    } catch (error) {
      if (hook !== 'close' && !observes(hook)) throw blame(error, owner.name, hook)
      report(error)
    }
  }
  const { register, ...others } = given as HookInterceptor<unknown[], unknown>
  const owned: Record<string, unknown> = { ...others, owner }
  for (const [key, fn] of Object.entries(others))
    if (typeof fn === 'function') owned[key] = run.bind(null, fn as Fn)
  if (!register) return owned
  owned.register = (tap: FullTap): FullTap => {
    const copy = bound(tap)
    const changed = Object.assign(bound(tap), register.call(given, copy) ?? copy)
    if (changed.type !== tap.type) fail('invalid_tap', `A tap must keep its type, "${tap.type}".`)
    return { ...changed, fn: (...args: unknown[]) => (owner.active ? changed : tap).fn(...args) }
  }
  return owned
}

/** Runs a tap unless its turn has ended. Gives its checked answer, or a promise of that. */
export function invoke(tap: Tap, args: readonly unknown[], fn = tap.handler): unknown {
  const { signalAt } = rules[tap.hook]
  if (signalAt !== undefined) (args[signalAt] as ActiveAgent).signal.throwIfAborted()
  let answer: unknown
  try {
    answer = fn(...args)
  } catch (error) {
    failed(tap, error)
  }
  const isPending = typeof (answer as PromiseLike<unknown>)?.then === 'function'
  return isPending ? checkedLater(tap, Promise.resolve(answer), args) : checked(tap, answer, args)
}

function checkedLater(tap: Tap, pending: Promise<unknown>, args: readonly unknown[]): unknown {
  const removal = rules[tap.hook].waitsLong && tap.owner.removal
  return (removal ? abortable(pending, removal) : pending).then(
    value => checked(tap, value, args),
    error => failed(tap, error),
  )
}

function checked(tap: Tap, answer: unknown, args: readonly unknown[]): unknown {
  const { accept } = rules[tap.hook]
  try {
    return accept ? accept(answer, args[0] as never, tap.owner.name) : answer
  } catch (error) {
    failed(tap, error)
  }
}

function failed({ owner, hook }: Tap, error: unknown): never {
  throw blame(error, owner.name, hook)
}

/** In tapable's callback style, for a hook that is intercepted. */
function awaited(this: Tap, ...args: unknown[]): void {
  const done = args.pop() as Fn
  let answer: unknown
  try {
    if (isDue(this, args[0])) answer = invoke(this, args)
  } catch (error) {
    return void done(error)
  }
  if (answer instanceof Promise) answer.then(value => done(null, value), done)
  else done(null, answer)
}

/** Gives the wrapper's handler around `next`. In `tool`, it cannot pass on another call. */
function wrapping(this: Tap, next: unknown, agent: unknown): unknown {
  if (!this.owner.active) return next
  let handler: unknown
  let call: Call
  const sameCall = (passed?: Call): unknown => {
    const problem = changedCallProblem(call, passed)
    return problem ? Promise.reject(new Error(problem)) : (next as Fn)(call)
  }
  const handle = (value: unknown): unknown => {
    call = value as Call
    handler ??= this.handler(this.hook === 'tool' ? sameCall : next, agent)
    if (typeof handler === 'function') return handler(value)
    if (handler instanceof Promise) handler.catch(() => {})
    throw new Error(
      'a wrapper must return its handler at once: next => async value => next(value).',
    )
  }
  return (value: unknown) => promised(() => invoke(this, [value, agent], handle))
}

/** Nothing waits for it, and its failure is only reported. */
function observing(this: Tap, ...args: unknown[]): unknown {
  if (!isDue(this, args[0])) return undefined
  try {
    const answer = this.handler(...args)
    if (answer === undefined) return undefined
    if (answer instanceof Promise) answer.catch(reportFailure.bind(this, args[0]))
    return rules[this.hook].accept?.(answer, args[0] as never, this.owner.name)
  } catch (error) {
    return reportFailure.call(this, args[0], error)
  }
}

function reportFailure(this: Tap, observed: unknown, error: unknown): void {
  this.owner.report(blame(error, this.owner.name, this.hook), observed)
}
