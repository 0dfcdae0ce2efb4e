import type { DefaultOptions } from 'taploop/plugins'

/** What one tenant may use of the server. */
export interface TenantLimits {
  /** Sessions in memory. An idle one makes room for the next. */
  readonly openSessions: number
  readonly storedSessions: number
  /** Further turns wait in order. */
  readonly concurrentTurns: number
  /** WebSocket connections. */
  readonly connections: number
  /** Event streams. */
  readonly streams: number
  readonly requestsInFlight: number
  /** The steady rate. Twice as many may come at once. */
  readonly requestsPerSecond: number
  /** The size of a request's params, as JSON. */
  readonly requestBytes: number
  /** The JSON values in a request's params, with the names of objects' members. */
  readonly requestValues: number
  /** Over all its connections: the bytes that are arriving, that wait for a session, or that are unread. */
  readonly bytesInFlight: number
  /** The size of its sessions in memory: each one's log when it was loaded, and its input since. */
  readonly historyBytes: number
  /** A session's journal keeps at least this much of its latest events, and about twice at most. */
  readonly journalBytes: number
  /** The processes and threads in all of its sandboxes. */
  readonly processes: number
  /** The memory of those processes. */
  readonly commandMemoryBytes: number
  /** What `/tmp`, `/dev/shm` and `HOME` hold in all of its sandboxes. */
  readonly tmpBytes: number
  /** What its requests to models may cost in a day of UTC, in US dollars. Default: no limit. */
  readonly costPerDay?: number
  /** The same for a calendar month. */
  readonly costPerMonth?: number
}

/** What the operator lets a tenant's clients do. Each is off by default. */
export interface Allowances {
  /** Call actions and commands that need `admin` access. Some start code outside the sandbox. */
  readonly admin?: boolean
  /** Open a session as `trusted`, so that its folder's hooks, servers and plugins run. */
  readonly trust?: boolean
  /** Have a shell where there is no sandbox. It has the server's own rights. */
  readonly unconfinedShell?: boolean
}

/** One customer of the server, as plain JSON. */
export interface Tenant {
  readonly name: string
  /** The absolute path of the folder that holds all of its sessions' folders. */
  readonly root: string
  /** The options of `defaultPlugins`, with its models and their keys. */
  readonly options?: Omit<DefaultOptions, 'home' | 'userHome'>
  readonly limits?: Partial<TenantLimits>
  readonly allow?: Allowances
  /** The options that plugins had when the operator turned them off, for when they are on again. */
  readonly paused?: Tenant['options']
}

/** What is kept of a key. The key cannot be made from it. */
export interface StoredKey {
  readonly id: string
  readonly tenant: string
  /** SHA-256 of the key, in hex. */
  readonly hash: string
  /** Seals the session tokens that come from this key, so that they end with it. */
  readonly seal: string
  /** Epoch milliseconds. */
  readonly created: number
  readonly label?: string
  /** For a login to the web interface: when it ends, in epoch milliseconds. */
  readonly expires?: number
  /** For such a login: the id of the key that it was made with, and ends with. */
  readonly parent?: string
}

/** Where tenants and their keys are kept. */
export interface TenantStore {
  get(name: string): Promise<Tenant | undefined>
  list(): Promise<readonly Tenant[]>
  /** Refuses with `tenant_exists`, `invalid_tenant` or `invalid_root`. */
  add(tenant: Tenant): Promise<void>
  /** Replaces a tenant. Refuses with `unknown_tenant`, `invalid_tenant` or `invalid_root`. */
  set(tenant: Tenant): Promise<void>
  /** As `set`, with what `edit` makes of the stored tenant. No other change can come in between. */
  update?(name: string, edit: (tenant: Tenant) => Tenant): Promise<void>
  /** Removes its keys too. Refuses with `unknown_tenant`. */
  remove(name: string): Promise<void>
  findKey(id: string): Promise<StoredKey | undefined>
  listKeys(): Promise<readonly StoredKey[]>
  /** Refuses with `unknown_tenant`. */
  addKey(key: StoredKey): Promise<void>
  /** Refuses with `unknown_key`. */
  removeKey(id: string): Promise<void>
  /** Calls `changed` after any change, by any process. Returns a function that stops. */
  watch(changed: () => void): () => void
  /** For `/readyz`: whether its storage can be read and written. Default: whether it can be read. */
  isReady?(): Promise<boolean>
}
