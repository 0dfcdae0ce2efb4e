import type { Content, SendOptions } from 'taploop'
import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Events {
    /** An input has to wait, and has been stored in the log. */
    'input.queued': QueuedInput & {
      /** It is from before a crash, and is announced again. */
      readonly recovered?: true
    }
    /** These inputs are in the history as one message, or their command has started. */
    'input.delivered': {
      readonly ids: readonly string[]
      /** What each of them holds. A cluster's worker that takes over a session leaves it out. */
      readonly contents?: readonly (readonly Content[])[]
    }
    /** This input will not be delivered. The client may send it again. */
    'input.returned': QueuedInput
    /** The turn waits for one of this tenant's others to end. Its input is stored. */
    'turn.waiting': { readonly turnId: string }
  }
  interface Entries {
    'input.queued': QueuedInput
    /** This command begins. `input.removed` marks its end. */
    'input.started': QueuedInput
    /** These are settled, although no message holds them: run as a command, or handed back. */
    'input.removed': {
      readonly ids: readonly string[]
      /** They are handed back, and `queue.returned` has them until they are removed once more. */
      readonly returned?: true
    }
  }
  interface UserMessage {
    /** The inputs that it delivers. One entry both adds them and takes them off the queue. */
    readonly inputIds?: readonly string[]
  }
  interface TextPart {
    /** The person did not write it: it was piped, pasted or forwarded. An `@` in it is only text. */
    readonly literal?: boolean
  }
  interface Actions {
    /** `text` is what follows an `@`. `limit` is 50 by default. */
    'path.complete': {
      args: { readonly text: string; readonly limit?: number }
      result: PathCompletions
    }
    'queue.list': { args: NoArguments; result: QueuedInput[] }
    'queue.returned': { args: NoArguments; result: QueuedInput[] }
    'queue.acknowledge': { args: { readonly ids: readonly string[] }; result: null }
    'queue.resume': { args: NoArguments; result: null }
    'queue.remove': { args: { readonly id: string }; result: null }
  }
}

/** Something that a client sent. */
export interface QueuedInput {
  readonly id: string
  readonly content: readonly Content[]
  readonly options?: SendOptions
}

/** The answer of the action `path.complete`. */
export interface PathCompletions {
  /** From the workspace's root, with `/`, in which a folder's path ends. Quote one with a space. */
  readonly paths: readonly string[]
  /** Not all files have been looked at: the workspace is huge, or slow. */
  readonly incomplete?: boolean
}
