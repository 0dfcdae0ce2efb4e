import {
  type ActiveAgent,
  type AsyncHook,
  type Awaitable,
  type Call,
  type Denial,
  defineService,
} from 'taploop'
import type { NoArguments } from './actions.ts'
import type { CallDisplay } from './display.ts'
import type { Operation } from './operations.ts'
import type { Examined, Grant, Mode, Verdict } from './permission-layers.ts'
import type { ToolContext } from './tools.ts'

declare module 'taploop' {
  interface Entries {
    /** The files that a command is about to read without naming them, to judge it again once they are gone. */
    'permission.expanded': { readonly callId: string; readonly paths: readonly string[] }
  }
  interface Events {
    /** A call waits for a person, who answers with `approval.respond`. */
    'approval.requested': Omit<ApprovalRequest, 'agentId'>
    /** The whole request again, after a review has added a warning or changed its grants. */
    'approval.updated': Omit<ApprovalRequest, 'agentId'>
    /**
     * A request has ended. `cancelled`: the turn ended first. `settled`: a new mode, grant or rule
     * decides the call.
     */
    'approval.resolved': {
      readonly id: string
      readonly decision: Decision | 'cancelled' | 'settled'
      readonly feedback?: string
    }
    /** The final decision on a call, with the reasons that led to it. */
    'permission.decided': {
      readonly call: Call
      readonly outcome: 'allow' | 'deny'
      readonly rulings: readonly Ruling[]
      /** For a call that had to ask: the answer, or `unattended` if nobody was there. */
      readonly decision?: Decision | 'unattended'
      /** For a refusal: what the model is told. */
      readonly message?: string
    }
    /** The session is in another permission mode. */
    'mode.changed': { readonly mode: Mode }
  }
  interface Entries {
    'grant.added': { readonly grant: Grant }
    'grant.revoked': { readonly grant: Grant }
    'output.created': { readonly path: string; readonly identity: string }
    'mode.chosen': { readonly mode: Mode }
  }
  interface Actions {
    'approval.list': { args: NoArguments; result: readonly ApprovalRequest[] }
    'approval.respond': { args: ApprovalResponse; result: null }
    'grant.list': { args: NoArguments; result: readonly Grant[] }
    'grant.revoke': { args: Grant; result: null }
    'rule.list': { args: NoArguments; result: readonly RuleListing[] }
    'mode.get': { args: NoArguments; result: { readonly mode: Mode } }
    'mode.list': { args: NoArguments; result: readonly Mode[] }
    'mode.check': { args: { readonly mode: Mode }; result: ModeAvailability }
    'mode.set': { args: { readonly mode: Mode }; result: { readonly mode: Mode } }
  }
}

/** A rule in force, as `rule.list` gives it. */
export interface RuleListing {
  readonly outcome: 'allow' | 'ask' | 'deny'
  readonly text: string
  /** Where it was written, such as a settings file. Absent for the options of `permissions`. */
  readonly origin?: string
}

/** A person's answer to a request for approval. */
export type Decision = 'once' | 'always' | 'reject' | 'redirect'

/** A verdict, with who gave it and on what. */
export interface Ruling extends Verdict {
  readonly by: 'rule' | 'layer' | 'mode' | 'gate' | 'adviser'
  /** The rule's text, the layer's or adviser's name, the mode, or `permissions`. */
  readonly name: string
  /** Absent if it is about the call as a whole. */
  readonly operation?: Examined
}

/** A call that waits for a person. */
export interface ApprovalRequest {
  readonly id: string
  /** 0 at first, and 1 after an update. An answer names the one that the person saw. */
  readonly revision: number
  readonly agentId: string
  /** The name of the sub-agent that asks. */
  readonly agentName?: string
  readonly call: Call
  /** In an event: how to word the call. It never takes the place of the input, which is what runs. */
  readonly display?: CallDisplay
  /** What is asked and why. An edit's operation has its diff, a shell line's its command. */
  readonly asks: readonly Ruling[]
  readonly warning?: string
  /** What `always` would store. */
  readonly grants: readonly Grant[]
  /** The decisions that this session may make. */
  readonly decisions: readonly Decision[]
  /** A mode to offer beside them, in which calls like this one need not ask. */
  readonly mode?: 'sandboxed'
}

/** What `approval.respond` takes. */
export interface ApprovalResponse {
  readonly id: string
  /** The one that the person saw. Default: 0. */
  readonly revision?: number
  readonly decision: Decision
  readonly feedback?: string
  /** With `once`: the mode for later calls. This one runs as it was shown. */
  readonly mode?: 'sandboxed'
}

/** Rules from one place, such as a project's settings. */
export interface RuleSource {
  /** Rules for calls that run without asking. */
  readonly allow?: readonly string[]
  /** Rules for calls that must be approved. */
  readonly ask?: readonly string[]
  /** Rules for calls that are refused. */
  readonly deny?: readonly string[]
  /** The absolute path of the folder that `/x` is relative to. Default: the workspace. */
  readonly anchor?: string
  /** Where they come from, for diagnostics. */
  readonly origin?: string
}

/** Files that an approved search has found. */
export interface Findings {
  /** Absolute paths. */
  readonly paths: readonly string[]
  /** The file or folder whose reading was approved. */
  readonly root: string
  /** Whether the model would learn only their names, or something of what is in them. */
  readonly reveals: 'names' | 'contents'
  /** Judge what is in `root` as part of the workspace, as for the top of its repository. */
  readonly asWorkspace?: boolean
  /** The paths are known to hold no link, so none is looked for. */
  readonly areReal?: boolean
}

/** What a confined command may do with a path. */
export type PathAccess = 'write' | 'read' | 'none'

/** A path that a sandbox could show. */
export interface BoundaryPath {
  /** A real path. It is judged as if it lay in the workspace. */
  readonly path: string
  readonly isFolder: boolean
  /** Only deny and ask rules count, as for the files of an installed package. */
  readonly byRulesOnly?: boolean
}

/** What the gate leaves to a confined command, with edits granted. */
export interface Boundary {
  /** While each of these is the same, so are an agent's answers, unless a file's contents decide. */
  readonly basis: readonly unknown[]
  /** The paths that deny and ask rules name, up to their first wildcard. */
  readonly paths: readonly string[]
  /** Those of them that an `Edit` rule covers as a whole folder, as `migrations/**` does. */
  readonly folders: readonly string[]
  /** The hosts that allow rules name without a wildcard. */
  readonly hosts: readonly { readonly host: string; readonly port?: number }[]
  /** Whether any allow rule covers a URL, also by a wildcard. */
  hasRuleFor(url: string): boolean
  /** What a person has allowed this one call beyond `access`, by real path. */
  readonly approved: ReadonlyMap<string, PathAccess>
  access(path: BoundaryPath): Promise<PathAccess>
}

/** An opinion on a whole call. `allow` lifts only what layers ask about. */
export type Advice = Pick<Verdict, 'outcome' | 'reason'>

/** Has a say in the gate's decisions. Each function is called at most once for a call. */
export interface Adviser {
  readonly name: string
  /** Before the call is judged. A throw refuses the call. */
  onCall?(call: Call, agent: ActiveAgent): Awaitable<Advice | undefined>
  /** Before a person would be asked, also if nobody is there. A throw refuses the call. */
  onAsk?(call: Call, agent: ActiveAgent): Awaitable<Advice | undefined>
}

/** A hook of the gate. A tap gives its opinion by calling `advise`. A throw refuses the call. */
export type AdviceHook = AsyncHook<
  [call: Call, agent: ActiveAgent, advise: (name: string, advice: Advice) => void],
  void
>

/** Where plugins have a say in the gate's decisions. Each runs at most once for a call. */
export interface GateHooks {
  /** Before the call is judged. */
  readonly beforeJudge: AdviceHook
  /** Before a person would be asked, also if nobody is there. */
  readonly beforeAsk: AdviceHook
}

/** Whether a mode can be set in this session, and if not, why. */
export type ModeAvailability =
  { readonly available: true } | { readonly available: false; readonly reason: string }

/** What the plugin that runs commands tells the gate, for the mode `sandboxed`. */
export interface CommandSandbox {
  /** As `Confinement.check`. */
  check(): Promise<void>
  /** As `Checkpoints.canRestore`. */
  canRestore(paths: readonly string[], agent: ActiveAgent): Promise<boolean>
}

/** A session's mode. */
export interface ModeControl {
  readonly current: Mode
  /** The latest mode other than `plan`, or else `default`. */
  readonly working: Mode
  /**
   * Whether choosing it needs `admin`: it goes beyond the configured mode, the current one, the one
   * that `plan` paused, and those that a confined session may choose.
   */
  widens?(mode: Mode): boolean
  /** Whether to offer it to the person: it passes `check`, and the session has the access for it. */
  availability?(mode: Mode): Promise<ModeAvailability>
  /** Calls `listener` when the host may have changed which modes are available. Returns a function that ends that. */
  watch?(listener: () => void): () => void
  /** Rejects with `mode_disabled` or `sandbox_unavailable` if the mode cannot be set. */
  check?(mode: Mode): Promise<void>
  /**
   * Resolves when it is stored. It takes effect at once, except that `sandboxed` must first have
   * passed `check`. Call it only on a person's word.
   */
  set(mode: Mode): Promise<void>
  /** Puts `sandboxed` in the place of a configured `default`. It rejects as `check` does. */
  preferSandbox?(): Promise<void>
  /** From now on `set` throws `mode_disabled` for it. A session that is in it goes to `default`. */
  disable?(mode: 'auto' | 'bypass', reason: string): void
}

/** The gate, as other plugins see it. It also enforces `traits.readOnly`. */
export interface PermissionsService {
  /** Absent if nothing ever asks. A replacement may have only `advise`. */
  readonly hooks?: GateHooks
  /** Absent if the gate has no modes, as `allowAll()` has none. */
  readonly modes?: ModeControl
  /** Whether an operation would pass unasked. It asks nobody, and emits nothing. */
  allows(operation: Operation, context: ToolContext): Promise<boolean>
  /**
   * Whether a rule or a layer would now deny an earlier call, which performed these operations.
   * Plan mode forbids doing and not knowing, so it does not count. It asks nobody, and emits nothing.
   */
  denies?(operations: readonly Operation[], context: ToolContext): Promise<boolean>
  /**
   * Decides an operation that a running call has come upon, and asks a person if need be. A rule
   * that allows the call's tool does not cover it. Rejects if the turn ends first; once it has
   * ended, only what needs no asking passes.
   */
  request?(operation: Operation, context: ToolContext): Promise<Denial | undefined>
  /** What a sandbox must keep from this call. */
  boundary?(context: ToolContext): Promise<Boundary>
  /** The paths that may be shown without asking again, in their order. */
  visible(findings: Findings, context: ToolContext): Promise<readonly string[]>
  /**
   * Adds rules to this session, and returns a function that takes them away. Pass a folder's own
   * allow rules only if the session is trusted.
   */
  addRules(source: RuleSource): () => void
  /** Taps both hooks for an adviser until `signal` aborts, such as that of `apply`. Absent if nothing ever asks. */
  advise?(adviser: Adviser, signal: AbortSignal): void
  /** Makes the mode `sandboxed` available, until the function that it returns is called. */
  useSandbox?(sandbox: CommandSandbox): () => void
  /** Whether a rule would ask about a call, if it were an ask rule. Throws `invalid_rule`. */
  matches?(rule: string, context: ToolContext): Promise<boolean>
  /** Whether a whole call would pass unasked, with this as an allow rule. Throws `invalid_rule`. */
  covers?(rule: string, context: ToolContext): Promise<boolean>
  /** Whether a text is one rule, which `matches` and `covers` take. */
  isRule?(text: string): boolean
}

/** The session service of the gate. Every tool with side effects needs it. */
export const Permissions = defineService<PermissionsService>(
  'permissions',
  'Add permissions(), or allowAll() to run every call unasked.',
  ['addRules', 'useSandbox'],
)
