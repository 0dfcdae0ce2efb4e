import { TaploopError } from 'taploop'
import type { PermissionsService, RuleSource, SettingsFile, WorkspaceService } from 'taploop/kit'
import { allowsCommands, sandboxAskedBy, sandboxRules } from './sandbox.ts'

/** The session that the files are for. */
export interface Target {
  readonly gate: PermissionsService
  readonly workspace: WorkspaceService
  readonly trusted: boolean
  warn(code: string, message: string): void
  /** Records a key that has no effect in this session. */
  ignore(file: SettingsFile, key: string): void
}

/** Each call is judged against all of them, on a thread that other tenants share. */
const maxRefusing = 2000

/** One text may list several rules. */
const countOf = (text: string): number => text.replace(/\([^()]*\)/g, '').split(/[\s,]+/).length

/** Gives the gate each file's rules: deny and ask always, and a trusted project's allow rules. */
export function addRules(files: readonly SettingsFile[], target: Target): void {
  const { gate, workspace, trusted, warn, ignore } = target
  const askedBy = sandboxAskedBy(files, trusted)
  // A confined command needs no allow rule, so these would only let one out of the sandbox.
  const isWithheld = (rule: string): boolean =>
    askedBy !== undefined && !workspace.sandboxed && allowsCommands(rule)
  let refusing = 0
  function add(source: RuleSource): void {
    for (const text of [source.ask ?? [], source.deny ?? []].flat()) refusing += countOf(text)
    if (refusing > maxRefusing)
      throw new TaploopError(
        'invalid_settings',
        `With ${source.origin}, the settings have over ${maxRefusing} deny and ask rules. Join some with wildcards.`,
      )
    gate.addRules(source)
  }

  for (const file of files) {
    const { path: origin, scope, anchor, values } = file
    const { allow: written = [], ask, deny } = values.permissions ?? {}
    const allow = scope === 'project' ? written : []
    if (!trusted && allow.length > 0)
      warn(
        'folder_untrusted',
        `The allow rules in ${origin} wait until the folder is trusted (--trust on the command line).`,
      )
    const granted = trusted ? allow.filter(rule => !isWithheld(rule)) : []
    add({ allow: granted, ask, deny, anchor, origin })

    // Claude Code anchors a local file's `/x` where it was started, wherever the file lies.
    if (origin.endsWith('.local.json') && anchor !== workspace.root) {
      const anchored = (rules: readonly string[] = []): string[] =>
        rules.filter(rule => /\(\/(?!\/)/.test(rule))
      add({ ask: anchored(ask), deny: anchored(deny), origin })
    }
    if (!askedBy) continue
    const { reopened, ...rules } = sandboxRules(file, files, workspace)
    add({ ...rules, origin })
    for (const path of reopened) ignore(file, `sandbox.filesystem.denyRead (${path})`)
  }
}

/** Turns off the modes that any file disables. */
export function disableModes(files: readonly SettingsFile[], { gate, warn, ignore }: Target): void {
  const { modes } = gate
  for (const file of files) {
    const { permissions, disableAutoMode } = file.values
    const switches = [
      [
        'bypass',
        'permissions.disableBypassPermissionsMode',
        permissions?.disableBypassPermissionsMode,
      ],
      ['auto', 'permissions.disableAutoMode', permissions?.disableAutoMode],
      ['auto', 'disableAutoMode', disableAutoMode],
    ] as const
    for (const [mode, key] of switches.filter(([, , isSet]) => isSet)) {
      const reason = `The mode ${mode} is turned off by ${key} in ${file.path}.`
      if (!modes?.disable) ignore(file, key)
      else if (modes.current === mode) warn('mode_disabled', `${reason} The mode is default.`)
      modes?.disable?.(mode, reason)
    }
  }
}

/** Whether a new session is to start by planning. Any mode but `default` was the user's choice. */
export function startsInPlan(files: readonly SettingsFile[], { gate, ignore }: Target): boolean {
  const file = files.findLast(
    ({ scope, values }) => scope === 'project' && values.permissions?.defaultMode,
  )
  if (!file) return false
  const current = gate.modes?.current
  const wanted = file.values.permissions?.defaultMode
  if (wanted === 'plan' && current === 'default') return true
  const spelled = wanted?.replace('manual', 'default').replace('acceptEdits', 'accept-edits')
  if (spelled !== current) ignore(file, 'permissions.defaultMode')
  return false
}
