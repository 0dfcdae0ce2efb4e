import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { abortable, TaploopError } from 'taploop'
import { type PluginSource, pluginLabel, surveyBundle, userPlugins } from 'taploop/plugins'
import { inspect } from '../inspect.ts'
import { checkCode, tryOut } from '../trial.ts'
import type { Target } from './index.ts'

/** Loads a package beside the user's others, since one that fails stops every session. */
export function check(name: string, folder: string, target: Target): Promise<void> {
  return trying(`Trying ${name}`, target, async () => {
    const { place, settings, job } = target
    const { options = {} } = settings.loader || {}
    const given = place.scope === 'user' ? new Map(Object.entries(options)).get(name) : undefined
    await checkCode(folder, await inspect(folder), job.scratch, given)

    const { present, others } = await pluginsAround(name, target)
    const problems = await tryOut([...others, folder], settings, job.scratch)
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
 * Refuses to take away a package without which another of the user's plugins fails. Its own code
 * runs only if one does fail. No package can need a project's, or a bundle, which has no services.
 */
export async function checkUnneeded(name: string, verb: string, target: Target): Promise<void> {
  const { place, settings, job } = target
  if (place.scope !== 'user' || !(await place.isLinked(name))) return
  if (await surveyBundle(place.linkOf(name)).catch(() => false)) return
  const { present, others } = await pluginsAround(name, target)
  if (others.length === 0) return
  const broken = await trying(`Trying your plugins without ${name}`, target, async () =>
    newAmong(await tryOut(others, settings, job.scratch), present, target),
  )
  if (broken.length === 0) return
  const names = broken.map(([path]) => pluginLabel(path)).join(', ')
  throw new TaploopError(
    'package_needed',
    `${name} was not ${verb}d, since it is needed by ${names}. Remove or disable ${broken.length > 1 ? 'those' : 'that'} first.`,
  )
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
  const already = await tryOut(present, settings, job.scratch)
  return [...problems].filter(([path]) => !already.has(path))
}
