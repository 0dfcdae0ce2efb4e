import { defineService, type Entry } from 'taploop'

declare module 'taploop' {
  interface Actions {
    /** Gives the session the title that lists show, of 1 to 100 characters. */
    'session.rename': { args: { readonly title: string } }
  }
  interface Entries {
    /** The session has a new title. No clear or rewind takes it back. */
    'session.renamed': { readonly title: string }
  }
}

/** One session's log, open for writing. */
export interface OpenLog {
  /** What was stored before, in order. Empty for a new session. */
  readonly entries: readonly Entry[]
  /** Called once the session has taken `entries` in, so that a long log need not stay in memory. */
  dropEntries?(): void
  /** Resolves once the entry is stored. The last one may be offered again, and is then ignored. */
  append(entry: Entry): Promise<void>
  /**
   * Resolves once all that was appended would survive a power cut. Each turn waits for it before it
   * ends. Leave it out if `append` already sees to that.
   */
  sync?(): Promise<void>
  close(): Promise<void>
}

/** What a list of sessions shows of each. */
export interface SessionSummary {
  readonly id: string
  /** The folder that it was started in. */
  readonly cwd?: string
  /** The last that `session.rename` gave it, or else the start of the first thing that a person said. */
  readonly title: string
  /** When it was last written to, in epoch milliseconds. */
  readonly updated: number
}

/** Bytes that belong to a session and are too large for its log. They go when it is deleted. */
export interface BlobStore {
  /**
   * Resolves once the bytes would survive a power cut. The session must be open. A name is a
   * SHA-256 in hex, and always stands for the same bytes.
   */
  put(id: string, name: string, bytes: Uint8Array): Promise<void>
  get(id: string, name: string): Promise<Uint8Array | undefined>
  names(id: string): Promise<readonly string[]>
}

/** The entries whose `seq` is above `after`, up to and including `through`. */
export interface LogRange {
  readonly after?: number
  readonly through?: number
}

/** Where an engine's sessions are kept. A session exists from its first entry on. */
export interface SessionStore {
  /** Opens a log, new or not. Refuses with `session_in_use` one that is open elsewhere. */
  open(id: string, cwd?: string): Promise<OpenLog>
  /**
   * Reads a log, also one that is open. Refuses with `unknown_session`. A `range` says which entries
   * are needed. A store may give more on either side, or the whole log, but leaves no gap.
   */
  read(id: string, range?: LogRange): Promise<readonly Entry[]>
  /** `undefined` if there is no such session. */
  find(id: string): Promise<SessionSummary | undefined>
  /** The most recently written first. */
  list(): Promise<readonly SessionSummary[]>
  /** Refuses with `session_in_use` or `unknown_session`. */
  delete(id: string): Promise<void>
  /** Without it, large contents go into the log. */
  readonly blobs?: BlobStore
}

/** The engine service that holds sessions. */
export const Store = defineService<SessionStore>('store', 'Add store().')
