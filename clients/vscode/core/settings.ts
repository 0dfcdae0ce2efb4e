import { existsSync } from 'node:fs'
import { dirname, join, sep } from 'node:path'
import { messageOf, TaploopError } from 'taploop'
import { type DefaultOptions, defaultPlugins, parseSettings, readIfPresent } from 'taploop/plugins'
import type { Environment } from './models.ts'

/** Where a session runs. */
export interface SessionContext {
  readonly env: Environment
  readonly userHome: string
  /** The window is in Restricted Mode. */
  readonly restricted: boolean
}

/** What is written here, VS Code runs: tasks, launch configurations, and paths of programs. */
const editorFiles = ['Edit(**/.vscode/**)', 'Edit(*.code-workspace)', 'Edit(**/.devcontainer/**)']

/** With these, a command that starts Electron or `code` would act as a part of this window. */
const hostVariables = /^(ELECTRON_|VSCODE_)/i

/** The `settings.json` that the command line reads too, checked. */
export async function sharedSettings(home: string): Promise<DefaultOptions> {
  const path = join(home, 'settings.json')
  try {
    const bytes = await readIfPresent(path)
    if (!bytes) return {}
    const settings = await parseSettings(bytes, path)
    for (const plugin of defaultPlugins(settings)) plugin.check?.()
    return settings
  } catch (error) {
    const message = messageOf(error)
    throw new TaploopError(
      'invalid_settings',
      message.includes(path) ? message : `In ${path}: ${message}`,
    )
  }
}

/** The user's settings, with what the editor adds to them. */
export function optionsFor(
  settings: DefaultOptions,
  { env, userHome, restricted }: SessionContext,
  cwd: string,
): DefaultOptions {
  const { workspace = {}, permissions = {}, loader = {}, sandbox } = settings
  const inherited = Object.entries(env).filter(([name]) => !hostVariables.test(name))
  const ask = [...(permissions === false ? [] : (permissions.ask ?? [])), ...editorFiles]
  return {
    ...settings,
    // Else a sandbox in a subfolder would hide the repository, and with it the project's deny rules.
    sandbox: sandbox && {
      ...sandbox,
      readable: [...(sandbox.readable ?? []), ...repositoryAround(cwd, userHome)],
    },
    workspace: workspace && {
      ...workspace,
      env: { ...Object.fromEntries(inherited), ...workspace.env },
    },
    // A project's plugins run in this process, which no sandbox confines.
    loader: loader && { projectCode: !sandbox, ...loader },
    permissions: permissions && {
      ...permissions,
      ask,
      // An ask rule beats every allow rule, grant and mode, and `npm test` runs the folder's code.
      ...(restricted && {
        mode: permissions.mode === 'plan' ? 'plan' : 'default',
        ask: [...ask, 'Bash', 'Edit'],
      }),
    },
  }
}

/** The top of the repository that a folder lies in. Never the home folder, or one above it. */
function repositoryAround(cwd: string, userHome: string): string[] {
  const holdsHome = (folder: string): boolean => join(userHome, sep).startsWith(join(folder, sep))
  for (let folder = cwd; !holdsHome(folder) && folder !== dirname(folder); folder = dirname(folder))
    if (existsSync(join(folder, '.git'))) return folder === cwd ? [] : [folder]
  return []
}
