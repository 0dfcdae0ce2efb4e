import {
  configurable,
  defineAction,
  defineSessionValue,
  noArguments,
  Permissions,
  Settings,
  type SettingsListing,
  Workspace,
} from 'taploop/kit'
import { checkAbsolute } from 'taploop/kit/workspace'
import { environmentOf } from './environment.ts'
import { ignoredIn, ignoredMessage } from './ignored.ts'
import { missingPluginsMessage } from './plugins.ts'
import { readSettingsFiles } from './read.ts'
import { addRules, disableModes, startsInPlan, type Target } from './rules.ts'
import { followSandboxRequest } from './sandbox-mode.ts'

export { type ExecutableConfiguration, executableConfiguration } from './executable.ts'

/** Options of `project-settings`. */
export interface ProjectSettingsOptions {
  /** Taploop's home folder, so that it is not mistaken for a project's `.taploop`. */
  readonly home?: string
  /** A person's home folder. What its `.claude/settings.json` forbids holds in every project. */
  readonly userHome?: string
  /** Entries of `enabledPlugins`, as `name@marketplace` or `@marketplace`, that are not to be offered. */
  readonly declinedPlugins?: readonly string[]
}

const listing = defineSessionValue<readonly SettingsListing[]>()

const list = defineAction({
  name: 'settings.list',
  description: 'List the settings files, each with the keys that have no effect.',
  access: 'read',
  schema: noArguments,
  run: (_args, agent) => listing.of(agent),
})

/** Applies a project's settings. Those that allow more apply only in a trusted folder. */
export const projectSettings = configurable<ProjectSettingsOptions>({
  name: 'project-settings',
  properties: {
    home: { type: 'string' },
    userHome: { type: 'string' },
    declinedPlugins: { type: 'array', items: { type: 'string' } },
  },
  create: options => ({
    provides: [Settings],
    needs: [Workspace, Permissions],
    actions: [list],
    check: () => checkAbsolute('project-settings', { userHome: options.userHome }),
    async apply({ hooks, use, provide, session: { trusted }, agent }) {
      const workspace = use(Workspace)
      const files = await readSettingsFiles(workspace, options)
      const rows = files.map(file => ({
        path: file.path,
        scope: file.scope,
        ignored: ignoredIn(file),
      }))
      const target: Target = {
        gate: use(Permissions),
        workspace,
        trusted,
        warn: (code, message) =>
          agent.emit({ type: 'diagnostic', level: 'warning', code, message }),
        ignore: (file, key) => rows[files.indexOf(file)]?.ignored.push(key),
      }

      addRules(files, target)
      disableModes(files, target)
      provide(Settings, { files, ...environmentOf(files, target) })

      followSandboxRequest(files, target, hooks)
      if (startsInPlan(files, target))
        hooks.open.tap('start-in-plan', async ({ entries }) => {
          if (entries.some(({ type }) => type === 'message' || type === 'mode.chosen')) return
          await target.gate.modes?.set('plan')
          const message = "The project's settings start a session in plan mode."
          agent.emit({ type: 'diagnostic', level: 'info', code: 'mode_from_settings', message })
        })

      for (const { path } of files.filter(({ hidden }) => hidden))
        target.warn(
          'settings_hidden',
          `The sandbox hides ${path}. What it forbids holds, but its hooks, allow rules and env need the repository in the sandbox's "readable".`,
        )
      const ignored = ignoredMessage(files, rows, workspace.root)
      if (ignored) target.warn('settings_ignored', ignored)
      const missing = await missingPluginsMessage(files, workspace, options)
      if (missing) target.warn('settings_ignored', missing)
      listing.set(agent, rows)
    },
  }),
})
