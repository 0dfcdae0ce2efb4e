import type { JsonObject, Plugin } from 'taploop'
import { misconfigured } from 'taploop/kit'
import { background } from './agents/background/index.ts'
import { cron } from './agents/cron/index.ts'
import { subagents } from './agents/subagents/index.ts'
import { todos } from './agents/todos/index.ts'
import { worktrees } from './agents/worktrees/index.ts'
import { compaction } from './context/compaction/index.ts'
import { instructions } from './context/instructions/index.ts'
import { masking } from './context/masking/index.ts'
import { mentions } from './context/mentions/index.ts'
import { recall } from './context/recall/index.ts'
import { systemPrompt } from './context/system-prompt/index.ts'
import { agentFiles } from './ecosystem/agent-files/index.ts'
import { commandHooks } from './ecosystem/command-hooks/index.ts'
import { commands } from './ecosystem/commands/index.ts'
import { liveChange } from './ecosystem/live-change/index.ts'
import { loader } from './ecosystem/loader/index.ts'
import type { Inherit } from './ecosystem/loader/inherit.ts'
import { lsp } from './ecosystem/lsp/index.ts'
import { mcp } from './ecosystem/mcp/index.ts'
import { skills } from './ecosystem/skills/index.ts'
import { anthropic, models, openai, openaiCompatible } from './models/index.ts'
import { retry } from './models/retry/index.ts'
import {
  permissionEdit,
  permissionMcp,
  permissionRead,
  permissionShell,
  permissionSkill,
  permissions,
  permissionWeb,
} from './permissions/index.ts'
import { planMode } from './permissions/plan-mode/index.ts'
import { projectSettings } from './permissions/project-settings/index.ts'
import { access } from './session/access/index.ts'
import { budget } from './session/budget/index.ts'
import { checkpoints } from './session/checkpoints/index.ts'
import { interruptions } from './session/interruptions/index.ts'
import { queue } from './session/queue/index.ts'
import { slashCommands } from './session/slash-commands/index.ts'
import { storage } from './session/storage/index.ts'
import { store } from './session/store/index.ts'
import { structuredOutput } from './session/structured-output/index.ts'
import { tenancy } from './session/tenancy/index.ts'
import { transcript } from './session/transcript/index.ts'
import { ui } from './session/ui/index.ts'
import { askUser } from './tools/ask-user/index.ts'
import { files } from './tools/files/index.ts'
import { notebook } from './tools/notebook/index.ts'
import { outputFiles } from './tools/output-files/index.ts'
import { search } from './tools/search/index.ts'
import { shell } from './tools/shell/index.ts'
import { tools } from './tools/tools/index.ts'
import { webFetch } from './tools/web-fetch/index.ts'
import { webSearch } from './tools/web-search/index.ts'
import { confinement } from './workspace/confinement/index.ts'
import { sandbox } from './workspace/sandbox/index.ts'
import { workspace } from './workspace/workspace/index.ts'

const preset = {
  store,
  storage,
  tenancy,
  interruptions,
  queue,
  'slash-commands': slashCommands,
  access,
  transcript,
  ui,
  models,
  anthropic,
  openai,
  'openai-compatible': openaiCompatible,
  retry,
  budget,
  workspace,
  sandbox,
  confinement,
  tools,
  files,
  notebook,
  search,
  shell,
  'output-files': outputFiles,
  background,
  'web-fetch': webFetch,
  'web-search': webSearch,
  permissions,
  'permission-read': permissionRead,
  'permission-edit': permissionEdit,
  'permission-shell': permissionShell,
  'permission-skill': permissionSkill,
  'permission-mcp': permissionMcp,
  'permission-web': permissionWeb,
  'plan-mode': planMode,
  'project-settings': projectSettings,
  'system-prompt': systemPrompt,
  instructions,
  subagents,
  worktrees,
  mcp,
  lsp,
  skills,
  commands,
  'agent-files': agentFiles,
  compaction,
  recall,
  masking,
  mentions,
  todos,
  'ask-user': askUser,
  'structured-output': structuredOutput,
  checkpoints,
  cron,
  'command-hooks': commandHooks,
  'live-change': liveChange,
  loader,
}

type Preset = typeof preset

/** `home`, and under each plugin's name its options, or `false` to leave it out. */
export type DefaultOptions = {
  /** The absolute path of the folder for sessions, grants and user files. Omitted: memory only. */
  readonly home?: string
  /** A person's home folder, whose `.claude` and `.agents` hold their skills and rules. Omitted: none. */
  readonly userHome?: string
} & { readonly [Name in keyof Preset]?: Parameters<Preset[Name]>[0] | false }

/** The plugins of a complete coding agent. `sandbox` and `cron` are off unless they are given. */
export function defaultPlugins(options: DefaultOptions = {}): Plugin[] {
  const { home: _home, userHome: _userHome, ...byName } = options
  const unknown = Object.keys(byName).find(name => !Object.hasOwn(preset, name))
  if (unknown !== undefined) {
    const names = Object.keys(preset).join(', ')
    return [
      misconfigured(
        unknown,
        `No default plugin is named "${unknown}". They are: ${names}. An installed plugin's options go in loader.options.`,
      ),
    ]
  }
  return [...presetOptions(options)].flatMap(([name, own]) =>
    own === false ? [] : preset[name as keyof Preset](own as never),
  )
}

/** What each default plugin is made with, or `false` for one that is left out. */
export function presetOptions({ home, userHome, ...byName }: DefaultOptions): Map<string, unknown> {
  const { cron = false } = byName
  const chosen = { ...byName, cron, ...workspaceOrSandbox(byName), ...webUnlessConfined(byName) }
  const optionsOf = (name: keyof Preset): unknown => {
    const options: unknown = chosen[name]
    if (options !== undefined && options?.constructor !== Object) return options
    const merged: Record<string, unknown> = { ...(options as object) }
    for (const [key, folder] of Object.entries({ home, userHome }))
      if (key in (preset[name].schema.properties as object)) merged[key] ??= folder
    return options || Object.values(merged).some(value => value !== undefined) ? merged : undefined
  }
  return new Map(Object.keys(preset).map(name => [name, optionsOf(name as keyof Preset)]))
}

/**
 * For `loadPlugins`: what a replacement takes over from the plugin of a name. `written` is the part
 * of `options` that the user wrote, which is never dropped without a word.
 */
export function inheritedOptions(options: DefaultOptions, written = options): Inherit {
  const { home, userHome, workspace } = options
  const byName = presetOptions(options).set('workspace', workspace)
  const forbidding = ['deny', 'ask', 'maxMode']
  if (written.permissions && written.permissions.mode === 'plan') forbidding.push('mode')
  return name => ({
    options: { home, userHome, ...(byName.get(name) as object) } as JsonObject,
    written: namesSet(written[name as keyof Preset]),
    protections: name === 'permissions' ? forbidding : [],
  })
}

/** The names of the options that have a value. An empty list is none. */
export function namesSet(options: object | false | undefined): string[] {
  return Object.entries(options || {})
    .filter(([, value]) => value !== undefined && !(Array.isArray(value) && value.length === 0))
    .map(([name]) => name)
}

/** `sandbox` is off unless it is given. Then it takes the place of `workspace`, and its options. */
function workspaceOrSandbox({ workspace, sandbox = false }: DefaultOptions): DefaultOptions {
  if (sandbox === false) return { sandbox }
  // Options that are not an object are left for `sandbox` to refuse.
  if (!workspace || sandbox?.constructor !== Object) return { workspace: false }
  const env = { ...workspace.env, ...sandbox.env }
  return { workspace: false, sandbox: { ...workspace, ...sandbox, env } }
}

/** The tools for the web run in the engine, and would be a way out of a sandbox that has no network. */
function webUnlessConfined(options: DefaultOptions): DefaultOptions {
  const { sandbox, 'web-fetch': fetch, 'web-search': search = false } = options
  // Whoever turns off the one means to keep the agent from the web.
  const isOff = (sandbox && !sandbox.network) || fetch === false
  return isOff ? { 'web-fetch': fetch ?? false, 'web-search': search } : {}
}
