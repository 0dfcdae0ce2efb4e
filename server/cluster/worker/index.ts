import { setMaxListeners } from 'node:events'
import { mkdirSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import * as temporal from '@temporalio/worker'
import { type Database, postgresStore, postgresTenants, storePostgres } from 'taploop/postgres'
import { hosting, type Server, type ServerOptions, type Tenant, traceOf } from 'taploop/server'
import { connect, retrying } from '../database.ts'
import { placeIn, reach } from '../temporal.ts'
import type { TemporalOptions } from '../types.ts'
import { createActivities } from './activities.ts'
import { DatabaseLedger } from './ledger.ts'
import { type Link, linked } from './link.ts'
import type { WorkerContext } from './resident.ts'

/** How long past its grace a worker waits for a database that is down. */
const lastWritesMs = 5000

/** Options of `startWorker`. */
export interface WorkerOptions
  extends Pick<
    ServerOptions,
    'home' | 'plugins' | 'sandbox' | 'maxOpenSessions' | 'drainMs' | 'log' | 'proxyVariables'
  > {
  /** PostgreSQL's URL. */
  readonly database: string
  readonly temporal: TemporalOptions
}

/** A process's share of the cluster's sessions. */
export interface Worker {
  readonly sandbox: Server['sandbox']
  /** Resolves once it has been closed, and rejects if Temporal has failed it for good. */
  readonly stopped: Promise<void>
  /** Takes no more sessions, and hands its own on. A second call can cut the wait short. */
  close(options?: { readonly drainMs?: number }): Promise<void>
}

/** Connects to PostgreSQL and Temporal. There can be one worker in a process. */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  const { database, temporal: place, ...ofServer } = options
  const { home, maxOpenSessions, drainMs, log: sink } = hosting.settingsOf(ofServer)
  const log = hosting.logTo(sink)
  mkdirSync(home, { recursive: true, mode: 0o700 })
  const sandbox = await hosting.chooseSandbox(options.sandbox)
  temporal.Runtime.install({
    shutdownSignals: [],
    logger: new temporal.DefaultLogger('ERROR', ({ message }) =>
      log('error', 'temporal.failed', { message }),
    ),
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
  })
  const db = await connect(database)
  const [grace, over] = [new AbortController(), new AbortController()]
  setMaxListeners(0, over.signal)
  const patient = retrying(db, over.signal)
  const ledger = new DatabaseLedger(patient.query, log)
  const context = workerContext(patient, { ...options, maxOpenSessions, ledger }, sandbox.on, log)
  const { activities, drain } = createActivities(db, context, drainMs, over.signal)
  const sweeping = setInterval(() => context.memory.sweep(), 1000)
  let connection: temporal.NativeConnection | undefined

  async function cleanUp(): Promise<void> {
    await Promise.race([ledger.close(), sleep(lastWritesMs, undefined, { ref: false })])
    over.abort(hosting.draining())
    clearInterval(sweeping)
    await context.memory.close()
    await Promise.all([connection?.close(), db.close()])
  }

  const worker = await reach(place, async given => {
    connection = await temporal.NativeConnection.connect(given)
    return temporal.Worker.create({
      connection,
      ...placeIn(place),
      activities,
      workflowsPath: fileURLToPath(new URL('workflow.js', import.meta.url)),
      // One more than fit, so that an idle session can make room for it.
      maxConcurrentActivityTaskExecutions: maxOpenSessions + 1,
      // No workflow is tied to a worker, so none waits for one that has died.
      maxCachedWorkflows: 0,
      maxHeartbeatThrottleInterval: 100,
      // Owners end by themselves.
      shutdownGraceTime: 2 ** 31 - 1,
    })
  }).catch(async error => {
    await cleanUp()
    throw error
  })
  const stopped = worker.run().finally(cleanUp)
  grace.signal.addEventListener('abort', () =>
    setTimeout(() => over.abort(hosting.draining()), lastWritesMs).unref(),
  )

  return {
    sandbox,
    stopped,
    close({ drainMs: waitMs = drainMs } = {}) {
      setTimeout(() => grace.abort(), waitMs).unref()
      if (worker.getState() !== 'RUNNING') return stopped
      log('info', 'worker.draining')
      worker.shutdown()
      drain(grace.signal)
      return stopped
    },
  }
}

/** It is the queue's entries that tell a new owner which input the log holds. */
function withQueue(tenant: Tenant): Tenant {
  const { queue, ...options } = tenant.options ?? {}
  return queue === false ? { ...tenant, options } : tenant
}

/** The server's own engines and limits, on the database's tenants and store. */
function workerContext(
  db: Database,
  {
    home,
    plugins,
    proxyVariables,
    maxOpenSessions,
    ledger,
  }: WorkerOptions & { readonly maxOpenSessions: number; readonly ledger: hosting.Ledger },
  confined: boolean,
  log: hosting.Log,
): WorkerContext {
  const stored = postgresTenants(db, { home })
  const tenants: WorkerContext['tenants'] = {
    get: name => stored.get(name).then(tenant => tenant && withQueue(tenant)),
    list: stored.list,
  }
  const links = new Map<string, Link>()
  const linkOf = (tenant: string, id: string) => links.get(`${tenant} ${id}`)
  const memory = new hosting.Memory({
    ...{ home, tenants, confined, log, maxOpenSessions, ledger, proxyVariables },
    // A session's workflow says when it has been idle for long enough.
    idleMs: Number.POSITIVE_INFINITY,
    maxIdleEngines: 100,
    plugins: async tenant => [
      linked(
        storePostgres({
          db,
          tenant: tenant.name,
          takeOver: id => linkOf(tenant.name, id)?.mayTakeOver() ?? false,
        }),
        id => linkOf(tenant.name, id) as Link,
      ),
      ...((await plugins?.(tenant)) ?? []),
    ],
  })

  stored.watch(() =>
    memory.compareTenants().catch(error => log('error', 'tenants.unreadable', traceOf(error))),
  )
  const storeOf: WorkerContext['storeOf'] = journal =>
    postgresStore(db, {
      tenant: journal.tenant,
      takeOver: () => journal.confirm().then(() => true),
    })
  return { memory, tenants, links, storeOf }
}
