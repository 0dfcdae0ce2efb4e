import { defineService, type JsonObject } from 'taploop'
import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Entries {
    /** The model was given this text of a skill. */
    'skill.loaded': { readonly name: string; readonly text: string }
  }
  interface Actions {
    /** A file with `paths` is given to the model once it touches a file that matches one. */
    'instructions.list': {
      args: NoArguments
      result: readonly { readonly path: string; readonly paths?: readonly string[] }[]
    }
    'skill.list': { args: NoArguments; result: readonly MarkdownListing[] }
    'skill.reload': { args: NoArguments; result: readonly MarkdownListing[] }
    'command-file.list': { args: NoArguments; result: readonly MarkdownListing[] }
    'command-file.reload': { args: NoArguments; result: readonly MarkdownListing[] }
    'agent-file.list': { args: NoArguments; result: readonly MarkdownListing[] }
    'agent-file.reload': { args: NoArguments; result: readonly MarkdownListing[] }
  }
}

/** A package of skills, commands, agents, hooks and servers, in the `.claude-plugin` layout. */
export interface Bundle {
  /** What it brings is named `name:thing`. */
  readonly name: string
  /** Replaced as `${NAME}` in its text and settings, and exported to its processes. */
  readonly variables: Readonly<Record<string, string>>
  /** The variables that must stay out of what a model reads. */
  readonly secrets?: readonly string[]
}

/** Where extensions come from. A project's can run nothing unless the session is trusted. */
export interface Origin {
  /** The absolute path of a file or folder: in the workspace for a project, else on this machine. */
  readonly path: string
  readonly scope: 'user' | 'project'
  readonly bundle?: Bundle
}

/** A row of `skill.list`, `command-file.list` or `agent-file.list`. */
export interface MarkdownListing {
  readonly name?: string
  readonly description?: string
  readonly status: 'loaded' | 'shadowed' | 'skipped'
  readonly path: string
  readonly scope: Origin['scope'] | 'built-in'
  readonly bundle?: string
  /** Why it is not loaded or, if it is, which parts were repaired or have no effect. */
  readonly reasons: readonly string[]
}

/** Takes in a Markdown file or a folder of them. They are there by the next input or step. */
export interface MarkdownRegistry {
  /** Returns a function that takes them away. What is skipped raises a `diagnostic`. */
  add(origin: Origin): () => void
}

/** Takes in the parsed contents of a settings file. They count from the next input or step. */
export interface SettingsRegistry {
  /** Returns a function that takes them away. What is skipped raises a `diagnostic`. */
  add(settings: JsonObject, origin: Origin): () => void
}

/** Where hooks that cannot run are written. */
export interface UnusableHooks extends Pick<Origin, 'path' | 'scope'> {
  /** Why they cannot run, for the person who is asked. */
  readonly reason: string
  /** The only kind of sub-agent whose calls they were to check. */
  readonly agentType?: string
}

/** Takes in command hooks. */
export interface HookRegistry extends SettingsRegistry {
  /** Runs none of these hooks, and has each call ask that one would check. Returns what ends that. */
  askInstead?(settings: JsonObject, hooks: UnusableHooks): () => void
}

/** Takes a skill's folder, or a folder of skills. */
export const Skills = defineService<MarkdownRegistry>('skills', 'Add skills().', ['add'])

/** Takes slash commands that are written in Markdown. */
export const CommandFiles = defineService<MarkdownRegistry>('command-files', 'Add commands().', [
  'add',
])

/** Takes sub-agent definitions that are written in Markdown. */
export const AgentFiles = defineService<MarkdownRegistry>('agent-files', 'Add agentFiles().', [
  'add',
])

/** Takes `{ hooks: { Event: [...] } }`. */
export const CommandHooks = defineService<HookRegistry>('command-hooks', 'Add commandHooks().', [
  'add',
  'askInstead',
])

/** Takes what `.mcp.json` holds, with or without its `mcpServers` wrapper. */
export const McpServers = defineService<SettingsRegistry>('mcp', 'Add mcp().', ['add'])

/** Takes what `.lsp.json` holds, with or without an `lspServers` wrapper. */
export const LanguageServers = defineService<SettingsRegistry>('lsp', 'Add lsp().', ['add'])
