import { type Agent, type Json, type PluginSet, TaploopError } from 'taploop'
import type { Access, Action, ActionInfo } from 'taploop/kit'
import {
  accessFor,
  actionsOf,
  answersNone,
  argumentsSchemaOf,
  checkArguments,
  listedAccess,
} from 'taploop/kit'

/** The actions that a session has now, or those of one name. */
function actionsIn(plugins: PluginSet, only?: string): { action: Action<never>; plugin: string }[] {
  const found = []
  for (const tap of plugins.taps('action'))
    for (const action of actionsOf(tap))
      if (only === undefined || action.name === only) found.push({ action, plugin: tap.plugin })
  return found
}

export function listActions(plugins: PluginSet): ActionInfo[] {
  return actionsIn(plugins)
    .map(({ action, plugin }) => ({
      name: action.name,
      plugin,
      ...(action.description && { description: action.description }),
      access: listedAccess(action.access),
      schema: structuredClone(argumentsSchemaOf(action)),
    }))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
}

/** A name that `addAction` did not add is `admin`, since a bare tap may answer it. */
export function accessOf(plugins: PluginSet, name: string, args: Json, main: Agent): Access {
  const [found, other] = actionsIn(plugins, name)
  if (!found || other) return 'admin'
  const { action } = found
  const checked = typeof action.access === 'function' ? checkArguments(action, args) : args
  return accessFor(action.access, checked as never, main)
}

/** Throws `unknown_action` if no plugin added this name, and no bare tap could answer it. */
export function checkKnown(plugins: PluginSet, name: string): void {
  if (actionsIn(plugins, name).length > 0) return
  const taps = plugins.taps('action').filter(({ data }) => data !== answersNone)
  if (taps.some(tap => actionsOf(tap).length === 0)) return
  throw new TaploopError('unknown_action', `There is no action "${name}". See action.list.`)
}

/** Throws `duplicate_action` if this name, or else any, was added twice. */
export function checkUnique(plugins: PluginSet, only?: string): void {
  const owners = new Map<string, string>()
  for (const { action, plugin } of actionsIn(plugins, only)) {
    const other = owners.get(action.name)
    if (other !== undefined)
      throw new TaploopError(
        'duplicate_action',
        `Both "${other}" and "${plugin}" add the action "${action.name}". Rename one, or leave one plugin out.`,
      )
    owners.set(action.name, plugin)
  }
}
