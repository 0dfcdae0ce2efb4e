import {
  type ActiveAgent,
  type Awaitable,
  type Content,
  defineService,
  type TextPart,
} from 'taploop'
import type { Access, DeclaredAccess, ListedAccess } from './access.ts'
import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Actions {
    'command.list': { args: NoArguments; result: CommandInfo[] }
    'command.access': { args: { readonly text: string }; result: { readonly access: Access } }
  }
}

/** Something that a person runs by typing `/name`. It has a turn of its own. */
export interface Command {
  /** Without the slash. */
  readonly name: string
  /** One line, for `/help`. */
  readonly description: string
  /** A function is given the words after the name, and must change nothing. Default: `admin`. */
  readonly access?: DeclaredAccess<string>
  /** Such as `[name]`. */
  readonly argumentHint?: string
  /** How it is listed in a session without `admin`, if only some of its arguments need that. */
  readonly withoutAdmin?: Pick<Command, 'description' | 'argumentHint'>
  /** Refuse words after the name, which were more likely meant for the model. */
  readonly noArguments?: boolean
  /** Another command may have its name, and is then run and listed in its place. */
  readonly replaceable?: boolean
  /**
   * Return words for the person, and the turn is done. Or append a message and return nothing, and
   * the model answers it. A throw fails the turn. `parts` is `args` as it was sent: pass that on to
   * the model, so that what is `literal` stays so.
   */
  run(args: string, agent: ActiveAgent, parts: readonly TextPart[]): Awaitable<string | void>
}

/** A command, as `command.list` gives it. */
export interface CommandInfo extends Pick<Command, 'name' | 'description' | 'argumentHint'> {
  readonly access: ListedAccess
}

/** Refuses a command by a throw. It is awaited in the command's turn, so it may ask the person. */
export type CommandCheck = (
  name: string,
  access: Access,
  context: { readonly args: string; readonly agent: ActiveAgent },
) => unknown

/** A session's slash commands. */
export interface CommandsService {
  /** Returns a function that removes the command. */
  register(command: Command): () => void
  /** If this input is a command, the function that runs it in a claimed turn. */
  match(content: readonly Content[]): ((agent: ActiveAgent) => Promise<void>) | undefined
  /**
   * Has `check` see each command just before it runs, and lists only the commands whose access
   * `allows` accepts. Returns an undo.
   */
  restrict?(check: CommandCheck, allows?: (access: Access) => boolean): () => void
}

/** The session service for slash commands. List it in `uses`, and an engine may go without. */
export const Commands = defineService<CommandsService>('slash-commands', 'Add slashCommands().', [
  'register',
  'restrict',
])
