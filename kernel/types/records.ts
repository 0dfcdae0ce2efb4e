import type {
  Call,
  Content,
  JsonObject,
  Message,
  Reply,
  Result,
  Usage,
  UserMessage,
} from './messages.ts'

/** An error as plain JSON. */
export interface ErrorInfo {
  readonly code: string
  readonly message: string
  readonly plugin?: string
  readonly hook?: string
}

/** How a turn ends. */
export interface Ending {
  readonly status: 'done' | 'interrupted' | 'refused' | 'limit' | 'failed'
  readonly text?: string
  readonly error?: ErrorInfo
}

/** What a turn came to. Usage includes its side requests and sub-agents. */
export interface TurnResult extends Ending {
  /** The text of the last reply. */
  readonly text: string
  readonly usage: Usage
  /** What was sent, if it never reached the model. */
  readonly returned?: readonly Content[]
}

/** The fields of each type of log entry. Add yours by declaration merging. */
export interface Entries {
  message: { readonly message: UserMessage | Reply }
  'call.started': { readonly callId: string }
  result: { readonly result: Result }
  /** Replaces the messages from `start` up to, but without, `end`. */
  splice: {
    readonly start: number
    readonly end: number
    readonly messages: readonly Message[]
    /** Why, for those who restore. After `clear`, the conversation is meant to be forgotten. */
    readonly reason?: string
  }
  /** Every plugin has restored after the last splice. */
  restored: Record<never, never>
}

/** What the events of a call have in common. Plugins add fields. */
export interface ToolEvent {
  readonly call: Call
}

/** The fields of each type of event. Add yours by declaration merging. */
export interface Events {
  'turn.started': { readonly turnId: string }
  'turn.ended': { readonly turnId: string } & TurnResult
  'text.delta': { readonly text: string }
  'thinking.delta': { readonly text: string }
  /** The deltas of the reply in progress are void: it failed, or will be asked for again. */
  'reply.withdrawn': Record<never, never>
  /** The call has passed every guard and is running. */
  'tool.started': ToolEvent
  /** Comes once for every call, also one that never started. */
  'tool.ended': ToolEvent & {
    readonly result: Result
    /** The plugin that refused the call, or whose tap threw. */
    readonly by?: string
  }
  usage: { readonly usage: Usage; readonly purpose: string; readonly origin?: JsonObject }
  diagnostic: { readonly level: 'info' | 'warning' | 'error' } & ErrorInfo
}

type Union<Fields> = {
  [Type in keyof Fields]: { readonly type: Type } & Fields[Type]
}[keyof Fields]

/** An entry before the kernel has numbered it. */
export type EntryDraft = Union<Entries>

/** A frozen line of a session's log. `seq` counts from 1 without gaps; `time` is in epoch ms. */
export type Entry = EntryDraft & {
  readonly seq: number
  readonly time: number
  readonly agentId: string
}

/** An event before the kernel has numbered it. */
export type EventDraft = Union<Events>

/** What observers and clients receive. `seq` counts from 1 each time a session is opened. */
export type SessionEvent = EventDraft & {
  readonly seq: number
  readonly sessionId: string
  readonly agentId: string
}

/** The events of these types. */
export type EventOf<Types extends readonly string[]> = Extract<
  SessionEvent,
  { type: Types[number] }
>
