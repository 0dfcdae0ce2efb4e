import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import type {
  Awaitable,
  Content,
  Json,
  JsonObject,
  Message,
  Plugin,
  SendOptions,
  SessionEvent,
  TurnResult,
  Usage,
} from 'taploop'
import type { Body } from './api/body.ts'
import type { Bytes } from './api/byte-pool.ts'
import type { Tenant, TenantLimits, TenantStore } from './tenants/types.ts'

export type * from './tenants/types.ts'

/** Names a session to a host. */
export interface SessionRef {
  readonly tenant: string
  readonly sessionId: string
  /** If given, a later session of the same id is `unknown_session`. */
  readonly instance?: string
}

/** The params of `openSession`. */
export interface OpenParams {
  readonly id?: string
  /** Relative to the tenant's root. */
  readonly cwd?: string
  readonly interactive?: boolean
  readonly trusted?: boolean
}

/** A session as of the event `lastEvent`. */
export interface SessionState {
  readonly id: string
  /** Relative to the tenant's root, with `/`. The root itself is `.`. */
  readonly cwd: string
  readonly interactive: boolean
  readonly trusted: boolean
  readonly busy: boolean
  readonly lastEvent: number
}

/** A row of `listSessions`. */
export interface SessionListing {
  readonly id: string
  readonly cwd: string
  readonly title: string
  /** Epoch milliseconds. */
  readonly updated: number
}

/** The params of `send`, less the session. */
export interface SendParams {
  readonly requestId: string
  readonly input: string | readonly Content[]
  readonly options?: SendOptions
  /** Aborts the `send` with this `requestId`, as its signal would. One that has not come never runs. */
  readonly abort?: boolean
}

/** The answer to `send`. The turn's events are in the journal, up to `lastEvent`. */
export type SendResult = TurnResult & { readonly lastEvent: number }

/** The params of `call`, less the session. */
export interface CallParams {
  readonly action: string
  readonly args?: Json
  readonly requestId?: string
}

/** What a host holds in memory. */
export interface HostLoad {
  readonly engines: number
  readonly sessions: number
  readonly turns: number
}

/** A session that is in memory. */
export interface LiveSession {
  readonly tenant: string
  readonly id: string
  /** Whether any of its agents is in a turn. */
  readonly busy: boolean
  /** `waiting` is for a person. `task` is work between turns, such as a background command. */
  readonly activity?: 'working' | 'waiting' | 'task' | 'idle'
  /** Epoch milliseconds. */
  readonly lastUsed: number
}

/** What a tenant's requests to models used on one day. */
export interface DailyUsage extends Required<Usage> {
  /** In UTC, as `YYYY-MM-DD`. */
  readonly day: string
  readonly requests: number
  /** How many of those had no price, and so are not in `cost`. */
  readonly unpriced: number
  /** How many were estimated, since they broke off or their server counted nothing. */
  readonly estimated?: number
  /** Their part of `cost`. */
  readonly estimatedCost?: number
}

/** A request's wait for its answer. A host that ignores this has the params counted until it answers. */
export interface Wait {
  /** Aborted when the client has stopped waiting. The host may then reject, and the work goes on. */
  readonly signal: AbortSignal
  /** Says that the host has let the params go, or counts them against a limit of its own. */
  taken(): void
}

/** Runs sessions and keeps their events. It is given only requests that `Api` has admitted. */
export interface SessionHost {
  /** `instance` tells this session from an earlier or later one of the same id. */
  open(tenant: string, params: OpenParams): Promise<SessionState & { readonly instance: string }>
  list(tenant: string): Promise<readonly SessionListing[]>
  get(
    session: SessionRef,
    wait?: Wait,
  ): Promise<SessionState & { readonly messages: readonly Message[] }>
  send(session: SessionRef, params: SendParams, wait?: Wait): Promise<SendResult>
  interrupt(session: SessionRef, requestId?: string): Promise<void>
  call(session: SessionRef, params: CallParams, wait?: Wait): Promise<Json>
  unload(session: SessionRef): Promise<void>
  delete(session: SessionRef): Promise<void>
  /**
   * As `Api.events`. Await `reserve` before parsing a stored batch, and before reading one of over
   * 64 KiB. Its bytes count against the tenant until the next batch is pulled.
   */
  events(
    session: SessionRef,
    after: number | undefined,
    signal: AbortSignal,
    reserve?: (bytes: number) => Promise<void>,
  ): AsyncIterable<readonly SessionEvent[]>
  load(): Promise<HostLoad>
  /** For `/readyz`: whether it can store what its sessions do. */
  isReady?(): Promise<boolean>
  /** For the web interface: one tenant's, or those of all. */
  live?(tenant?: string): Promise<readonly LiveSession[]>
  /** For the operator's pages: what is wrong with a tenant that has these settings. */
  tryTenant?(tenant: Tenant): Promise<StartReport>
  /** For the operator's pages. The oldest day first. */
  usage?(tenant: string): Promise<readonly DailyUsage[]>
  /** For the operator's pages. The names that `usage` may know, removed tenants among them. */
  usageTenants?(): Promise<readonly string[]>
  /**
   * Refuses new input with `draining`, lets turns go on until `grace` is aborted, interrupts the
   * rest and stores all. Streams then give what is left, and end with `draining`.
   */
  close(grace: AbortSignal): Promise<void>
}

/** Who is asking. */
export interface Caller {
  readonly tenant: string
  /** The key, or the key that the token came from. */
  readonly keyId: string
  /** For a session token: all that it reaches, and when it expires, in epoch milliseconds. */
  readonly token?: {
    readonly sessionId: string
    readonly instance: string
    readonly expires: number
  }
  /** As they were when it authenticated. */
  readonly limits: TenantLimits
}

/** All that a transport uses. Every failure is a `TaploopError` that is fit to show the caller. */
export interface Api {
  /** The most that any tenant's `requestBytes` can be, for a transport to stop reading at. */
  readonly maxRequestBytes: number
  /** `from` is the peer's IP address, by which failures are limited. */
  authenticate(credential: string, from: string): Promise<Caller>
  /**
   * Aborting stops the wait, never the turn. With `sent`, the answer counts against the tenant's
   * `bytesInFlight` until that resolves.
   */
  request(
    caller: Caller,
    method: string,
    params: JsonObject | Body,
    signal?: AbortSignal,
    sent?: Promise<unknown>,
  ): Promise<Json>
  /** Counts the bytes of a large request as they arrive, and holds them back past `bytesInFlight`. */
  arriving(caller: Caller): Bytes
  /**
   * Every event after `after` (default: from now), in batches that are read as they are pulled.
   * The first is empty, and says that the request is accepted. An empty one also follows a large
   * one, since a loop keeps its last batch while it waits. Aborting ends it without an error.
   */
  events(
    caller: Caller,
    params: { readonly sessionId: string; readonly after?: number } | Body,
    signal: AbortSignal,
  ): AsyncIterable<readonly SessionEvent[]>
  /**
   * Counts a lasting connection, or throws `limit_reached`. `ended` is called if its credential is
   * revoked or expires. Returns a function to call when it has closed.
   */
  connect(caller: Caller, ended: (reason: Error) => void): () => void
}

/** One line of the server's log. It holds no secret, prompt or token. */
export interface LogRecord {
  readonly time: string
  readonly level: 'info' | 'warning' | 'error'
  readonly event: string
  readonly [field: string]: Json | undefined
}

/** Options of `createServer`. */
export interface ServerOptions {
  /** The absolute path of the server's state folder. */
  readonly home: string
  /** Default: `fileTenants(home)`. */
  readonly tenants?: TenantStore
  /** Default: engines in this process, with their state in `home`. */
  readonly sessions?: SessionHost
  /** More plugins for a tenant's engine, each time that one is made. */
  readonly plugins?: (tenant: Tenant) => Awaitable<readonly Plugin[]>
  /** `true`: refuse to start without the sandbox. `false`: do without. Default: use it if it works. */
  readonly sandbox?: boolean
  /** Variables whose `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` hold for tenants' engines. Default: none. */
  readonly proxyVariables?: Readonly<Record<string, string | undefined>>
  /** Origins of web pages that may connect, such as `https://app.example.com`, beside its own. */
  readonly origins?: readonly string[]
  /** Names that the server goes by, beside `localhost` and IP addresses. */
  readonly hosts?: readonly string[]
  /** How long an idle session, and then its tenant's idle engine, stays in memory. Default: 300,000. */
  readonly idleMs?: number
  /** Sessions in memory, of all tenants. Default: 2,000. */
  readonly maxOpenSessions?: number
  /** Engines in memory that have no session there. Default: 100. */
  readonly maxIdleEngines?: number
  /** How long a session token lasts. Default: 24 hours. */
  readonly tokenMs?: number
  /** How long `close` lets turns go on. Default: 25,000. */
  readonly drainMs?: number
  /** The bearer token that `/metrics` asks for. Default: it answers only peers on loopback. */
  readonly metricsToken?: string
  /** Default: no log. */
  readonly log?: (record: LogRecord) => void
}

/** Options of `listen`. */
export interface ListenOptions {
  /** Default: `127.0.0.1`. */
  readonly host?: string
  /** 0 picks a free one. Default: 7420. */
  readonly port?: number
  /** Serves gRPC too, on this port. */
  readonly grpcPort?: number
  /** In PEM. */
  readonly tls?: { readonly cert: string | Buffer; readonly key: string | Buffer }
  /** Allows an address other than loopback without TLS. */
  readonly insecure?: boolean
}

/** Where a server listens. */
export interface Listening {
  /** Such as `http://127.0.0.1:7420`. */
  readonly url: string
  /** Such as `ws://127.0.0.1:7420/v1/ws`. */
  readonly wsUrl: string
  readonly port: number
  readonly grpcPort?: number
}

/** Answers an HTTP request and returns `true`, or leaves it and returns `false`. */
export type Route = (request: IncomingMessage, response: ServerResponse) => Awaitable<boolean>

/** The engine as a service. */
export interface Server {
  readonly api: Api
  readonly tenants: TenantStore
  /** For the operator: it checks no credential and no limit. */
  readonly sessions: SessionHost
  /** Whether tenants' commands run in the sandbox, and if not, why not. */
  readonly sandbox: { readonly on: boolean; readonly reason?: string }
  listen(options?: ListenOptions): Promise<Listening>
  /** Adds HTTP routes, behind the checks of `Host` and `Origin`. Returns a function that removes them. */
  route(route: Route): () => void
  /** For a host's own HTTP server: health, metrics and added routes. `false`: it was none of those. */
  handleRequest(request: IncomingMessage, response: ServerResponse): Promise<boolean>
  /** For a host's own HTTP server: takes an upgrade to `/v1/ws`. `false`: it was to another path. */
  handleUpgrade(request: IncomingMessage, socket: Duplex, head: Buffer): boolean
  /** Drains: refuses new work, lets turns end for `drainMs`, interrupts the rest and stores all. A second call can cut the wait short. */
  close(options?: { readonly drainMs?: number }): Promise<void>
}

/** What a trial of a tenant's settings has found. */
export interface StartReport {
  /** Why none of its sessions can open. */
  readonly problem?: string
  /** What is wrong with its rules, and how they are read meanwhile. */
  readonly warnings: readonly string[]
}
