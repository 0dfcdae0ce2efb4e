import { promisify } from 'node:util'
import type { FullTap, HookInterceptor } from 'tapable'
import { blame, fail } from './errors.ts'
import { changedCallProblem, rules, Wrapper } from './rules.ts'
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

/** A tap as tapable holds it: `fn` runs `handler`, the plugin's function, under the hook's rule. */
export interface Tap extends FullTap {
  readonly owner: Owner
  readonly handler: Fn
  readonly hook: keyof Hooks
  readonly stage: number
  readonly data?: unknown
}

type Given = FullTap & { readonly owner?: Owner }

const observers: readonly string[] = ['appended', 'idle', 'interrupt', 'emit', 'event']

/** The interceptor that puts each plugin's taps of one hook under the kernel's guarantees. */
export function guarantees(hook: keyof Hooks): HookInterceptor<unknown[], unknown> {
  const run =
    rules[hook].kind === Wrapper ? wrapping : observers.includes(hook) ? observing : awaited
  function register(given: Given): Tap | undefined {
    const { type: tappedAs, fn, name, stage, owner, ...options } = given
    if (!owner) return undefined
    if (typeof fn !== 'function') fail('invalid_tap', 'Tap with a name and a function.')
    const handler = (tappedAs === 'async' ? promisify(fn) : fn) as Fn
    const type = run === awaited ? 'async' : 'sync'
    const tap = Object.assign({ type, fn, name, stage, owner, handler, hook }, options)
    tap.stage = stageNumber(stage)
    tap.fn = run.bind(tap as Tap)
    return tap as Tap
  }
  return { name: 'kernel', register: register as never }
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
      if (hook !== 'close' && !observers.includes(hook)) throw blame(error, owner.name, hook)
      report(error)
    }
  }
  const { register, ...others } = given as HookInterceptor<unknown[], unknown>
  const owned: Record<string, unknown> = { ...others, owner }
  for (const [key, fn] of Object.entries(others))
    if (typeof fn === 'function') owned[key] = run.bind(null, fn as Fn)
  if (!register) return owned
  owned.register = (tap: FullTap): FullTap => {
    const copy = { ...tap }
    const changed = register.call(given, copy) ?? copy
    if (changed.type !== tap.type) fail('invalid_tap', `A tap must keep its type, "${tap.type}".`)
    return { ...changed, fn: (...args: unknown[]) => (owner.active ? changed : tap).fn(...args) }
  }
  return owned
}

/** Runs a tap unless its turn has ended. Gives its checked answer, or a promise of that. */
export function invoke(tap: Tap, args: readonly unknown[], fn = tap.handler): unknown {
  const { signalAt, waitsLong } = rules[tap.hook]
  if (signalAt !== undefined) (args[signalAt] as ActiveAgent).signal.throwIfAborted()
  let answer: unknown
  try {
    answer = fn(...args)
  } catch (error) {
    failed(tap, error)
  }
  if (typeof (answer as PromiseLike<unknown>)?.then !== 'function')
    return checked(tap, answer, args)
  const [pending, { removal }] = [Promise.resolve(answer), tap.owner]
  return (waitsLong && removal ? abortable(pending, removal) : pending).then(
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

/** In tapable's callback style, so that a tap with nothing to wait for costs no promise. */
function awaited(this: Tap, ...args: unknown[]): void {
  const done = args.pop() as Fn
  let answer: unknown
  try {
    if (this.owner.active) answer = invoke(this, args)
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
  const { owner, hook } = this
  if (!owner.active && !(owner.opening && hook === 'appended')) return undefined
  try {
    const answer = this.handler(...args)
    if (answer === undefined) return undefined
    if (answer instanceof Promise) answer.catch(reportFailure.bind(this, args[0]))
    return rules[hook].accept?.(answer, args[0] as never, owner.name)
  } catch (error) {
    return reportFailure.call(this, args[0], error)
  }
}

function reportFailure(this: Tap, observed: unknown, error: unknown): void {
  this.owner.report(blame(error, this.owner.name, this.hook), observed)
}
