import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { abortable, type Plugin, TaploopError } from 'taploop'
import {
  adapterService,
  type DefaultOptions,
  defaultPlugins,
  loadPlugins,
  type PluginSource,
  pluginLabel,
  surveyBundle,
  userPlugins,
} from 'taploop/plugins'
import { inspect } from '../inspect.ts'
import type { Place } from '../installed/place.ts'
import { checkCode, trialLoad } from '../trial.ts'
import type { Job } from '../types.ts'

/** Where packages go, and who agrees to each. */
export interface Target {
  readonly place: Place
  readonly home: string
  readonly settings: DefaultOptions
  readonly job: Job
}

/** Loads a package beside the user's others, since one that fails stops every session. */
export function check(name: string, folder: string, target: Target): Promise<void> {
  return trying(`Trying ${name}`, target, async () => {
    const { place, settings, job } = target
    const { options = {} } = settings.loader || {}
    const given = place.scope === 'user' ? new Map(Object.entries(options)).get(name) : undefined
    await checkCode(folder, await inspect(folder), job.scratch, given)

    const { present, others } = await pluginsAround(name, target)
    const problems = await trialLoad([...others, folder], settings, job.scratch)
    const own = problems.get(folder)
    if (own) throw new TaploopError('plugin_load_failed', own)
    const [broken] = await newAmong(problems, present, target)
    if (broken)
      throw new TaploopError(
        'plugin_load_failed',
        `${name} would break another plugin. ${broken[1]}`,
      )
  })
}

/**
 * Refuses to take away a package that a model in the settings or another of the user's plugins
 * needs. Its own code runs only if a model needs an installed adapter, or a plugin fails without it.
 * No package can need a project's, or a bundle, which has no services.
 */
export async function checkUnneeded(name: string, verb: string, target: Target): Promise<void> {
  const { place, settings, job } = target
  if (place.scope !== 'user' || !(await place.isLinked(name))) return
  if (await surveyBundle(place.linkOf(name)).catch(() => false)) return
  const [model] = await modelsOn(name, target)
  if (model)
    throw new TaploopError(
      'package_needed',
      `${name} was not ${verb}d, since it is the adapter of the model "${model}". Change that model in the settings first.`,
    )
  const { present, others } = await pluginsAround(name, target)
  if (others.length === 0) return
  const broken = await trying(`Trying your plugins without ${name}`, target, async () =>
    newAmong(await trialLoad(others, settings, job.scratch), present, target),
  )
  if (broken.length === 0) return
  const names = broken.map(([path]) => pluginLabel(path)).join(', ')
  throw new TaploopError(
    'package_needed',
    `${name} was not ${verb}d, since it is needed by ${names}. Remove or disable ${broken.length > 1 ? 'those' : 'that'} first.`,
  )
}

/** The names of the models in the settings whose adapter is in this package. */
async function modelsOn(name: string, { place, settings, job }: Target): Promise<string[]> {
  const lackedBy = (plugins: readonly Plugin[]): string[] => {
    const provided = plugins.flatMap(({ provides = [] }) => provides.map(service => service.name))
    return Object.entries(settings.models || {}).flatMap(([model, given]) =>
      given && !provided.includes(adapterService(given.provider).name) ? model : [],
    )
  }
  const lacking = lackedBy(defaultPlugins())
  if (lacking.length === 0) return []
  const { options = {} } = settings.loader || {}
  const given = {
    options: new Map(Object.entries(options)).get(name),
    home: join(job.scratch, 'home'),
  }
  // A package that cannot load serves no model, and must stay removable.
  const loading = loadPlugins(place.linkOf(name), given).catch(() => [])
  const still = lackedBy(await abortable(loading, job.signal))
  return lacking.filter(model => !still.includes(model))
}

function trying<Value>(
  message: string,
  { job }: Target,
  work: () => Promise<Value>,
): Promise<Value> {
  job.onProgress({ stage: 'check', message })
  job.signal.throwIfAborted()
  return abortable(work(), job.signal)
}

/** What the user's sessions load, with and without the package of this name. */
async function pluginsAround(name: string, { home, settings }: Target) {
  const { plugins = [], except = [] } = settings.loader || {}
  // The trial has a home of its own, from which these would not be found.
  const located = (source: string): string =>
    source.startsWith('.')
      ? resolve(home, source)
      : ([resolve(home, source), resolve(home, 'node_modules', source)].find(existsSync) ?? source)
  const configured = plugins.map(each =>
    typeof each === 'string' ? located(each) : { ...each, source: located(each.source) },
  )
  const inFolder = settings.loader === false ? [] : await userPlugins(home)
  const installed = inFolder.filter(path => !except.includes(pluginLabel(path)))
  return {
    present: [...configured, ...installed],
    others: [...configured, ...installed.filter(path => pluginLabel(path) !== name)],
  }
}

/** The problems that the plugins do not have as they are now. */
async function newAmong(
  problems: ReadonlyMap<string, string>,
  present: readonly PluginSource[],
  { settings, job }: Target,
): Promise<[path: string, problem: string][]> {
  if (problems.size === 0) return []
  const already = await trialLoad(present, settings, job.scratch)
  return [...problems].filter(([path]) => !already.has(path))
}
