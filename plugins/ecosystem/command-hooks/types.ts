import type { Agent, JsonObject } from 'taploop'
import type { HookEvent } from 'taploop/kit'

/** For each event, the input field that its matchers are tried on. */
export const matchedOn: Readonly<Record<HookEvent, string | undefined>> = {
  PreToolUse: 'tool_name',
  PermissionRequest: 'tool_name',
  PostToolUse: 'tool_name',
  PostToolUseFailure: 'tool_name',
  UserPromptSubmit: undefined,
  Stop: undefined,
  SubagentStop: 'agent_type',
  SessionStart: 'source',
  SubagentStart: 'agent_type',
  PreCompact: 'trigger',
  PostCompact: 'trigger',
  SessionEnd: 'reason',
  Notification: 'notification_type',
  PostToolBatch: undefined,
  PermissionDenied: 'tool_name',
  UserPromptExpansion: 'command_name',
  StopFailure: 'error',
  Interrupt: undefined,
  TaskCreated: undefined,
  TaskCompleted: undefined,
  CwdChanged: undefined,
  PostModelSwitch: 'to_model',
}

/** Where nothing can be blocked, the reason goes to the user. */
export const unblockable: readonly HookEvent[] = [
  'SessionStart',
  'SubagentStart',
  'PostCompact',
  'SessionEnd',
  'Notification',
  'PermissionDenied',
  'StopFailure',
  'Interrupt',
  'CwdChanged',
  'PostModelSwitch',
]

/** Claude Code's other events, each with the reason why it never fires. */
export const neverFired: Readonly<Record<string, string>> = {
  Setup: 'Taploop has no --init run. Use SessionStart',
  ConfigChange: 'Taploop reads settings only when a session opens',
  FileChanged: 'Taploop watches no files for hooks. Use PostToolUse',
  InstructionsLoaded: 'Taploop does not tell hooks which instructions it reads',
  PreModelSwitch: 'A hook cannot stop a change of model. Use PostModelSwitch',
  Elicitation: "Only a person answers an MCP server's questions. Use Notification",
  ElicitationResult: "A person's answers to an MCP server are not shown to hooks",
  MessageDisplay: 'Each client draws replies by itself',
  TeammateIdle: 'Taploop has no agent teams. Use SubagentStop',
  WorktreeCreate: 'Taploop makes its work trees itself. Use SubagentStart',
  WorktreeRemove: 'Taploop removes its work trees itself. Use SubagentStop',
  DirectoryAdded: 'A session has one folder',
}

/** Whether an event's hooks decide if a call runs. */
export function isGuard(event: HookEvent): boolean {
  return event === 'PreToolUse' || event === 'PermissionRequest'
}

/** A handler that starts a process. */
export interface CommandProgram {
  readonly type: 'command'
  readonly command: string
  readonly args?: readonly string[]
}

/** A handler that posts to a server. */
export interface HttpProgram {
  readonly type: 'http'
  readonly url: string
  readonly headers: Readonly<Record<string, string>>
  readonly allowedEnvVars: readonly string[]
}

/** A handler that asks a model. */
export interface PromptProgram {
  readonly type: 'prompt'
  readonly prompt: string
  readonly model?: string
}

/** What a handler runs. */
export type Program = CommandProgram | HttpProgram | PromptProgram

/** When and how a handler runs. */
export interface Handler {
  readonly continueOnBlock?: boolean
  readonly timeout?: number
  readonly if?: string
  readonly async?: boolean
  readonly asyncRewake?: boolean
  readonly once?: boolean
  readonly statusMessage?: string
  readonly onFailure?: 'continue' | 'block'
}

/** Where hooks come from, and what their processes are told of it. */
export interface Source {
  readonly origin: string
  /** Its hooks run in `CLAUDE_PROJECT_DIR`. */
  readonly variables: Readonly<Record<string, string>>
  /** Its hooks are only for this kind of sub-agent. */
  readonly agentType?: string
}

/** How a name fits a matcher. Only after an exact fit can a hook allow a call. */
export type Fit =
  | { readonly type: 'exact' | 'loose' }
  /** The matcher is written as permission rules, one of which the call must match. */
  | { readonly type: 'rules'; readonly rules: readonly string[] }

/** A handler that is in force. */
export type Hook = Program & Handler & Source & Placed

interface Placed {
  /** The same for identical hooks, wherever they are written. */
  readonly id: string
  readonly event: HookEvent
  readonly matcher: string
  /** Its `if` is no rule, so it runs for every call, and can allow none. */
  readonly faultyIf: boolean
  /** Why it cannot run. It fails whenever it would. */
  readonly fault?: string
  /** What is wrong with it, although its meaning is plain. */
  readonly mistakes: readonly string[]
  fit(subject: string): Fit | undefined
}

/** How a hook went wrong. */
export interface Failure {
  /**
   * `unfinished`: it could not start, or was stopped. `error`: it complained, or its answer cannot
   * be read. `silent`: it only left a code, as `grep … && exit 2` does when it finds nothing.
   */
  readonly type: 'unfinished' | 'error' | 'silent'
  readonly reason: string
}

/** What one hook answered. */
export interface Answer {
  /** Why it blocks. What that means depends on the event. */
  readonly block?: string
  /** Why the turn is to end. */
  readonly stop?: string
  readonly context?: string
  readonly message?: string
  /** How it went wrong. */
  readonly failure?: Failure
  /** The turn ended before it had answered. */
  readonly cutShort?: boolean
  /** The id of the hook, if it asks only because it failed. */
  readonly failedHook?: string
  /** A mistake whose meaning was plain. */
  readonly mistake?: string
  readonly decision?: 'allow' | 'ask' | 'defer' | 'deny'
  readonly reason?: string
  readonly input?: JsonObject
  readonly output?: string
}

/** The agent that an event is about, and what ends its hooks. */
export interface Scope {
  readonly agent: Agent
  readonly signal: AbortSignal
  /** Narrows the hooks that match. A throw is a failure of that hook. */
  admits?(hook: Hook, fit: Fit): boolean | Promise<boolean>
  /** Whether this hook's `allow` counts. */
  mayAllow?(hook: Hook): Promise<boolean>
}
