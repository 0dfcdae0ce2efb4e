import {
  type ActiveAgent,
  type Awaitable,
  type Call,
  defineService,
  type Prompt,
  type Reply,
  type Service,
  type SessionInfo,
} from 'taploop'
import type { ModelsService } from './models.ts'
import type { EditOperation, Operation, ReadOperation, ShellOperation } from './operations.ts'
import type { WorkspaceService } from './workspace.ts'

/** How much passes unasked. Deny and ask rules hold in every mode. */
export type Mode = 'default' | 'accept-edits' | 'sandboxed' | 'plan' | 'auto' | 'bypass'

/** Among several, deny beats ask, and ask beats allow. */
export type Outcome = 'allow' | 'ask' | 'deny'

/** What an answer of `always` stores. Only its layer gives `subject` a meaning. */
export interface Grant {
  readonly kind: Operation['kind']
  /** What is granted, in words that a person can check, such as a command. */
  readonly subject: string
  readonly scope: 'session' | 'project'
}

/** A layer's answer. */
export interface Verdict {
  readonly outcome: Outcome
  /**
   * Why, as a sentence for the person and the model. For a read it leaves out the path: approving
   * a folder approves the files in it that would ask for the same reason.
   */
  readonly reason?: string
  /** A danger to show to the person who is asked. */
  readonly warning?: string
  /** What `always` would store. Without it, `always` is not on offer. */
  readonly grants?: readonly Grant[]
  /** The allow rules that it followed or, if it asks, that would together let the operation pass. */
  readonly rules?: readonly string[]
  /** A mode in which it would pass. */
  readonly mode?: Mode
  /** Whose answer it is, if not the layer's own. */
  readonly name?: string
}

/** An allow rule that matches. `bare`: it is only a tool's name. */
export interface AllowRule {
  readonly text: string
  readonly bare: boolean
}

/** Where a path leads. */
export interface Location {
  /** The path with every link followed. */
  readonly realPath: string
  /** Where `realPath` lies. `home` is Taploop's own state. */
  readonly place: 'workspace' | 'outside' | 'home'
  readonly isFolder?: boolean
  /** It is a file in the temporary folder that a command of this session makes for its output. */
  readonly isOwnLog?: boolean
}

/** One command of a shell line. */
export interface ShellPart {
  /** As written, without redirects. */
  readonly text: string
  /** It is on the built-in list of commands that cannot write or run other code. */
  readonly readsOnly: boolean
  /** It only changes files, as `cp` does, and the read and edit layers allow each of them. */
  readonly editsOnly?: boolean
  /** `text` says all that it does: it runs in one folder of the workspace, with no input or variable. */
  readonly exact: boolean
  /** That folder, from the top of the workspace. Absent for the top itself. */
  readonly folder?: string
  /** Where the arguments of a command that does more than read would lead, if they are paths. */
  readonly paths?: readonly (Location & { readonly path: string })[]
  /**
   * Its words without quotes, harmless wrappers and harmless variables. Absent if it sets a variable
   * that may choose what runs, or is not `exact` for another reason than a `for` loop's variable.
   */
  readonly words?: readonly string[]
  /** In the place of `words` if it sets such a variable: each `NAME=value`, and then those words. */
  readonly wordsWithVariables?: readonly string[]
  /** In the place of `words` if a pipe, a file or a here-document is its input. */
  readonly wordsWithInput?: readonly string[]
  readonly allowedBy?: AllowRule
}

interface Additions {
  read: ReadOperation & Location & { readonly reveals: 'names' | 'contents' }
  edit: EditOperation & Location
  shell: ShellOperation & {
    readonly parts: readonly ShellPart[]
    /** Why a person must see the line, whatever its parts are. */
    readonly warnings: readonly string[]
  }
}

/** An operation with what the gate has found out about it. */
export type Examined<Kind extends Operation['kind'] = Operation['kind']> = {
  readonly allowedBy?: AllowRule
} & (Kind extends keyof Additions ? Additions[Kind] : Extract<Operation, { kind: Kind }>)

/** What a layer is told besides the operation. */
export interface LayerContext {
  readonly call: Call
  readonly agent: ActiveAgent
  readonly session: SessionInfo
  readonly mode: Mode
  /** The real path of the workspace, if the engine has one. */
  readonly root: string | undefined
  readonly workspace: WorkspaceService | undefined
  /** The grants of this session and its project. */
  grants(): Promise<readonly Grant[]>
}

/** Judges one operation. A throw, or any other answer, denies it. */
export type Judge<Kind extends Operation['kind'] = Operation['kind']> = (
  operation: Examined<Kind>,
  context: LayerContext,
) => Awaitable<Outcome | Verdict>

/** What a layer finds on a second, slower look at an operation that it asked about. */
export interface Review extends Pick<Verdict, 'warning' | 'grants'> {
  /** Nobody need be asked. It counts only with `mayAllow`, and never beside a warning. */
  readonly allow?: boolean
}

/** What a layer is told for a review. */
export interface ReviewContext extends LayerContext {
  /** The mode is `auto` and nothing else asks, so the call waits for this review. */
  readonly mayAllow: boolean
  /** What the person has written in this session, oldest first. It holds no note or result. */
  readonly userTexts: readonly string[]
  readonly models: ModelsService | undefined
  /** Aborted when the request is answered, the time is up or the turn ends. */
  readonly signal: AbortSignal
  /** A side request that ends with `signal`. */
  ask(prompt: Prompt, purpose: string): Promise<Reply>
}

/** Reviews one operation, or declines with `undefined`. A throw changes nothing. */
export type Reviewer<Kind extends Operation['kind'] = Operation['kind']> = (
  operation: Examined<Kind>,
  context: ReviewContext,
) => Awaitable<Review | undefined>

/** The judge of one kind of operation. */
export interface Layer {
  readonly name: string
  readonly judge: Judge
  readonly review?: Reviewer
  /** It hears the plugins that `overrideLayer` makes, as any from `permissionLayer` does. */
  readonly takesOverrides?: boolean
}

/** One service for each kind, so that a second layer of a kind stops `createEngine`. */
export const Layers: Readonly<Record<Operation['kind'], Service<Layer>>> = Object.freeze({
  read: defineService<Layer>('read-permission-layer', 'Add permissionRead().'),
  edit: defineService<Layer>('edit-permission-layer', 'Add permissionEdit().'),
  shell: defineService<Layer>('shell-permission-layer', 'Add permissionShell().'),
  skill: defineService<Layer>('skill-permission-layer', 'Add permissionSkill().'),
  mcp: defineService<Layer>('mcp-permission-layer', 'Add permissionMcp().'),
  web: defineService<Layer>('web-permission-layer', 'Add permissionWeb().'),
})
