import { defineService } from 'taploop'
import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Actions {
    'settings.list': { args: NoArguments; result: readonly SettingsListing[] }
  }
}

/** Names an MCP server by one of these. A URL may hold `*`. */
export interface ServerPattern {
  readonly serverName?: string
  readonly serverUrl?: string
  readonly serverCommand?: readonly string[]
}

/** What a settings file says of commands in a sandbox. */
export interface SandboxSettings {
  readonly enabled?: boolean
  readonly failIfUnavailable?: boolean
  readonly autoAllowBashIfSandboxed?: boolean
  readonly allowUnsandboxedCommands?: boolean
  readonly filesystem?: Readonly<Partial<Record<'denyRead' | 'allowRead' | 'denyWrite', string[]>>>
  readonly network?: { readonly deniedDomains?: readonly string[] }
  readonly credentials?: {
    readonly files?: readonly { readonly path: string }[]
    readonly envVars?: readonly { readonly name: string }[]
  }
}

/** The keys of a settings file that Taploop uses, under Claude Code's names. */
export interface SettingsValues {
  readonly permissions?: Readonly<Partial<Record<'allow' | 'ask' | 'deny', readonly string[]>>> & {
    readonly defaultMode?: string
    readonly disableBypassPermissionsMode?: 'disable' | boolean
    readonly disableAutoMode?: 'disable' | boolean
  }
  readonly env?: Readonly<Record<string, unknown>>
  readonly sandbox?: SandboxSettings
  readonly disableAutoMode?: 'disable' | boolean
  readonly disableAllHooks?: boolean
  readonly allowedHttpHookUrls?: readonly string[]
  readonly httpHookAllowedEnvVars?: readonly string[]
  readonly disableSkillShellExecution?: boolean
  readonly skillOverrides?: Readonly<Record<string, string>>
  readonly disabledMcpjsonServers?: readonly string[]
  readonly deniedMcpServers?: readonly ServerPattern[]
  readonly allowedMcpServers?: readonly ServerPattern[]
}

/** A project's settings file, or the user's `~/.claude/settings.json`. */
export interface SettingsFile {
  readonly path: string
  readonly scope: 'user' | 'project'
  /** The folder that its relative paths start from. */
  readonly anchor: string
  readonly values: SettingsValues
  /** It lies outside the sandbox, so it has no allow rules and no `env` here. */
  readonly hidden?: boolean
}

/** A row of `settings.list`. */
export interface SettingsListing extends Pick<SettingsFile, 'path' | 'scope'> {
  /** The keys that have no effect, such as `model` or `permissions.additionalDirectories`. */
  readonly ignored: readonly string[]
}

/** The settings files of a session, as they were when it opened. */
export interface SettingsService {
  /** The lowest precedence first. Obey what widens only if the session is trusted. */
  readonly files: readonly SettingsFile[]
  /** The variables that the project adds to the workspace's. Empty unless it is trusted. */
  readonly env: Readonly<Record<string, string>>
  /** The whole environment of the agent's commands: with those, and less any that are withheld. */
  readonly commandEnv: Readonly<Record<string, string>>
}

/** The session service by which other plugins obey the settings files. */
export const Settings = defineService<SettingsService>('settings', 'Add projectSettings().')
