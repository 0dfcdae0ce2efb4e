import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, sep } from 'node:path'
import { type DefaultOptions, defaultPlugins, parseSettings, readIfPresent } from 'taploop/plugins'
import { oneLine } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import type { Flags } from './arguments.ts'
import { homeFolder } from './home.ts'
import { chooseModels, type Environment, ModelMissing } from './models.ts'

type Section = Readonly<Record<string, unknown>>

export { homeFolder }

/** The options of `defaultPlugins`: flags, over the user's settings, over the environment. */
export async function loadOptions(
  flags: Flags,
  env: Environment,
  cwd?: string,
): Promise<DefaultOptions> {
  const home = homeFolder(env)
  const settings = await readSettings(home)
  const options: Record<string, unknown> = { userHome: homedir(), ...settings, home }
  const merge = (name: string, change: (section: Section) => Section): void => {
    if (options[name] !== false && !flags.without?.includes(name))
      options[name] = change((options[name] ?? {}) as Section)
  }

  merge('models', configured => chooseModels(configured, flags, env))
  merge('workspace', section => ({ ...section, env: { ...env, ...(section.env as object) } }))
  merge('permissions', section => ({
    ...section,
    mode: flags.mode ?? section.mode,
    allow: [section.allow ?? [], flags.allow ?? []].flat(),
    deny: [section.deny ?? [], flags.deny ?? []].flat(),
  }))
  const limits = limitsOf(flags)
  if (limits && (options.budget === false || flags.without?.includes('budget')))
    throw new Error('The --max flags need the plugin budget.')
  if (limits)
    merge('budget', section => ({
      ...section,
      session: { ...(section.session as object), ...limits },
    }))
  // A project's plugins run in this process, which no sandbox confines.
  merge('loader', section => ({ projectCode: !options.sandbox, ...section }))
  // Else a sandbox in a subfolder would hide the repository, and with it the project's deny rules.
  const top = options.sandbox && cwd ? repositoryAbove(cwd) : undefined
  if (top) say(`The sandbox can also read the repository ${oneLine(top)}`, 'dim')
  if (top)
    merge('sandbox', section => ({ ...section, readable: [section.readable ?? [], top].flat() }))
  for (const name of flags.without ?? []) options[name] = false
  return options
}

function limitsOf(flags: Flags): Section | undefined {
  const given = Object.entries({
    cost: Number(flags['max-cost']),
    tokens: Number(flags['max-tokens']),
    steps: Number(flags['max-steps']),
    timeMs: Number(flags['max-seconds']) * 1000,
  }).filter(([, limit]) => limit > 0)
  return given.length > 0 ? Object.fromEntries(given) : undefined
}

/** Whether the settings or the environment name a model. */
export function hasModel(env: Environment): Promise<boolean> {
  return loadOptions({}, env).then(
    ({ models }) => Boolean(models),
    error => (error instanceof ModelMissing ? false : Promise.reject(error)),
  )
}

/** Never the home folder or one above it, although people keep their dotfiles in git. */
export function repositoryAbove(folder: string): string | undefined {
  const parent = dirname(folder)
  if (join(homedir(), sep).startsWith(join(parent, sep))) return undefined
  if (parent === folder || existsSync(join(folder, '.git'))) return undefined
  return existsSync(join(parent, '.git')) ? parent : repositoryAbove(parent)
}

/** The user's `settings.json`, checked. */
export async function readSettings(home: string): Promise<Section> {
  const path = join(home, 'settings.json')
  const bytes = await readIfPresent(path).catch((error: Error) => {
    throw new Error(`${error.message} Check it, or set TAPLOOP_HOME.`)
  })
  if (!bytes) return {}
  const settings = await parseSettings(bytes, path)
  try {
    if ('home' in settings) throw new Error('"home" is set by TAPLOOP_HOME. Remove it.')
    for (const plugin of defaultPlugins(settings)) plugin.check?.()
  } catch (error) {
    throw new Error(`In ${path}: ${(error as Error).message}`)
  }
  return settings
}
