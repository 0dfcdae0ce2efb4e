import type { Content, ImagePart, Result } from 'taploop'
import type {
  ApprovalRequest,
  ChangedFile,
  Checkpoint,
  CompactionReport,
  CurrentModel,
  Mode,
  PlanProposal,
  QueuedInput,
  ResultView,
  TaskInfo,
  Todo,
  ToolKind,
  TranscriptEvent,
  UiRequest,
  UiStatus,
} from 'taploop/plugins'
import type { DiffCounts } from '../wording/index.ts'

/** What a person sent. */
export interface UserItem {
  readonly type: 'user'
  readonly text: string
  /** How much of `text` the person typed, if `literal` context follows that. */
  readonly typed?: number
  readonly images?: readonly ImagePart[]
  /** The id of the input, if it came through the queue. */
  readonly id?: string
  /** It is their answer to a question, or their feedback on a call or a plan. */
  readonly isResponse?: true
}

/** A model's words. Of a very long reply only the end is kept, after `skipped` characters. */
export interface StreamedItem {
  readonly type: 'text' | 'thinking'
  readonly text: string
  readonly skipped: number
  readonly status: 'streaming' | 'done' | 'withdrawn'
}

/** A call of the main agent, or one by which a sub-agent changed a file. */
export interface ToolItem {
  readonly type: 'tool'
  readonly callId: string
  readonly name: string
  /** What its tool's display has shown in place of the name. */
  readonly title?: string
  readonly kind?: ToolKind
  /** What it works on, in one line. */
  readonly summary: string
  /** The file that it names, as it names it. */
  readonly path?: string
  /** Its command or plan, if the summary does not hold all of that. */
  readonly subject?: string
  /** `waiting` is for approval. */
  readonly status: 'waiting' | 'running' | Result['status']
  /** The end of its output while it runs, and then its result, less the middle of a long one. */
  readonly output: string
  /** How many lines the whole result has. */
  readonly lines?: number
  /** What its tool's display shows in place of `output`. */
  readonly view?: ResultView
  /** The details of a tool that has no display, to show below `output`. */
  readonly details?: ResultView
  readonly diff?: string
  /** The lines that its diff or view adds and removes, also those that it leaves out. */
  readonly counts?: DiffCounts
  /** The first of the files that it changed, if its tool changes several. */
  readonly files?: readonly ChangedFile[]
  readonly exitCode?: number
  /** The background task in which its work goes on. */
  readonly taskId?: string
  /** The description of the sub-agent that made it. */
  readonly agent?: string
  /** It is the person's own command. */
  readonly isTyped?: true
}

/** The answer of a command, as plain text. */
export interface AnswerItem {
  readonly type: 'answer'
  readonly text: string
}

/** Something that the engine tells the person. */
export interface NoticeItem {
  readonly type: 'notice'
  readonly level: 'info' | 'warning' | 'error'
  readonly text: string
}

/** A pass over the history that has ended. */
export interface CompactionItem extends Pick<CompactionReport, 'method' | 'before' | 'after'> {
  readonly type: 'compaction'
}

/** An item before it has a key. All of its text is as it came: escaping it is the client's job. */
export type ItemDraft =
  UserItem | StreamedItem | ToolItem | AnswerItem | NoticeItem | CompactionItem

/** Keys rise. An item keeps its key as it changes, and is the same object until it does. */
export type Item = ItemDraft & {
  readonly key: number
  /** The latest turn as it was added. That is the id of the turn's checkpoint too. */
  readonly turnId?: string
}

/** Something that waits for the person's answer. */
export type Request = { readonly id: string; readonly agentId: string } & (
  | ({ readonly type: 'approval' } & ApprovalRequest)
  | ({ readonly type: 'ui' } & UiRequest)
  | ({ readonly type: 'plan' } & PlanProposal)
)

/** A sub-agent at work. */
export interface RunningAgent {
  readonly agentId: string
  /** The call that started it. */
  readonly callId: string
  readonly description: string
  readonly taskId?: string
  /** Its own folder, if it has a work tree. */
  readonly cwd?: string
  /** How many calls it has started, and the latest in one line. */
  readonly calls: number
  readonly activity?: string
}

/** Input of this client's that the session has neither queued nor delivered yet. */
export interface Unsent {
  readonly content: readonly Content[]
  /** The id of the last input that the session was known to have before it. */
  readonly after?: string
}

/** Such input, while its `send` goes on. */
export interface Sending extends Unsent {
  readonly token: number
}

/** The size of the context, and the session's cost in US dollars if any of it is known. */
export interface Gauges {
  readonly tokens: number
  readonly window?: number
  readonly cost?: number
}

/** What has happened in a session. */
export interface Transcript {
  readonly cwd?: string
  /** Oldest first. A compaction takes none of it away. */
  readonly items: readonly Item[]
  /** There is more before the first item: a page's cursor, or `dropped` past `maxItems`. */
  readonly earlier?: number | 'dropped'
  readonly maxItems: number
  readonly nextKey: number
  /** The main agent's turn, while it runs. `spoke`: some of its text came as deltas. */
  readonly turn?: { readonly spoke: boolean; readonly compacting?: boolean }
  /** Its next call is the person's own command. */
  readonly isTyped?: true
  /** The id of its latest turn. */
  readonly turnId?: string
  /** While a reply streams: the items that wait for its end. */
  readonly held?: readonly ItemDraft[]
  /** The description of each sub-agent, by its id. */
  readonly agentNames: Readonly<Record<string, string>>
}

/** All that a client shows. A field whose plugin is absent stays empty or `undefined`. */
export interface Conversation extends Transcript {
  /** How often `items` were read anew: at the start, and after a rewind or `/clear`. */
  readonly loads: number
  /** Everything has been read once, and what an earlier client left unsent is in `returned`. */
  readonly isReady: boolean
  /** Oldest first. */
  readonly requests: readonly Request[]
  readonly sending: readonly Sending[]
  /** Undefined once the session is known to have no queue. */
  readonly queued?: readonly QueuedInput[]
  /** Input that is the person's again, to offer for editing. */
  readonly returned: readonly (readonly Content[])[]
  /** The turns that changed files, as of the end of the last one. */
  readonly changes: readonly Checkpoint[]
  readonly todos: readonly Todo[]
  /** What plugins show in the status line. */
  readonly statuses: readonly UiStatus[]
  /** The background tasks that run. */
  readonly tasks: readonly TaskInfo[]
  readonly agents: readonly RunningAgent[]
  readonly model?: CurrentModel
  readonly mode?: Mode
  readonly gauges?: Gauges
}

/** What changes a conversation: a session's event, or something that its client did. */
export type Change =
  | TranscriptEvent
  | ({ readonly type: 'client.sent' } & Omit<Sending, 'after'>)
  /** That `send` has resolved or rejected. */
  | { readonly type: 'client.settled'; readonly token: number; readonly problem?: string }
  | { readonly type: 'client.added'; readonly item: ItemDraft }
  | { readonly type: 'client.refreshed'; readonly fields: Partial<Conversation> }
