import type { EventDraft } from 'taploop'

declare module 'taploop' {
  interface Events {
    /** The page that was asked for with this marker ends here. Later events follow it. */
    'transcript.read': { readonly marker: string }
    /** A rewind or `/clear` has changed the past. Read the latest page again. */
    'transcript.changed': Record<never, never>
  }
  interface Entries {
    /** A host goes on with the turn within which the log had ended, so that is not lost. */
    'turn.continued': Record<never, never>
    /** Events that a person saw, and that no other entry tells. They stand in for `replaces`. */
    'transcript.events': { readonly events: readonly TranscriptEvent[]; readonly replaces?: number }
  }
  interface Actions {
    'transcript.page': {
      args: { readonly before?: number; readonly marker?: string }
      result: TranscriptPage
    }
  }
}

/** An event as a page has it, without the numbers of a live one. */
export type TranscriptEvent = EventDraft & { readonly agentId: string }

/** A stretch of the conversation, as the events that would draw it. */
export interface TranscriptPage {
  /** Oldest first. A reply is whole, in one delta for each part. */
  readonly events: readonly TranscriptEvent[]
  /** Pass it to `transcript.page` for the page before this one. The first page has none. */
  readonly before?: number
  /** The page ends within a turn that is still running. */
  readonly busy: boolean
}
