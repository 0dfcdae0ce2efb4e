import type { JsonObject, SessionContext } from 'taploop'
import { Settings, Workspace } from 'taploop/kit'
import { hooksIn, projectSettingsFiles } from 'taploop/kit/ecosystem'
import type { Registry } from './registry.ts'
import type { StatusLine } from './status-line.ts'

/** Options of `commandHooks`. */
export interface CommandHooksOptions {
  /** `{ Event: [{ matcher, hooks: [handler] }] }`. These run in every folder, trusted or not. */
  readonly hooks?: JsonObject
  /** `{ type: "command", command }`, whose output the status line shows. */
  readonly statusLine?: JsonObject
  /**
   * Whether the hooks and `statusLine` in `~/.claude/settings.json` run. Default: they do not, and
   * a warning says so.
   */
  readonly fromClaudeCode?: boolean
  /** Taploop's home folder, so that it is not mistaken for a project's `.taploop`. */
  readonly home?: string
}

const outsideSandbox = 'The sandbox hides it. Add its repository to "readable"'
const undecided =
  'They wait for your consent. Start taploop in a terminal to be asked, or set "command-hooks": { "fromClaudeCode": true } (or false) in its settings.'

/** Adds the user's own hooks, and gives their status line. */
export function addOwn(
  { use, optional }: SessionContext,
  registry: Registry,
  { hooks, statusLine, fromClaudeCode }: CommandHooksOptions,
): StatusLine | undefined {
  const variables = { CLAUDE_PROJECT_DIR: use(Workspace).root }
  const own = { origin: 'the options of command-hooks', variables }
  if (hooks) registry.add({ hooks }, 'user', own)
  const line = statusLine && { ...own, written: statusLine }

  const file = optional(Settings)?.files.find(({ scope }) => scope === 'user')
  if (!file || file.values.disableAllHooks || fromClaudeCode === false) return line
  const [values, source] = [file.values as JsonObject, { origin: file.path, variables }]
  if (!fromClaudeCode) {
    if (values.statusLine || hooksIn(values).length > 0)
      registry.skip(file.path, values, 'settings_ignored', undecided)
    return line
  }
  registry.add(values, 'user', source)
  return line ?? (values.statusLine ? { ...source, written: values.statusLine } : undefined)
}

/**
 * Adds the project's hooks, and gives its status line. A file that cannot be read throws, since a
 * hook that blocks would be lost with it.
 */
export async function addProject(
  { use, session }: SessionContext,
  registry: Registry,
  home: string | undefined,
): Promise<StatusLine | undefined> {
  let line: StatusLine | undefined
  for (const file of await projectSettingsFiles(use(Workspace), home)) {
    const { path: origin, anchor, values, hidden } = file
    if (values.disableAllHooks === true) registry.disabledBy = origin
    const source = { origin, variables: { CLAUDE_PROJECT_DIR: anchor } }
    if (hidden && session.trusted) registry.addUnusable(values, 'project', source, outsideSandbox)
    else registry.add(values, 'project', source)
    if (values.statusLine && session.trusted && !hidden)
      line = { ...source, written: values.statusLine }
  }
  return registry.disabledBy ? undefined : line
}
