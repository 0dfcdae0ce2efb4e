import * as tapable from 'tapable'
import { bound, type Fn, invoke, isDue, type Tap } from './taps.ts'

type Options = tapable.CompileOptions<unknown[], unknown>
type Base = new (args: never, name: string) => { compile(options: Options): unknown }
type Loop = (taps: readonly Tap[], args: unknown[]) => unknown

/**
 * tapable generates code for each hook of each session, and V8 optimises each anew. So unless a
 * plugin intercepts a hook, its taps run in a loop that all sessions share.
 */
function withLoop(Hook: unknown, loop: Loop, { reversed = false } = {}): Base {
  return class extends (Hook as Base) {
    override compile(options: Options): unknown {
      const taps = (reversed ? options.taps.toReversed() : options.taps.slice()) as Tap[]
      if (options.interceptors.some(each => 'owner' in each))
        return super.compile({ ...options, taps: taps.map(bound) })
      return (...args: unknown[]) => loop(taps, args)
    }
  }
}

const awaiting =
  (use?: 'bail' | 'waterfall'): Loop =>
  async (taps, args) => {
    for (const tap of taps) {
      let answer = isDue(tap, args[0]) ? invoke(tap, args) : undefined
      if (answer instanceof Promise) answer = await answer
      if (answer === undefined || !use) continue
      if (use === 'bail') return answer
      args[0] = answer
    }
    return use === 'waterfall' ? args[0] : undefined
  }

function observe(taps: readonly Tap[], args: unknown[]): void {
  for (const tap of taps) (tap.fn as Fn).apply(tap, args)
}

function passingOn(taps: readonly Tap[], args: unknown[]): unknown {
  for (const tap of taps) args[0] = (tap.fn as Fn).apply(tap, args) ?? args[0]
  return args[0]
}

/** The class of each kind of hook. */
export const kinds = {
  series: withLoop(tapable.AsyncSeriesHook, awaiting()),
  bail: withLoop(tapable.AsyncSeriesBailHook, awaiting('bail')),
  waterfall: withLoop(tapable.AsyncSeriesWaterfallHook, awaiting('waterfall')),
  observer: withLoop(tapable.SyncHook, observe),
  rewriter: withLoop(tapable.SyncWaterfallHook, passingOn),
  // Handlers are built from the inside out, and the first tap belongs outermost.
  wrapper: withLoop(tapable.SyncWaterfallHook, passingOn, { reversed: true }),
}
