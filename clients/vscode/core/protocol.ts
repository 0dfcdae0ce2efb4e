import type { Content, Json, SessionEvent } from 'taploop'

/** The webviews. Each one's id is `taploop.` and its name. */
export type Panel = 'chat' | 'todos' | 'tasks' | 'marketplace'

/** Whole lines of a file, as its editor had them. `first` counts from 1. */
export type Excerpt = { readonly path: string; readonly first: number; readonly text: string }

/** The editor's selection, as a chip in the chat. */
export interface Selection {
  readonly label: string
  readonly text: string
  /** For a file, whose lines must pass the gate. */
  readonly fields?: { readonly excerpt: Excerpt }
}

/** An edit that the chat shows. */
export interface EditOfChat {
  readonly path: string
  readonly turnId?: string
  readonly approvalId?: string
}

/** What a webview may ask for, with the arguments. */
export interface Methods {
  call: { readonly action: string; readonly args?: Json }
  send: { readonly content: readonly Content[] }
  interrupt: object
  /** The selection's chip has been removed or sent. */
  dropSelection: object
  draft: { readonly text: string }
  copy: { readonly text: string }
  openLink: { readonly url: string }
  openFile: { readonly path: string }
  openPanel: { readonly panel: 'todos' | 'tasks' }
  showDiff: EditOfChat
}

/** From a webview. A request names its session, since another may be shown by the time it arrives. */
export type FromView =
  | { readonly type: 'ready' | 'setUp' }
  | {
      readonly type: 'request'
      readonly id: number
      readonly sessionId: string
      readonly method: keyof Methods
      readonly args: unknown
    }

/** Why no session is shown. */
export interface EmptyState {
  readonly text: string
  /** The label of the button that may help. */
  readonly remedy?: 'Add a model' | 'Try again'
}

/** A session as it is now. */
export interface Shown {
  readonly sessionId: string
  readonly cwd: string
  readonly busy: boolean
  readonly draft?: string
}

/** To a webview. */
export type ToView =
  | ({ readonly type: 'session' } & Shown)
  | ({ readonly type: 'absent' } & EmptyState)
  | { readonly type: 'event'; readonly event: SessionEvent }
  | { readonly type: 'selection'; readonly selection?: Selection }
  | { readonly type: 'focus' }
  | {
      readonly type: 'reply'
      readonly id: number
      readonly value?: unknown
      readonly error?: { readonly code: string; readonly message: string }
    }
