import type { FileHandle } from 'node:fs/promises'
import type { ActiveAgent, Agent, Call, Entry, Services, SessionContext } from 'taploop'
import type {
  BlobStore,
  FileState,
  LogReader,
  Ruling,
  TaskInfo,
  WorkspaceService,
} from 'taploop/kit'
import { defineSessionValue, logReader, Store, Workspace } from 'taploop/kit'
import { Contents, type Snapshot } from './contents.ts'
import { Timeline } from './timeline.ts'

/** Options of `checkpoints`. */
export interface CheckpointsOptions {
  /** The largest file that is kept. Default: 10,000,000, which is the most that `Edit` takes. */
  readonly maxFileBytes?: number
  /** How much storage one session's saved file contents may take. Default: 100,000,000. */
  readonly maxSessionBytes?: number
  /** The most files and folders among which a command's changes are found. Default: 100,000. */
  readonly maxWatchedFiles?: number
  /** The room on disk for an open session's copy of those files. Default: 500,000,000. */
  readonly maxCopiedBytes?: number
  /**
   * What changes during a command that is shorter than this is taken for its work, and goes back
   * without a conflict. Default: 500.
   */
  readonly trustedMs?: number
  /** Taploop's state folder, for that copy. Default: the system's temporary folder. */
  readonly home?: string
}

/** The options with their defaults. */
export interface Limits extends Required<Omit<CheckpointsOptions, 'home'>> {
  readonly home: string | undefined
  newFile(): Promise<FileHandle>
}

/** Each session's checkpoints. */
export const setups = defineSessionValue<Setup>()

/** What the gate said of each call that runs a shell line, for as long as the call is in use. */
export const rulingsOf = new WeakMap<Call, readonly Ruling[]>()

/** The change that running calls may make to a file. Calls that overlap make one. */
interface RunningChange {
  calls: number
  before?: Snapshot
  uncertain?: true
  relinked?: true
  presumed?: true
  /** What to record in place of the file's contents. */
  left?: FileState
}

/** The files that running calls may change. */
export const changing = (): Map<string, RunningChange> => new Map()

/** One session's checkpoints. What only a change to a file needs is made at the first. */
export class Setup {
  readonly main: Agent
  readonly workspace: WorkspaceService
  readonly limits: Limits
  readonly optional: Services['optional']
  readonly timeline = new Timeline()
  /** The background tasks that are running. */
  tasks: readonly TaskInfo[] = []
  /** The main agent, once its turn has come to a step. */
  stepping: ActiveAgent | undefined
  readonly sessionId: string
  readonly readLog: LogReader
  #contents: Contents | undefined

  constructor(context: SessionContext, limits: Limits) {
    const { agent, session, use, optional } = context
    this.main = agent
    this.workspace = use(Workspace)
    this.limits = limits
    this.optional = optional
    this.sessionId = session.id
    this.readLog = logReader(context)
  }

  get contents(): Contents {
    this.#contents ??= new Contents(this, this.limits.maxSessionBytes)
    return this.#contents
  }

  blobs(): BlobStore | undefined {
    return this.optional(Store)?.blobs
  }

  /** Takes in the entries from before a resume. */
  replay(entries: readonly Entry[]): void {
    for (const entry of entries) this.#take(entry)
  }

  /** Takes in an entry that has been stored, so that a client who hears of it can read it. */
  follow(entry: Entry): void {
    for (const news of this.#take(entry)) this.main.emit({ type: 'checkpoint.updated', ...news })
  }

  #take(entry: Entry): ReturnType<Timeline['take']> {
    if (entry.type === 'checkpoint.content' || entry.type === 'checkpoint.blob')
      this.contents.take(entry)
    return this.timeline.take(entry)
  }
}
