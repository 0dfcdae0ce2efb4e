/// <reference lib="esnext.disposable" preserve="true" />
import type { Agent } from './agent.ts'
import type { Awaitable, Hooks, TapInfo } from './hooks.ts'
import type { Content, Json, Message, SendOptions } from './messages.ts'
import type { Entry, SessionEvent, TurnResult } from './records.ts'

/** The key of something that one plugin provides and others use. Keys are equal by name. */
export interface Service<Value = unknown> {
  readonly name: string
  /** What to tell a user whose engine lacks it. */
  readonly hint?: string
  /** Its methods that register something, and return an undo. Their caller owns the registration. */
  readonly undoable?: readonly string[]
  /** Never set: it only carries the type. */
  readonly value?: Value
}

/** In place of a service's value: what gives each plugin that uses it a value of its own. */
export interface PerPlugin<Value> {
  forPlugin(plugin: Pick<PluginInstance, 'name' | 'removal'>): Value
}

/** A plugin's access to services. Those provided in `setup` belong to the whole engine. */
export interface Services {
  provide<Value>(service: Service<Value>, value: NoInfer<Value | PerPlugin<Value>>): void
  /** A service listed in `needs`. */
  use<Value>(service: Service<Value>): Value
  /** A service listed in `uses`, if the engine has it. */
  optional<Value>(service: Service<Value>): Value | undefined
  /** Whether any plugin provides it. Needs no declaration and implies no order. */
  has(service: Service): boolean
}

/** What `setup` is given, once per engine. */
export interface EngineContext extends Services {
  /** Registers clean-up for `engine.close()`, which runs it after all sessions have closed. */
  onClose(cleanUp: () => unknown): void
}

/** What `apply` is given, once per session. */
export interface SessionContext extends Services {
  readonly hooks: Hooks
  readonly session: SessionInfo
  /** The main agent. */
  readonly agent: Agent
  /** Aborted when the session starts to close, or the plugin is removed. */
  readonly signal: AbortSignal
  readonly plugins: PluginSet
  readonly instance: PluginInstance
}

/** Plugins to add to a session and to remove from it. To update one, do both. */
export interface PluginChange {
  readonly add?: readonly Plugin[]
  readonly remove?: readonly string[]
  /** The log so far, for the `open` taps of those that are added. */
  readonly entries?: readonly Entry[]
}

/** The plugins of a live session. */
export interface PluginSet {
  names(): string[]
  /** Every tap, or those of one hook, in firing order. */
  taps(hook?: keyof Hooks): TapInfo[]
  /**
   * Needs `liveChange()`. Checked as `createEngine` would, made between the main agent's steps, and whole or not at all.
   * It waits for the step and for earlier changes, so a tool or a joining plugin must not await it.
   */
  change(change: PluginChange): Promise<void>
  /** The engine's `pluginTimeoutMs`. */
  readonly timeoutMs: number
  /** The value of each of the session's services, by name. */
  readonly services: Map<string, unknown>
  /** Runs `work` between the main agent's steps. Calls that were being judged are judged again. */
  betweenSteps(work: () => Promise<void>): Promise<void>
  /** Applies a plugin, inactive and with no `setup`, and runs its `open` taps on these entries. */
  mount(plugin: Plugin, entries: readonly Entry[]): Promise<void>
  /** Removes a plugin's taps and interceptors, and runs its `close` taps. */
  unmount(instance: PluginInstance): Promise<void>
}

/** One plugin in one session: the owner of its taps. */
export interface PluginInstance {
  readonly name: string
  /** Whether its taps run. */
  active: boolean
  /** When this aborts, nothing waits for its guards and actions any longer. */
  removal?: AbortSignal
}

/** A mechanism. Keep state inside `setup` and `apply`: one plugin object may serve many engines. */
export interface Plugin<State = unknown> {
  readonly name: string
  /** The name of a plugin whose place this one takes. */
  readonly replaces?: string
  /** Never set: with it, a plugin's function that was not called fails the type check. */
  readonly bind?: never
  readonly provides?: readonly Service[]
  readonly needs?: readonly Service[]
  /** Services that it uses if they are present. */
  readonly uses?: readonly Service[]
  /** Throws if the plugin is misconfigured. Runs before anything else is checked or set up. */
  check?(): void
  /** Gives what to run in the place of each of the engine's plugins, this one included. */
  wrap?(plugin: Plugin): Plugin
  /** Runs once per engine. What it returns is passed to `apply`. */
  setup?(context: EngineContext): Awaitable<State>
  /** Runs once per session, to tap that session's hooks. */
  apply?(context: SessionContext, state: State): Awaitable<void>
}

/** What a session was opened with. */
export interface SessionInfo {
  readonly id: string
  /** The absolute path of the folder to work in. */
  readonly cwd: string | undefined
  /** The client answers approvals. Without it, a call that would ask is denied. */
  readonly interactive: boolean
  /** The folder's own hooks, servers and allow rules may take effect. */
  readonly trusted: boolean
}

/** Options of `openSession`. A known `id` resumes. */
export interface SessionOptions extends Partial<SessionInfo> {
  /** The id of an open session to interrupt and close before this one opens. */
  readonly replacing?: string
}

/** By name, what each action takes and gives: `{ args?; result? }`. Add yours by declaration merging. */
// biome-ignore lint/suspicious/noEmptyInterface: it exists to be merged into
export interface Actions {}

/** What an action takes: nothing, unless its entry has `args`. */
export type ActionArgs<Name extends keyof Actions> = Field<
  Actions[Name],
  'args',
  Record<string, never>
>

/** What an action gives: `null`, unless its entry has a `result`. */
export type ActionResult<Name extends keyof Actions> = Field<Actions[Name], 'result', null>

type Field<Entry, Key, Otherwise> = Key extends keyof Entry ? Entry[Key] : Otherwise

/** For a known action without its arguments, the compiler says that it expected this. */
type NeedsArguments = 'an action that needs no arguments'

type ArgsOf<Args> = Record<never, never> extends Args ? [args?: Args] : [args: Args]

/** One conversation. `await using` closes it. */
export interface Session extends SessionInfo, AsyncDisposable {
  /** A frozen snapshot of the main agent's history. */
  readonly messages: readonly Message[]
  readonly busy: boolean
  // Overloads that plugins merge in have this type parameter. With it here too, the compiler can
  // still type the parameters of a function that implements them all.
  /**
   * Resolves with the turn that handled the input, also when that turn failed. Aborting `signal`
   * interrupts that turn, or takes the input back if it still waits.
   */
  send<_Output>(
    input: string | readonly Content[],
    options?: SendOptions & { readonly signal?: AbortSignal },
  ): Promise<TurnResult>
  /** Sends input, and gives the events up to its `turn.ended`. Leaving early interrupts it. */
  stream(...input: Parameters<Session['send']>): AsyncIterableIterator<SessionEvent>
  /** Listens to events, starting with any raised while opening. Returns a function that stops. */
  on(listener: (event: SessionEvent) => unknown): () => void
  /** Calls an action whose name is only known when the program runs. */
  call<Name extends string>(
    action: string extends Name ? Name : NeedsArguments,
    args?: Json,
  ): Promise<Json>
  /** Calls an action that a plugin registered. */
  call<Name extends keyof Actions>(
    action: Name,
    ...args: ArgsOf<ActionArgs<Name>>
  ): Promise<ActionResult<Name>>
  /** Ends the turns of all agents, and resolves once they are released. */
  interrupt(): Promise<void>
  close(): Promise<void>
}

/** Options of `createEngine`. */
export interface EngineOptions {
  readonly plugins: readonly Plugin[]
  /** How long an interrupt waits for a running tool or a store to finish up. Default: 1500. */
  readonly interruptGraceMs?: number
  /** How long a plugin may take to close, or to join a live session. Default: 30,000. */
  readonly pluginTimeoutMs?: number
}

/** One tenant: its plugins, with their keys, rules and connections. */
export interface Engine extends AsyncDisposable {
  openSession(options?: SessionOptions): Promise<Session>
  /** Closes every session, then the plugins. Nothing is left running. */
  close(): Promise<void>
}
