import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Events {
    /** A command hook that has a `statusMessage` has started. */
    'hook.status': { readonly event: HookEvent; readonly text: string }
    /** A command hook has a message for the user, which the model does not see. */
    'hook.message': { readonly event: HookEvent; readonly text: string }
  }
  interface Actions {
    'hook.list': { args: NoArguments; result: HookList }
  }
}

/** An event that command hooks can name. */
export type HookEvent =
  | 'PreToolUse'
  | 'PermissionRequest'
  | 'PostToolUse'
  | 'PostToolUseFailure'
  | 'UserPromptSubmit'
  | 'Stop'
  | 'SubagentStop'
  | 'SessionStart'
  | 'SubagentStart'
  | 'PreCompact'
  | 'PostCompact'
  | 'SessionEnd'
  | 'Notification'
  | 'PostToolBatch'
  | 'PermissionDenied'
  | 'UserPromptExpansion'
  | 'StopFailure'
  | 'Interrupt'
  | 'TaskCreated'
  | 'TaskCompleted'
  | 'CwdChanged'
  | 'PostModelSwitch'

/** What `hook.list` answers. */
export interface HookList {
  readonly hooks: readonly {
    readonly origin: string
    readonly event: HookEvent
    readonly matcher: string
    /** Absent for a command. */
    readonly type?: 'http' | 'prompt'
    /** For the other types, the URL without its query, or the start of the prompt. */
    readonly command: string
    readonly args?: readonly string[]
    readonly if?: string
  }[]
  readonly skipped: readonly SkippedHook[]
}

/** Something in the settings that will not run. */
export interface SkippedHook {
  readonly origin: string
  readonly event?: string
  readonly reason: string
}
