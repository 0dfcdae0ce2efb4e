import type { DefaultOptions } from 'taploop/plugins'
import { localOptions, repositoryAbove } from '../../common/setup/settings.ts'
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

/** The user's settings, with what the editor adds to them. */
export function optionsFor(
  settings: DefaultOptions,
  { env, userHome, restricted }: SessionContext,
  cwd?: string,
): DefaultOptions {
  const { permissions = {} } = settings
  const inherited = Object.entries(env).filter(([name]) => !hostVariables.test(name))
  const ask = [...(permissions === false ? [] : (permissions.ask ?? [])), ...editorFiles]
  return {
    ...localOptions(settings, Object.fromEntries(inherited), cwd && repositoryAbove(cwd, userHome)),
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
