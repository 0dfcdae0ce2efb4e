import {
  type ActiveAgent,
  type Agent,
  type AsyncHook,
  type Awaitable,
  type Call,
  defineService,
  type JsonObject,
  type Output,
  type ToolInputs,
  type ToolSpec,
} from 'taploop'
import type { ToolDisplay } from './display.ts'
import type { Operation } from './operations.ts'
import type { StandardSchema } from './standard-schema.ts'

declare module 'taploop' {
  interface Traits {
    /** It may only read, whatever the session's mode. The gate enforces this. */
    readonly readOnly?: boolean
  }
  interface Call {
    /** In `prepareCall` and `guard`: the id of the call that this is one of the `parts` of. */
    readonly partOf?: string
  }
  interface ToolSpec {
    /**
     * A Lark grammar for a tool whose one field is the text `input`. A model that can writes that
     * text as it is, and not in JSON.
     */
    readonly grammar?: string
  }
  interface Events {
    /** Output of a running tool, for showing progress. The model gets only the final result. */
    'tool.output': { readonly callId: string; readonly text: string }
  }
  interface Entries {
    /** The main agent's shell has moved to `cwd`, in a session whose folder is `root`. */
    'shell.moved': { readonly root: string; readonly cwd: string }
    /** The variables that the main agent's shell has set or unset. */
    'shell.exported': {
      /** Those whose values may be secrets, and so are lost in a resume. */
      readonly names: readonly string[]
      /** The others, for each side of the sandbox, in a session whose folder is `root`. */
      readonly stored?: {
        readonly root: string
        readonly outside: StoredVariables
        readonly inside: StoredVariables
      }
    }
    /** A command of this session has run in the sandbox. */
    'shell.confined': Record<never, never>
  }
}

/** Values by name. `null` unsets. In `PATH`, the entry `$PATH` is the one that a shell starts with. */
export type StoredVariables = Readonly<Record<string, string | null>>

/** What a running tool is given besides its input. */
export interface ToolContext {
  readonly call: Call
  readonly agent: ActiveAgent
  /** Aborted when the turn ends. Stop, and return what there is with status `cancelled`. */
  readonly signal: AbortSignal
}

/** A tool. Its input has passed `inputSchema` before any of its functions sees it. */
export interface Tool<Input = JsonObject> extends ToolSpec {
  /** It changes nothing, so it may run beside other such calls. */
  readonly readOnly?: boolean
  /** For a tool that is not `readOnly`: whether this call, not yet validated, may all the same. */
  concurrent?(input: JsonObject, agent: Agent): boolean
  /** Masking never leaves its calls out: they hold instructions, a plan or the user's words. */
  readonly staysInContext?: boolean
  /** Sub-agents do not have it. */
  readonly mainOnly?: boolean
  /** An agent has it, and sees it, only with the tool of this name, whose work it does another way. */
  readonly variantOf?: string
  /** How clients show its calls and results. */
  readonly display?: ToolDisplay<Input>
  /** Checks input in place of `inputSchema`, and returns it, or throws words for the model. */
  validate?(input: JsonObject): Awaitable<Input>
  /** Normalises input, such as making a path absolute, before guards see it. */
  prepare?(input: Input, agent: ActiveAgent): Awaitable<Input>
  /**
   * The calls of other tools whose work this call does at once. They never run, but guards, rules
   * and command hooks check each, and a refusal of one refuses all.
   */
  parts?(input: Input): readonly Pick<Call, 'name' | 'input'>[]
  /** What the call would do. An empty list needs no permission; with no function, it asks. */
  operations?(input: Input, agent: ActiveAgent): Awaitable<readonly Operation[]>
  /** Used instead for one of another call's `parts`, which may build on the parts before it. */
  operationsAsPart?(input: Input): readonly Operation[]
  /** A string is a success. A throw is an error result, whose message the model reads. */
  run(input: Input, context: ToolContext): Awaitable<string | Output>
}

/** One of the `details.changedFiles` of a call that changes several files. */
export type ChangedFile = {
  readonly path: string
  /** A unified diff. */
  readonly diff: string
  readonly removed?: true
}

/** A tool as its author writes it. A Standard Schema gives the input its type and its defaults. */
export interface ToolDefinition<Input = JsonObject> extends Omit<Tool<Input>, 'inputSchema'> {
  readonly inputSchema: StandardSchema<Input> | JsonObject
}

/** A tool as a wrapper gets it. */
export interface WrappedTool<Input> extends Tool<Input> {
  run(input: Input, context: ToolContext): Promise<Output>
}

/** The input of the tool of this name, if `ToolInputs` has it. */
export type InputOf<Name> = Name extends keyof ToolInputs ? ToolInputs[Name] : JsonObject

/** The hooks of a session's tools. */
export interface ToolHooks {
  /** A call's whole output, after every `tool` wrapper and before the limit. Return another, or nothing. */
  readonly output: AsyncHook<[output: Output, call: Call, agent: ActiveAgent], Output | undefined>
}

/** A session's tools. */
export interface ToolRegistry {
  /** A replacement may have none. */
  readonly hooks?: ToolHooks
  /** Returns a function that removes the tool. */
  register<Input = JsonObject>(tool: ToolDefinition<Input>): () => void
  /**
   * Has `change` give what takes the place of the tool of that name, also if that comes later.
   * The first wrapper is the innermost. Returns a function that undoes it.
   */
  wrap<Name extends string, Input = InputOf<Name>>(
    name: Name,
    change: (tool: WrappedTool<InputOf<Name>>) => ToolDefinition<Input>,
  ): () => void
  /** The tool of that name, if this agent has it. */
  get(name: string, agent: Agent): Tool | undefined
  /** The names of all tools, also of those that are hidden or that an agent lacks. */
  names?(): readonly string[]
  /** The tools that this agent's model sees, sorted by name. */
  specsFor(agent: Agent): readonly ToolSpec[]
  /** Takes away the tools whose names pass the test, at each step and call. Returns an undo. */
  hide(test: (name: string) => boolean): () => void
  /** Like `hide`, but they can still be called: for a plugin that refuses or makes those calls. */
  unlist(test: (name: string) => boolean): () => void
}

/** The session service that tools are registered with. */
export const Tools = defineService<ToolRegistry>('tools', 'Add tools().', [
  'register',
  'wrap',
  'hide',
  'unlist',
])

/** What a tap of the hook `tool` is given, and returns. */
export type ToolHandler = (call: Call) => Promise<Output>
