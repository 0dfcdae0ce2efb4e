import type { SessionContext } from 'taploop'
import {
  CommandHooks,
  Commands,
  Compaction,
  configurable,
  defineAction,
  defineSessionValue,
  HostProxy,
  Models,
  matchesWildcard,
  noArguments,
  type Origin,
  Permissions,
  Settings,
  Shell,
  Tools,
  Ui,
  Workspace,
} from 'taploop/kit'
import { projectFolderOf } from 'taploop/kit/ecosystem'
import { tapBatches, todoLists } from './batches.ts'
import { tapCalls } from './calls.ts'
import type { Limits } from './definitions.ts'
import { tapCompaction, tapLifetime } from './lifetime.ts'
import { tapObservers } from './observing.ts'
import { tapCommands, tapPrompts } from './prompts.ts'
import { Registry } from './registry.ts'
import { Runner } from './runner.ts'
import { addOwn, addProject, type CommandHooksOptions } from './settings.ts'
import { showStatusLine, totals } from './status-line.ts'
import { tapStopping } from './stopping.ts'

export type { CommandHooksOptions }

const registries = defineSessionValue<Registry>()

const list = defineAction({
  name: 'hook.list',
  description: 'List the command hooks.',
  access: 'read',
  schema: noArguments,
  run: (_args, agent) => registries.of(agent).list(),
})

/** Runs command hooks: shell commands that settings and bundles attach to events. */
export const commandHooks = configurable<CommandHooksOptions>({
  name: 'command-hooks',
  properties: {
    hooks: { type: 'object' },
    statusLine: { type: 'object' },
    fromClaudeCode: { type: 'boolean' },
    home: { type: 'string' },
  },
  create: options => ({
    provides: [CommandHooks],
    needs: [Workspace, Tools],
    uses: [Permissions, Commands, Compaction, Settings, Shell, Models, Ui, HostProxy],
    state: [todoLists, totals],
    actions: [list],
    apply(context) {
      const { hooks, session, agent, provide, use, optional } = context
      const workspace = use(Workspace)
      const gate = optional(Permissions)
      const registry = registries.set(
        agent,
        new Registry(agent, session.trusted, scope => limitsOf(context, scope)),
      )
      registry.disabledBy = optional(Settings)?.files.find(
        each => each.values.disableAllHooks,
      )?.path
      const runner = new Runner(registry, context)

      const start = tapLifetime(context, runner)
      tapPrompts(context, runner, start)
      // These keep no track of what went before, so a session with no hook does without them.
      registry.onFirst(() => {
        tapCalls(context, runner, gate)
        tapBatches(context, runner)
        tapStopping(context, runner)
        tapCommands(context, runner)
        tapObservers(context, runner)
        tapCompaction(context, runner)
        // By this, a script that a command starts tells its hooks which session it is for.
        optional(Shell)?.addEnv({ CLAUDE_CODE_SESSION_ID: session.id }, { secret: false })
      })

      const variables = { CLAUDE_PROJECT_DIR: workspace.root }
      const ownLine = addOwn(context, registry, options)
      hooks.open.tap('project-hooks', async () => {
        const line = (await addProject(context, registry, options.home)) ?? ownLine
        if (line) showStatusLine(context, runner, line)
      })
      provide(CommandHooks, {
        add(settings, { path, scope, bundle }) {
          const folder = scope === 'project' && projectFolderOf(path, workspace.root)
          const variables = { ...bundle?.variables, ...(folder && { CLAUDE_PROJECT_DIR: folder }) }
          return registry.add(settings, scope, { origin: path, variables })
        },
        askInstead: (settings, { path, scope, reason, agentType }) =>
          registry.addUnusable(settings, scope, { origin: path, variables, agentType }, reason),
      })
    },
  }),
})

function limitsOf({ use, optional }: SessionContext, scope: Origin['scope']): Limits {
  return {
    isRule: text => optional(Permissions)?.isRule?.(text) ?? true,
    refusalOf(url) {
      if (scope !== 'user' && !use(Workspace).local)
        return 'Its request would be made outside the sandbox or workspace. Only your own hooks may do that'
      const { href } = new URL(url)
      const forbidding = optional(Settings)?.files.find(({ values }) =>
        values.allowedHttpHookUrls?.every(each => !matchesWildcard(each, href) && each !== url),
      )
      return forbidding && `The allowedHttpHookUrls in ${forbidding.path} leave its URL out`
    },
  }
}
