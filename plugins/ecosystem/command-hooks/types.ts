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
}

/** Whether an event's hooks decide if a call runs. */
export function isGuard(event: HookEvent): boolean {
  return event === 'PreToolUse' || event === 'PermissionRequest'
}

/** A handler, as settings give it. */
export interface Handler {
  readonly command: string
  readonly args?: readonly string[]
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
export interface Hook extends Handler, Source {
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
