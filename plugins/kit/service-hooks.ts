import { promisify } from 'node:util'
import {
  AsyncSeriesBailHook,
  AsyncSeriesHook,
  AsyncSeriesWaterfallHook,
  type FullTap,
} from 'tapable'
import { type AsyncHook, blame, type PluginInstance, stageNumber } from 'taploop'

/** A tapable hook of a service's own. Others tap it, and its provider runs it with `promise`. */
export interface ServiceHook<Args extends unknown[], Value = void> extends AsyncHook<Args, Value> {
  promise(...args: Args): Promise<Value>
}

const kinds = {
  series: AsyncSeriesHook,
  bail: AsyncSeriesBailHook,
  waterfall: AsyncSeriesWaterfallHook,
}

/**
 * Makes a hook for a service's `hooks`. As on the kernel's, each tap is awaited, stages have names,
 * an error names its plugin, and a plugin's taps go when it is removed.
 */
export function serviceHook<Args extends unknown[], Value = void>(
  kind: keyof typeof kinds,
  name: string,
  args: NoInfer<{ readonly [Index in keyof Args]: string }>,
): ServiceHook<Args, Value> {
  const hook = new (kinds[kind] as typeof AsyncSeriesHook)<unknown[]>(args as never, name)
  hook.intercept({ register: tap => awaited(tap, name) })
  return hook as never
}

function awaited(tap: FullTap & { readonly owner?: PluginInstance }, hook: string): FullTap {
  const { type, stage, owner: instance } = tap
  const handler = type === 'async' ? promisify(tap.fn) : tap.fn
  async function fn(...args: unknown[]): Promise<unknown> {
    try {
      return instance?.active === false ? undefined : await handler(...args)
    } catch (error) {
      throw blame(error, instance?.name ?? tap.name, hook)
    }
  }
  return { ...tap, type: 'promise', fn, stage: stageNumber(stage) }
}
