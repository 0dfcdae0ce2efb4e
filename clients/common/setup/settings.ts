import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, sep } from 'node:path'
import { messageOf, TaploopError } from 'taploop'
import { type DefaultOptions, defaultPlugins, parseSettings, readIfPresent } from 'taploop/plugins'
import type { Environment } from './home.ts'
import { withKeyCommands } from './key-command.ts'

/** The user's `settings.json`, checked. */
export async function readSettings(home: string): Promise<DefaultOptions> {
  const path = join(home, 'settings.json')
  const refuse = (message: string): never => {
    throw new TaploopError('invalid_settings', message)
  }
  const bytes = await readIfPresent(path).catch(error =>
    refuse(`${messageOf(error)} Check it, or set TAPLOOP_HOME.`),
  )
  if (!bytes) return {}
  const settings = await parseSettings(bytes, path).catch(error => refuse(messageOf(error)))
  try {
    const options = withKeyCommands(settings, home)
    if ('home' in settings) throw new Error('"home" is set by TAPLOOP_HOME. Remove it.')
    for (const plugin of defaultPlugins(options)) plugin.check?.()
    return options
  } catch (error) {
    return refuse(`In ${path}: ${messageOf(error)}`)
  }
}

/** The settings as they hold on a person's own machine. `repository` lies above the session's folder. */
export function localOptions(
  settings: DefaultOptions,
  env: Environment,
  repository?: string,
): DefaultOptions {
  const { workspace = {}, loader = {}, sandbox } = settings
  const readable = [sandbox ? (sandbox.readable ?? []) : [], repository ?? []].flat()
  return {
    ...settings,
    workspace: workspace && { ...workspace, env: { ...env, ...workspace.env } },
    // A project's plugins run in this process, which no sandbox confines.
    loader: loader && { projectCode: !sandbox, ...loader },
    // Else a sandbox in a subfolder would hide the repository, and with it the project's deny rules.
    sandbox: sandbox && { ...sandbox, readable },
  }
}

/** Never the home folder or one above it, although people keep their dotfiles in git. */
export function repositoryAbove(folder: string, userHome = homedir()): string | undefined {
  const parent = dirname(folder)
  if (join(userHome, sep).startsWith(join(parent, sep))) return undefined
  if (parent === folder || existsSync(join(folder, '.git'))) return undefined
  return existsSync(join(parent, '.git')) ? parent : repositoryAbove(parent, userHome)
}
