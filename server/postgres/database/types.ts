/** Runs SQL. A `bigint` comes back as a string. */
export interface Queries {
  /** One statement, with `$1`, `$2`… for `values`. Gives its rows. */
  query<Row = Record<string, unknown>>(text: string, values?: readonly unknown[]): Promise<Row[]>
}

/** One package's tables. Step N is `steps[N - 1]`, and never changes once it is released. */
export interface Migrations {
  readonly name: string
  /** Each may hold several statements. */
  readonly steps: readonly string[]
}

/** Options of `openDatabase`. */
export interface DatabaseOptions {
  /** More sets, applied in order after Taploop's own. */
  readonly migrations?: readonly Migrations[]
  /** The size of the pool. There is one connection more, for `listen`. Default: 10. */
  readonly connections?: number
  /** How long an outage is retried before the caller gets `unavailable`. Default: 30,000. */
  readonly retryMs?: number
  /** How long a connection may take to answer before it counts as lost. Default: 30,000. */
  readonly timeoutMs?: number
}

/**
 * A pool of connections. Work that loses its connection is run again, also if it had taken effect
 * and only its answer was lost. Failures are `unavailable`, `database_closed` or `store_failed`.
 */
export interface Database extends Queries {
  /** Names this opening to `taploop.is_alive(holder)`, which is true while it is connected. */
  readonly holder: number
  /** As `Queries.query`, for a statement that is safe to repeat. */
  query<Row = Record<string, unknown>>(
    text: string,
    values?: readonly unknown[],
    options?: Pick<DatabaseOptions, 'retryMs'>,
  ): Promise<Row[]>
  /**
   * Runs `work`, which must be safe to repeat, in a transaction. PostgreSQL ends one that is silent
   * for 5 s, so that a frozen process holds no lock.
   */
  transaction<Value>(work: (tx: Queries) => Promise<Value>): Promise<Value>
  /** As `transaction`, but only one run commits, at the cost of a row. */
  once<Value>(work: (tx: Queries) => Promise<Value>): Promise<Value>
  /**
   * Calls `heard` with the payload of each `pg_notify` on a channel, and with `undefined` when it may
   * have missed some: as it starts to listen, and after each reconnection. Returns a function that stops.
   */
  listen(channel: string, heard: (payload: string | undefined) => void): () => void
  /** Close engines and servers first. */
  close(): Promise<void>
}
