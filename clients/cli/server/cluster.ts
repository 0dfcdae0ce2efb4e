import { readFileSync } from 'node:fs'
import { loadAddOn } from 'taploop/marketplace'
import type { Server, ServerOptions, SessionHost, TenantStore } from 'taploop/server'
import type { Request } from './arguments.ts'

/** What the commands use of the package `taploop-cluster`. */
interface Cluster {
  startFront(options: Connected & { readonly takeoverMs?: number }): Promise<{
    readonly tenants: TenantStore
    readonly sessions: SessionHost
    close(): Promise<void>
  }>
  startWorker(
    options: Connected,
  ): Promise<Pick<Server, 'sandbox' | 'close'> & { readonly stopped: Promise<void> }>
}

type Connected = ServerOptions & ReturnType<typeof connectionsOf>

export const loadCluster = (): Promise<Cluster> => loadAddOn('cluster')

/** Where PostgreSQL and Temporal are. */
export function connectionsOf({ database, flags }: Request) {
  const { temporal: address, 'temporal-cert': cert, 'temporal-key': key } = flags
  if (!address) throw new Error('Say where Temporal is, with --temporal HOST:PORT.')
  if (!/^([\w.-]+|\[[\da-f:]+\]):\d+$/i.test(address))
    throw new Error('--temporal takes HOST:PORT, such as 127.0.0.1:7233.')
  if (!database) throw new Error('A cluster needs PostgreSQL. Set TAPLOOP_DATABASE_URL.')
  if (!cert !== !key) throw new Error('Give both --temporal-cert and --temporal-key.')
  const read = (path: string | undefined) => (path ? readFileSync(path) : undefined)
  const tls = { ca: read(flags['temporal-ca']), cert: read(cert), key: read(key) }
  const temporal = {
    address,
    namespace: flags['temporal-namespace'],
    taskQueue: flags['temporal-queue'],
    tls: tls.ca || tls.cert ? tls : undefined,
    apiKey: read(flags['temporal-api-key-file'])?.toString().trim(),
  }
  return { database, temporal }
}
