import { type ActiveAgent, type Content, defineService } from 'taploop'

declare module 'taploop' {
  interface Events {
    /** A checkpoint is new or has changed. With `path`, that file has changed in it. */
    'checkpoint.updated': { readonly id: string; readonly path?: string }
    /** A revert or a rewind has been made. */
    'checkpoint.restored': Restoration & RewindOutcome
  }
  interface Entries {
    /** A turn of the main agent begins, in the folder `root`. */
    'checkpoint.turn': { readonly id: string; readonly root: string }
    /**
     * Bytes, deflated and in base64. Stored once, before the first state that names them. With `base`,
     * they are a delta of the earlier contents with that SHA-256, deflated unless it is short.
     */
    'checkpoint.content': { readonly sha256: string; readonly data: string; readonly base?: string }
    /** The same for a blob of the store, which holds these contents, each deflated, in a row. */
    'checkpoint.blob': {
      readonly name: string
      readonly contents: readonly (readonly [sha256: string, size: number, base?: string])[]
    }
    /** What a look at the workspace found that commands had changed. */
    'checkpoint.found': { readonly changes: readonly FoundChange[] }
    /** The command of an earlier gap has ended, and its changes to the workspace are recorded. */
    'checkpoint.recorded': { readonly subject: string }
    /** The real path of a file that is about to be changed, perhaps by way of a link. */
    'checkpoint.before': { readonly path: string; readonly via?: string; readonly state: FileState }
    'checkpoint.after': { readonly path: string; readonly state: FileState } & ChangeMarks
    'checkpoint.gap': RewindGap
    /** This turn has made a revert or a rewind. */
    'checkpoint.restored': Restoration
  }
  interface Actions {
    'checkpoint.list': { args: { readonly changed?: boolean }; result: Checkpoint[] }
    'checkpoint.changes': {
      args: { readonly id: string; readonly path?: string }
      result: FileDiff[]
    }
    'checkpoint.contents': {
      args: { readonly id: string; readonly path: string }
      result: FileVersions
    }
    'checkpoint.revert': {
      args: Omit<RewindRequest, 'what' | 'alone'>
      result: RewindOutcome
    }
    'checkpoint.rewind': {
      args: Omit<RewindRequest, 'what' | 'path' | 'alone'> & Partial<Pick<RewindRequest, 'what'>>
      result: RewindOutcome
    }
  }
}

/** Why the contents of a path are not kept. */
export type FileOmission =
  'too_large' | 'no_room' | 'not_a_file' | 'unreadable' | 'link' | 'git' | 'moved'

/** What was at a path. A file's `id` is its SHA-256; that of a secret tells nothing of it. */
export type FileState =
  | { readonly type: 'absent' }
  | { readonly type: 'file' | 'secret'; readonly id: string; readonly mode?: number }
  | { readonly type: 'link'; readonly target: string }
  | { readonly type: 'folder'; readonly mode?: number }
  | { readonly type: 'omitted'; readonly why: FileOmission; readonly id?: string }

/** What a rewind must know of a change besides its two states. */
export interface ChangeMarks {
  /** It may be the person's work, or the only copy of something. */
  readonly uncertain?: true
  /** The path has become a hard link to another file, which a write to it would change too. */
  readonly relinked?: true
  /** Only its time says that it is a command's work, and not the person's. */
  readonly presumed?: true
}

/** A change that was found while a command ran. */
export interface FoundChange extends ChangeMarks {
  readonly path: string
  readonly before: FileState
  readonly after: FileState
  /** Only a task from an earlier turn was running, so it is more likely the person's. */
  readonly besideTask?: true
}

/** Something that a rewind does not undo. */
export interface RewindGap {
  readonly kind:
    | FileOmission
    | 'secret'
    | 'mode'
    | 'command'
    | 'mcp'
    | 'tool'
    | 'task'
    | 'beside_task'
    | 'not_empty'
  /** The path, the command, or the name of the tool or task. */
  readonly subject: string
  /** For a command: what it changed in the workspace does go back, ignored files apart. */
  readonly recorded?: true
}

/** A file that holds a change which the agent's tools did not make, or cannot be reached safely. */
export interface RewindConflict {
  readonly path: string
  readonly reason: 'changed' | 'uncertain' | 'later_turn' | 'link' | 'other_folder'
  readonly message: string
}

/** What is to go back to how it was before a turn. */
export interface Restoration {
  /** That turn's id. */
  readonly id: string
  readonly what: 'files' | 'conversation' | 'both'
  /** Only this file. */
  readonly path?: string
  /** Only the files of that turn, and none of what later turns did. */
  readonly alone?: true
}

/** A revert or a rewind, as a client asks for it. */
export interface RewindRequest extends Restoration {
  readonly force?: boolean
  readonly dryRun?: boolean
}

/** The answer of `checkpoint.revert` and `checkpoint.rewind`. */
export interface RewindOutcome {
  /** Only `done` has changed anything. `ready` is a dry run that would go ahead. */
  readonly status: 'done' | 'ready' | 'conflict'
  readonly files: readonly {
    readonly path: string
    readonly action: 'restore' | 'remove'
    /** It is taken for a command's work, but the person may have saved it at that moment. */
    readonly presumed?: true
  }[]
  readonly conflicts: readonly RewindConflict[]
  readonly cannotUndo: readonly (RewindGap & { readonly message: string })[]
  /** If the conversation goes back: what the person sent in that turn. */
  readonly input?: readonly Content[]
  /** The checkpoint to rewind to, with the same `what`, to take this back. */
  readonly undo?: string
}

/** What a turn did to a file. */
export interface FileChange {
  /** Absolute, with links followed. */
  readonly path: string
  /** `unknown`: the call is still running, or the engine stopped during it. */
  readonly change: 'created' | 'changed' | 'removed' | 'unknown'
  /** It changed only beside a background task, perhaps by the person's hand. A rewind leaves it. */
  readonly besideTask?: true
  /** In `checkpoint.list`: the revert or rewind that has taken it back. Revert that to redo it. */
  readonly revertedBy?: string
}

/** A file of `checkpoint.changes`. */
export interface FileDiff extends FileChange {
  readonly diff?: string
  /** Why there is no diff. */
  readonly omitted?: FileOmission | 'secret' | 'binary' | 'unfinished'
}

/** The answer of `checkpoint.contents`. A text is missing if the file was absent, or is `omitted`. */
export interface FileVersions extends FileChange, Pick<FileDiff, 'omitted'> {
  readonly before?: string
  readonly after?: string
}

/** An element of `checkpoint.list`. */
export interface Checkpoint {
  /** The `turnId` of its turn. */
  readonly id: string
  /** Its place in the list, from 1. */
  readonly number: number
  /** When the turn began, in epoch milliseconds. */
  readonly time: number
  /** The start of the person's words. */
  readonly text: string
  readonly files: readonly FileChange[]
  /** A rewind has taken the turn out of the conversation. */
  readonly rewound: boolean
  /** Present if the turn was itself a revert or a rewind. */
  readonly restores?: Restoration
}

/** What other plugins may ask of a session's checkpoints. */
export interface CheckpointsService {
  /**
   * Whether a rewind would bring back all that is at this absolute path, if a command that starts
   * now removed or overwrote it. A folder counts with all that it holds, and a link as itself. It
   * is `true` where nothing is, and `false` outside the workspace and for what is ignored, too
   * large, a secret or git's own. Several paths must fit in the session together. It never throws.
   */
  canRestore(path: string | readonly string[], agent: ActiveAgent): Promise<boolean>
}

/** The session service of the plugin `checkpoints`. Without it, nothing can be restored. */
export const Checkpoints = defineService<CheckpointsService>('checkpoints', 'Add checkpoints().')
