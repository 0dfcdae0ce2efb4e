import type { FullTap, HookInterceptor } from 'tapable'
import type { Stage } from '../stages.ts'
import type { ActiveAgent, Agent } from './agent.ts'
import type {
  Call,
  Content,
  Denial,
  Json,
  ModelRequest,
  Output,
  Prompt,
  Reply,
  SendOptions,
} from './messages.ts'
import type { Entries, Entry, SessionEvent, TurnResult } from './records.ts'

/** A value, or a promise of it. */
export type Awaitable<Value> = Value | PromiseLike<Value>

/** Where a tap runs, and `data` for whoever lists the taps. */
export interface TapPlace {
  readonly stage?: Stage | number
  readonly before?: string | readonly string[]
  readonly data?: unknown
}

/** A tap's name, alone or with its place. */
export type TapOptions<Item = unknown> =
  string | (TapPlace & { readonly name: string; readonly types?: readonly TypeOf<Item>[] })
type TypeOf<Item> = Item extends { readonly type: infer Type } ? Type : never

/** A tapable hook, as a plugin sees it. Nothing waits for a tap of this kind. */
export interface SyncHook<Args extends unknown[], Value = unknown> {
  readonly taps: readonly FullTap[]
  /** Runs only for entries or events of these `types`. */
  tap<Type extends TypeOf<Args[0]>>(
    options: TapPlace & { readonly name: string; readonly types: readonly Type[] },
    fn: (item: Extract<Args[0], { readonly type: Type }>, agent: Args[1]) => Value,
  ): void
  tap(options: TapOptions<Args[0]>, fn: (...args: Args) => Value): void
  intercept(interceptor: HookInterceptor<Args, Value>): void
  withOptions(options: TapPlace): this
  isUsed(): boolean
}

/** A tap, as `plugins.taps()` lists it. */
export interface TapInfo {
  readonly hook: keyof Hooks
  readonly plugin: string
  readonly name: string
  readonly stage: number
  readonly data?: unknown
}

/** A hook whose taps are awaited one after the other, however they were tapped. */
export interface AsyncHook<Args extends unknown[], Value = void>
  extends SyncHook<Args, Awaitable<Value | void>> {
  tapPromise(options: TapOptions<Args[0]>, fn: (...args: Args) => PromiseLike<Value | void>): void
  tapAsync(
    options: TapOptions<Args[0]>,
    fn: (...args: [...Args, (error?: Error | null, value?: Value) => void]) => void,
  ): void
}

/** A hook whose taps are given the next handler and return their own. */
export type WrapperHook<Args extends unknown[], Value> = SyncHook<
  [next: (...args: Args) => Promise<Value>, agent: ActiveAgent],
  (...args: Args) => Awaitable<Value>
>

/** The log while a session opens. */
export interface StoredLog {
  /** What the session held when it was last open. Empty for a new one. */
  readonly entries: readonly Entry[]
  /** For a store, at stage `first`: hands the stored entries to the kernel. */
  load(entries: readonly Entry[]): void
}

/** What a client sent. */
export interface Input {
  /** A tap may set this, and later taps and the turn get what it set. */
  content: readonly Content[]
  /** A tap may set these too. They must be plain JSON by the time that a turn gets them. */
  options?: SendOptions
  /** Aborted by an interrupt, or by the `signal` that it was sent with. */
  readonly signal: AbortSignal
}

/** A session's hooks, in firing order. */
export interface Hooks {
  /** Restore state and connect. A failure stops `openSession`. */
  readonly open: AsyncHook<[log: StoredLog, agent: Agent]>
  /** Get ready for input. A plugin that joins during this hook already has its `input` taps run. */
  readonly beforeInput: AsyncHook<[input: Input, agent: Agent]>
  /** Claim what was sent, by returning the result that `send` resolves with. */
  readonly input: AsyncHook<[input: Input, agent: Agent], TurnResult>
  /** Answer `session.call`, by returning anything but `undefined`. */
  readonly action: AsyncHook<[name: string, args: Json, agent: Agent], Json>
  /** Wrap a whole turn. */
  readonly turn: WrapperHook<[], TurnResult>
  /** Append or splice before the model is asked. */
  readonly beforeStep: AsyncHook<[agent: ActiveAgent]>
  /** Return this step's prompt with another system prompt, tool list or model. */
  readonly request: AsyncHook<[prompt: Prompt, agent: ActiveAgent], Prompt>
  /** Answer or wrap a model request, side requests included. */
  readonly model: WrapperHook<[request: ModelRequest], Reply>
  /** Schedule a batch. `next` runs the calls that it is given, in order. */
  readonly dispatch: WrapperHook<[calls: readonly Call[]], void>
  /** Return the call with other input, or throw to fail it. */
  readonly prepareCall: AsyncHook<[call: Call, agent: ActiveAgent], Call>
  /** Refuse a call with `{ deny }` or a throw. No other value skips a later guard. */
  readonly guard: AsyncHook<[call: Call, agent: ActiveAgent], Denial>
  /** Run the approved call, or rewrite its output. Passing on a changed call fails it. */
  readonly tool: WrapperHook<[call: Call], Output>
  /** Observe an entry at the moment that it joins the history, before it is stored. */
  readonly appended: SyncHook<[entry: Entry, agent: Agent]>
  /** Store an entry. After a failure the same entry is offered again, before any later one. */
  readonly record: AsyncHook<[entry: Entry]>
  /** After a splice, append what the model must still know. */
  readonly restore: AsyncHook<[agent: Agent, splice: Entries['splice']]>
  /** Keep a turn going: return words for the model, or `true` if you append them yourself. */
  readonly stopping: AsyncHook<[reply: Reply, agent: ActiveAgent], string | boolean>
  /** The turn is released, and another can be claimed. */
  readonly idle: SyncHook<[agent: Agent, result: TurnResult]>
  /** A client has interrupted the session, or it closes. Give up what waits outside a turn. */
  readonly interrupt: SyncHook<[agent: Agent]>
  /** Rewrite an event before any observer or client sees it. */
  readonly emit: SyncHook<[event: SessionEvent], SessionEvent | void>
  /** Observe every event. */
  readonly event: SyncHook<[event: SessionEvent]>
  /** Clean up. Every tap runs, even if another fails or the session never finished opening. */
  readonly close: AsyncHook<[agent: Agent]>
}
