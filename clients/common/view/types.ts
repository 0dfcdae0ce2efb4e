import type { Content, JsonObject, Session } from 'taploop'
import type { Unsent } from '../conversation/index.ts'
import type { RepliesById } from './requests/replies.ts'

/**
 * A session, or a stand-in for one across `postMessage` or a network, whose errors keep their
 * `code`. Events come before their `send` resolves.
 */
export type ViewSession = Pick<Session, 'busy' | 'on' | 'call' | 'send' | 'interrupt'> & {
  readonly cwd?: string
}

/** A change to one file: one that waits for approval, or all that a turn did to it. */
export type Edit = {
  /** As the call named it: absolute, or relative to the working folder. */
  readonly path: string
} & ({ readonly approvalId: string } | { readonly turnId: string })

/** What only a host can do. What is left out is not offered. A rejection is shown as an error. */
export interface ConversationOptions {
  /** Gets only `http:`, `https:` and `mailto:` addresses. Without it, a link is text. */
  openLink?(url: string): unknown
  /** `path` is the model's: absolute, or relative to the working folder. */
  openFile?(path: string): unknown
  showDiff?(edit: Edit): unknown
  /** Takes the place of the view's own task panel. */
  openTasks?(): unknown
  /** Takes the place of the view's own todo board. */
  openTodos?(): unknown
  /** Default: the browser's clipboard. */
  copy?(text: string): unknown
  /** What the input starts with. */
  readonly draft?: string
  /** Told of each change to the input, to keep it for a later mounting. */
  onDraft?(text: string): unknown
  /** The images that the input starts with. */
  readonly images?: readonly Chip[]
  /** Told of each change to those. They are megabytes, so keep them in memory. */
  onImages?(images: readonly Chip[]): unknown
  /** Told of the ids of the input's chips, whenever one comes or goes. */
  onChips?(ids: readonly string[]): unknown
  /** What was typed in requests' fields. For one that has ended, it goes to the input. */
  readonly replies?: RepliesById
  /** Told of each change to that, to keep it for a later mounting. */
  onReplies?(replies: RepliesById): unknown
  /** What an earlier mounting was still sending. What has not arrived goes back to the input. */
  readonly unsent?: readonly Unsent[]
  /** Told of each change to that, to keep it for a later mounting. */
  onUnsent?(unsent: readonly Unsent[]): unknown
}

/** Text that goes with the next message as a `literal` part, and is shown as a chip until then. */
export interface InputContext {
  /** It replaces a chip with the same id. Default: the label. */
  readonly id?: string
  /** Such as `src/a.ts:10-20`. The model gets only `text`. */
  readonly label: string
  readonly text: string
  /** Further fields of the part, for a plugin of the host's. */
  readonly fields?: JsonObject
}

/** A part of the next message that the person did not type. */
export interface Chip {
  readonly id: string
  readonly label: string
  readonly part: Content
}

/** The state of the way to the session. A `ConnectionState` of `taploop/client` is one. */
export interface Connection {
  readonly type: 'connected' | 'reconnecting' | 'failed' | 'closed'
  readonly error?: { readonly message: string }
}

/** Something that is shown in an element. */
export interface Mounted {
  /** Empties the element and stops listening. The session goes on. */
  dispose(): void
}

/** A conversation that is shown. */
export interface ConversationHandle extends Mounted {
  /** Puts the cursor in the input. */
  focus(): void
  addContext(context: InputContext): void
  removeContext(id: string): void
  /** Shows the state. On `connected`, the view asks the session for what it may have missed. */
  setConnection(connection: Connection): void
  /** Reads the conversation again, after events were missed. What is being typed stays. */
  reload(): void
}

/** What the todo board and the task panel need of a session. */
export type PanelSession = Pick<Session, 'on' | 'call'>

/** What the marketplace panel needs of a session. With `on`, it also shows progress. */
export type MarketplaceSession = Pick<Session, 'call'> & Partial<Pick<Session, 'on'>>
