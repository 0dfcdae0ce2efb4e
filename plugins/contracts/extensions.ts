import { defineService, type JsonObject } from 'taploop'

/** A package of skills, commands, agents, hooks and servers, in the `.claude-plugin` layout. */
export interface Bundle {
  /** What it brings is named `name:thing`. */
  readonly name: string
  /** Replaced as `${NAME}` in its text and settings, and exported to its processes. */
  readonly variables: Readonly<Record<string, string>>
}

/** Where extensions come from. A project's can run nothing unless the session is trusted. */
export interface Origin {
  /** The absolute path of a file or folder: in the workspace for a project, else on this machine. */
  readonly path: string
  readonly scope: 'user' | 'project'
  readonly bundle?: Bundle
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
