import { isDeepStrictEqual } from 'node:util'
import type { JsonObject, Plugin } from 'taploop'

/** What a replacement is offered by the plugin whose place it takes. */
export interface Inherited {
  readonly options: JsonObject
  /** The names of those that the user wrote. The others are the host's. */
  readonly written: readonly string[]
  /** The names of those that forbid something. A replacement that lacks one is refused. */
  readonly protections: readonly string[]
}

/** Gives what a replacement for the plugin of this name is offered. */
export type Inherit = (replaced: string) => Inherited

/** The replacements whose options were compared as they were loaded. */
const compared = new WeakSet<Plugin>()

/** A warning about what a replacement made with `received` lacks. Throws if that is a protection. */
export function checkInherited(plugin: Plugin, received: JsonObject, inherit: Inherit): Plugin[] {
  const { name, replaces } = plugin
  if (replaces === undefined) return []
  compared.add(plugin)
  const { options, written, protections } = inherit(replaces)
  const dropped = written.filter(key => !isDeepStrictEqual(received[key], options[key]))
  const lost = dropped.filter(key => protections.includes(key))
  if (lost.length > 0)
    throw new Error(
      `"${name}" replaces "${replaces}", but would not get your ${quoted(lost)}, so what you forbid could run. ` +
        'Name each in its schema and not in loader.options, or take it out of your settings and flags, or go without this plugin.',
    )
  return warnOfDropped(name, replaces, dropped)
}

/** One that a program has made may have been given the options by it, so it is never refused. */
export function checkGiven(plugin: Plugin, inherit: Inherit): Plugin[] {
  if (plugin?.replaces === undefined || compared.has(plugin)) return []
  return warnOfDropped(plugin.name, plugin.replaces, inherit(plugin.replaces).written)
}

/** One that replaces a replacement is offered nothing, so it lacks all of the original's options. */
export function checkChains(plugins: readonly Plugin[], inherit: Inherit): Plugin[] {
  const originalOf = (plugin: Plugin, others: readonly Plugin[]): string | undefined => {
    const rest = others.filter(other => other !== plugin)
    const replaced = rest.find(({ name }) => name === plugin.replaces)
    return replaced?.replaces === undefined ? plugin.replaces : originalOf(replaced, rest)
  }
  return plugins.flatMap(plugin => {
    const replaces = originalOf(plugin, plugins)
    return replaces === plugin.replaces ? [] : checkInherited({ ...plugin, replaces }, {}, inherit)
  })
}

/** A plugin that tells each session of these options, if there are any. */
export function warnOfDropped(name: string, replaced: string, keys: readonly string[]): Plugin[] {
  if (keys.length === 0) return []
  const message = `"${name}" replaces "${replaced}", and does not get its options ${quoted(keys)}.`
  const warning: Plugin = {
    name: `options-dropped:${name}`,
    apply: ({ agent }) =>
      agent.emit({ type: 'diagnostic', level: 'warning', code: 'options_dropped', message }),
  }
  return [warning]
}

const quoted = (keys: readonly string[]): string => keys.map(key => `"${key}"`).join(', ')
