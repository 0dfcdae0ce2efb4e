import { defineService } from 'taploop'

/** What is at a path, after following links. */
export interface FileInfo {
  readonly type: 'file' | 'folder' | 'other'
  readonly size: number
  /** Epoch milliseconds. */
  readonly modified: number
  /** Its permission bits, such as `0o644`. */
  readonly mode?: number
}

/** A name in a folder. A link is not followed. */
export interface FolderEntry {
  readonly name: string
  readonly type: FileInfo['type'] | 'link'
}

/** What the system's `lstat` says of a name. */
export type EntryStats = Readonly<
  Record<'mode' | 'size' | 'ino' | 'nlink' | 'mtimeMs' | 'ctimeMs' | 'birthtimeMs', number>
>

/** A watch on one folder, without those below. It misses a write by memory map or by a hard link. */
export interface FolderWatch {
  /** It is open, and nothing had changed when the event loop last looked for input. */
  readonly isQuiet: boolean
  close(): void
}

/**
 * A workspace's files as its commands see them, with links as themselves. With it, checkpoints find
 * and take back what commands change. Every folder in a path must be a real one.
 */
export interface DiskAccess extends Pick<WorkspaceService, 'list' | 'read'> {
  /** For each of these names in a folder, what is there, if anything. */
  inspect(folder: string, names: readonly string[]): Promise<(EntryStats | undefined)[]>
  /** Starts to watch the names in a folder, and their files, where the system tells at once. */
  watch?(folder: string): Promise<FolderWatch | undefined>
  readLink(path: string): Promise<string>
  makeLink(path: string, target: string): Promise<void>
  /** Its parent must exist. */
  makeFolder(path: string): Promise<void>
  /** Removes a name: of a link, an empty folder, or a file whatever its mode. */
  unlink(path: string): Promise<void>
  /** Sets the permission bits of a file or folder. */
  setMode(path: string, mode: number): Promise<void>
}

/** A program to start. */
export interface Launch {
  /** The workspace knows where each of these is. */
  readonly program: 'bash' | 'ripgrep'
  readonly args: readonly string[]
  readonly cwd: string
  /** The whole environment. Default: the workspace's `env`. */
  readonly env?: Readonly<Record<string, string>>
  /** Its standard input. Default: nothing. */
  readonly input?: Uint8Array
  /** Asks that its standard input stay open after `input`, as the process's `stdin`. */
  readonly keepsInput?: boolean
  /** Promises that nothing of it runs on after its exit, so that it can be started more cheaply. */
  readonly leavesNothing?: boolean
}

/** A running program, with no terminal. */
export interface Process {
  /** With `keepsInput`, in a workspace that can keep it open. */
  readonly stdin?: { write(bytes: Uint8Array): void; end(): void }
  /** Read both to their end, or the program blocks on a full pipe. The reader owns each chunk. */
  readonly stdout: AsyncIterable<Uint8Array>
  readonly stderr: AsyncIterable<Uint8Array>
  /**
   * Resolves when the program itself exits. On another machine it may wait for children that hold
   * its output open. Death by a signal may be told as the code 128 plus the signal's number.
   */
  readonly exited: Promise<{ readonly code: number | null; readonly signal: string | null }>
  /** Ends it and all that it started, and resolves when they are gone. */
  stop(): Promise<void>
  /** How many processes it has now, itself and all that `stop` would end, if the system tells. */
  count?(): Promise<number | undefined>
  /** Words for the model on a limit that it ran into, if any. `output` is what it printed. */
  explain?(output: string): Promise<string | undefined>
}

/**
 * The only way in which built-in tools reach files and processes. Paths are absolute unless said
 * otherwise. A failure is a `TaploopError` whose message names the path and the cause.
 *
 * This is what plugins use. To make one, write the much smaller `WorkspaceBackend`.
 */
export interface WorkspaceService {
  /** The real path of the session's folder. */
  readonly root: string
  /** As `workspaceOf` gives it for an agent in a work tree: the session's `root`. */
  readonly projectRoot?: string
  /** The environment that programs start with. It holds no provider key. */
  readonly env: Readonly<Record<string, string>>
  /** The programs that `spawn` can start. Ask with `canRun`. Default: both. */
  readonly programs?: readonly Launch['program'][]
  /**
   * Set if its files are not this machine's, as in `ssh://box/srv/app`. No path of the workspace may
   * then be opened on the engine's disk.
   */
  readonly address?: string
  /** With an `address`: the system that its commands run on, such as `linux`, if it has one. */
  readonly platform?: string
  /** With an `address`: the environment for what starts on the engine's machine. */
  readonly hostEnv?: Readonly<Record<string, string>>
  /** If it runs no commands: a folder of this session's own, whose files are held in memory. */
  readonly scratch?: string
  /** Whether its commands are confined. Allow rules that were written for a sandbox need this. */
  readonly sandboxed?: boolean
  /**
   * Its commands run on the engine's machine, unconfined, so other programs may start there too.
   * The built-in one does not enumerate it, so that a copy which may confine does not claim it.
   */
  readonly local?: boolean
  /** Without it, checkpoints record of a command only the files that it redirects to. */
  readonly disk?: DiskAccess
  /** What it hides above `root`, only for obeying what a repository's settings there forbid. */
  readonly outside?: Pick<WorkspaceService, 'stat' | 'read'>
  /**
   * Makes a path absolute against `from` (default `root`) and expands `~`. Follows no links, and so
   * keeps a `..` that may come after one. Judge where a path leads by `realPath` alone.
   */
  resolve(path: string, from?: string): string
  /** Where the system would end up: follows every link, also to something not yet there. */
  realPath(path: string): Promise<string>
  /** `undefined` if nothing is there. */
  stat(path: string): Promise<FileInfo | undefined>
  /** The names in a folder. */
  list(path: string): Promise<string[]>
  /** The same with their types, in any order. A search without ripgrep is faster with it. */
  entries?(path: string): Promise<readonly FolderEntry[]>
  /**
   * All of a regular file. Refuses a larger one with the code `file_too_large`. If the file holds
   * just what is `expected`, it may give that back instead of a copy.
   */
  read(path: string, maxBytes: number, expected?: Uint8Array): Promise<Uint8Array>
  /** A regular file of any size, in chunks. */
  stream(path: string): AsyncIterable<Uint8Array>
  /**
   * Creates folders as needed, keeps links, and refuses a read-only file. The file gets the
   * permission bits `mode`. Default: those that it has.
   */
  write(path: string, bytes: Uint8Array, mode?: number): Promise<void>
  /** Removes the regular file that a path leads to. Keeps links, and refuses a read-only file. */
  remove(path: string): Promise<void>
  /** Runs `work` while no other agent or session does so for the same file. */
  exclusively<Value>(path: string, work: () => Promise<Value>): Promise<Value>
  /** Whatever is still running when the session closes is stopped. */
  spawn(launch: Launch): Promise<Process>
}

/** The session service for files and processes. Replace it to move every tool elsewhere. */
export const Workspace = defineService<WorkspaceService>('workspace', 'Add workspace().')
