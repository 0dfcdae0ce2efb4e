import { setMaxListeners } from 'node:events'
import { postgresTenants } from 'taploop/postgres'
import { hosting, type ServerOptions, type SessionHost, type TenantStore } from 'taploop/server'
import { connect, onHint, retrying } from '../database.ts'
import { channels } from '../schema.ts'
import type { TemporalOptions } from '../types.ts'
import { Watch } from '../watch.ts'
import { clusterHost } from './host.ts'
import { Mailbox } from './mailbox.ts'
import { connectWorkflows } from './workflows.ts'

/** Options of `startFront`. */
export interface FrontOptions extends Pick<ServerOptions, 'home' | 'idleMs' | 'log'> {
  /** PostgreSQL's URL. */
  readonly database: string
  readonly temporal: TemporalOptions
  /** How long a session's owner may be silent before another takes over. Default: 6,000. */
  readonly takeoverMs?: number
}

/** Options for `createServer`, and what to close after that server. */
export interface Front {
  readonly tenants: TenantStore
  readonly sessions: SessionHost
  close(): Promise<void>
}

/** Connects to PostgreSQL and Temporal. */
export async function startFront(options: FrontOptions): Promise<Front> {
  const { home, temporal, idleMs = 300_000, takeoverMs = 6000 } = options
  const log = hosting.logTo(options.log)
  const closing = new AbortController()
  setMaxListeners(0, closing.signal)
  const plain = await connect(options.database)
  const db = retrying(plain, closing.signal)
  const workflows = await connectWorkflows(temporal, { idleMs, takeoverMs }, db.query, log).catch(
    async error => {
      await plain.close()
      throw error
    },
  )
  const answers = new Watch(db.query, 'version', closing.signal)
  const events = new Watch(db.query, 'last_event', closing.signal)
  onHint(db, channels.answers, answers.hint)
  onHint(db, channels.events, events.hint)
  const mailbox = new Mailbox(db.query, answers, workflows.wake, closing.signal)
  // `/readyz` must not wait an outage out.
  const tenants = { ...postgresTenants(db, { home }), isReady: postgresTenants(plain).isReady }

  return {
    tenants,
    sessions: {
      ...clusterHost({ db, tenants, mailbox, events, closing }),
      tryTenant: tenant => hosting.tryTenant(tenant, { home, tenants }),
    },
    async close() {
      closing.abort(hosting.draining())
      await Promise.all([workflows.close(), plain.close()])
    },
  }
}
