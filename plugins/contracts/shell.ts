import { type ActiveAgent, type Awaitable, defineService, type Result } from 'taploop'

declare module 'taploop' {
  interface Events {
    /** The main agent's next call is the person's own command, from `shell.run`. */
    'shell.typed': Record<never, never>
  }
  interface Actions {
    /** `null`: it was interrupted before it began. */
    'shell.run': { args: { readonly command: string }; result: Result | null }
    /** Without `callId`, the latest command that the main agent waits for. */
    'shell.background': { args: { readonly callId?: string }; result: { readonly taskId: string } }
  }
}

/** Variables by name. One that is `undefined` is not set. */
export type Variables = Readonly<Record<string, string | undefined>>

/** How `addEnv` treats its variables. */
export interface VariableOptions {
  /**
   * Whether their values become `[REDACTED:NAME]` in what commands print. Default: those of eight
   * characters or more whose name has a word such as `TOKEN`, `SECRET`, `PASSWORD` or `KEY`.
   */
  readonly secret?: boolean
  /**
   * Allows variables that choose a program or its configuration, such as `PATH`, `GIT_DIR` and
   * `NODE_OPTIONS`. You vouch that `ls` and `git status`, which pass unasked, still only read.
   */
  readonly unsafe?: boolean
}

/** The shell that runs the agent's commands. */
export interface ShellService {
  /**
   * Gives every command of `Bash` these variables, and leaves the line that the gate judges as it
   * is. A function is asked before each command. A variable that is not allowed throws
   * `invalid_variable`. Returns a function that takes them away.
   */
  addEnv(
    variables: Variables | ((agent: ActiveAgent) => Awaitable<Variables>),
    options?: VariableOptions,
  ): () => void
  /** Puts an absolute folder at the end of `PATH`, where it hides no program. Returns an undo. */
  addPath?(folder: string): () => void
}

/** The session service of the tool `Bash`. */
export const Shell = defineService<ShellService>('shell', 'Add shell().', ['addEnv', 'addPath'])
