import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import { TaploopError } from 'taploop'
import { ignore } from './connections.ts'
import { locks } from './schema.ts'

type Listener = (payload: string | undefined) => void

const pingMs = 5000
/** So that PostgreSQL notices a machine that has vanished in about 25 s, and not in two hours. */
const keepAlive = `SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5;
  SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000`

/**
 * The one lasting connection. It hears notifications, and holds the advisory lock by which others
 * can tell that this process lives: that of a killed process is free at once.
 */
export class Presence {
  readonly holder = randomInt(1, 2 ** 31)
  readonly #config: pg.ClientConfig
  readonly #channels = new Map<string, Set<Listener>>()
  readonly #closing = new AbortController()
  #client: pg.Client | undefined
  #pinging: NodeJS.Timeout | undefined
  /** A connection takes one query at a time. */
  #queue: Promise<unknown> = Promise.resolve()

  constructor(config: pg.ClientConfig) {
    this.#config = config
  }

  /** Rejects with the driver's own error. Once it has resolved, the connection is kept up. */
  async connect(): Promise<void> {
    const client = new pg.Client(this.#config)
    client.on('error', () => this.#lose(client))
    client.on('notification', ({ channel, payload = '' }) => {
      for (const heard of [...(this.#channels.get(channel) ?? [])]) tell(heard, payload)
    })
    try {
      await client.connect()
      await client.query(keepAlive)
      // Shared, since PostgreSQL may not know yet that the connection before this one is dead.
      await client.query('SELECT pg_advisory_lock_shared($1, $2)', [locks.presence, this.holder])
      this.#closing.signal.throwIfAborted()
    } catch (error) {
      void client.end()
      throw error
    }
    this.#client = client
    this.#pinging = setInterval(() => this.#send('SELECT'), pingMs)
    for (const [channel, all] of this.#channels) this.#subscribe(channel, [...all])
  }

  listen(channel: string, given: Listener): () => void {
    if (!/^\w{1,63}$/.test(channel))
      throw new TaploopError('invalid_options', 'A channel has up to 63 letters, digits and "_".')
    const heard: Listener = payload => given(payload)
    const all = this.#channels.get(channel) ?? new Set()
    this.#channels.set(channel, all.add(heard))
    this.#subscribe(channel, [heard])
    return () => {
      if (!all.delete(heard) || all.size > 0) return
      this.#channels.delete(channel)
      this.#send(`UNLISTEN ${pg.escapeIdentifier(channel)}`)
    }
  }

  async close(): Promise<void> {
    this.#closing.abort()
    this.#channels.clear()
    await this.#disconnect()
  }

  #subscribe(channel: string, listeners: readonly Listener[]): void {
    this.#send(`LISTEN ${pg.escapeIdentifier(channel)}`, () => {
      for (const heard of listeners) if (this.#channels.get(channel)?.has(heard)) tell(heard)
    })
  }

  /** Without a connection it does nothing: the next one listens to every channel. */
  #send(text: string, done?: () => void): void {
    const client = this.#client
    if (!client) return
    this.#queue = this.#queue.then(() => client.query(text)).then(done, () => this.#lose(client))
  }

  async #lose(client: pg.Client): Promise<void> {
    if (client !== this.#client) return
    void this.#disconnect()
    const { signal } = this.#closing
    for (let pauseMs = 20; !this.#client && !signal.aborted; pauseMs = Math.min(2 * pauseMs, 500))
      await sleep(pauseMs, undefined, { signal })
        .then(() => this.connect())
        .catch(ignore)
  }

  async #disconnect(): Promise<void> {
    const client = this.#client
    this.#client = undefined
    clearInterval(this.#pinging)
    await client?.end()
  }
}

/** One listener's fault must not reach the connection, or the others. */
function tell(heard: Listener, payload?: string): void {
  void Promise.resolve(payload).then(heard)
}
