import { readFileSync } from 'node:fs'
import type { Gateway } from 'taploop/gateway'
import { collectSooner, createServer, type ListenOptions, type Server } from 'taploop/server'
import { webInterface } from 'taploop/web'
import { homeFolder } from '../../common/setup/home.ts'
import { oneLine } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import { userAccess } from '../setup/user-access.ts'
import { type Request, wholeNumber } from './arguments.ts'
import { connectionsOf, loadCluster } from './cluster.ts'
import { closeOnSignal, log } from './daemon.ts'
import { type Storage, withStorage } from './storage.ts'
import { publicUrlOf } from './web.ts'

/** Serves until SIGTERM or Ctrl-C, and then drains. A second signal interrupts the turns at once. */
export function serve(request: Request): Promise<void> {
  if (request.flags.temporal) return serveAsApiNode(request)
  return withStorage(request, storage => serveFrom(storage, request))
}

async function serveAsApiNode(request: Request): Promise<void> {
  const { home, flags } = request
  const takeoverMs = wholeNumber('takeover-seconds', flags['takeover-seconds'], 1000)
  if (takeoverMs !== undefined && (takeoverMs < 2000 || takeoverMs > 3_600_000))
    throw new Error('--takeover-seconds takes a number from 2 to 3600.')
  const idleMs = wholeNumber('idle-seconds', flags['idle-seconds'], 1000)
  const options = { ...connectionsOf(request), home, log, idleMs, takeoverMs }
  const { close, ...storage } = await (await loadCluster()).startFront(options)
  await serveFrom(storage, request).finally(close)
}

/** Serves from this storage, with the gateway that `attach` starts, if it is given. */
export async function serveFrom(
  storage: Storage,
  { home, flags }: Request,
  attach?: (server: Server) => Promise<Gateway>,
): Promise<void> {
  collectSooner()
  const where = addressOf(flags)
  const publicUrl = publicUrlOf(flags)
  const publicName = publicUrl ? [publicUrl.hostname.replace(/^\[|\]$/g, '')] : []
  const tokenFile = flags['metrics-token-file']
  const server = await createServer({
    ...storage,
    home,
    log,
    proxyVariables: { ...process.env },
    sandbox: { on: true, off: false }[flags.sandbox ?? ''],
    origins: flags['allow-origin'],
    hosts: [...(flags['allow-host'] ?? []), ...publicName],
    metricsToken: tokenFile && readFileSync(tokenFile, 'utf8').trim(),
    maxOpenSessions: wholeNumber('max-sessions', flags['max-sessions']),
    idleMs: wholeNumber('idle-seconds', flags['idle-seconds'], 1000),
    tokenMs: wholeNumber('token-seconds', flags['token-seconds'], 1000),
    drainMs: wholeNumber('drain-seconds', flags['drain-seconds'], 1000),
  })
  const gateway = await attach?.(server).catch(async error => {
    await server.close()
    throw error
  })
  // The gateway goes last, so that turns can be approved and shown while they drain.
  const close: Server['close'] = options => server.close(options).finally(() => gateway?.close())
  const stopped = closeOnSignal({ close })
  const markets = { access: userAccess, marketplaceHome: homeFolder(process.env) }
  const web = !flags['no-web'] && webInterface({ server, home, gateway, log, ...markets })

  const { url, wsUrl, grpcPort } = await server.listen(where).catch(async error => {
    await close()
    throw error
  })
  const page = publicUrl?.href ?? `${url}/`
  if (web) gateway?.offerLogin(({ tenant }) => web.loginUrl(tenant, page))
  const { on, reason = '' } = server.sandbox
  if (flags.temporal) say(`Sessions run on the workers of Temporal at ${flags.temporal}.`)
  else say(on ? "Tenants' commands run in the sandbox." : `There is no sandbox. ${oneLine(reason)}`)
  if (!on && !flags.temporal)
    say('Tenants have no shell unless you allow it, and file tools stay inside their roots.')
  if (!gateway && (await server.tenants.list()).length === 0)
    say('There is no tenant yet. See taploop tenant --help.')
  if (web) say(`The web interface is at ${page}`)
  say(`Serving ${home} on ${wsUrl}${grpcPort ? `, and gRPC on port ${grpcPort}` : ''}`)
  await stopped
  // All is stored, so whatever a plugin has left open need not be waited for.
  setTimeout(() => process.exit(), 1000).unref()
}

function addressOf(flags: Request['flags']): ListenOptions {
  const { host, insecure, 'tls-cert': cert, 'tls-key': key } = flags
  if (!cert !== !key) throw new Error('Give both --tls-cert and --tls-key.')
  return {
    host,
    insecure,
    port: wholeNumber('port', flags.port),
    grpcPort: wholeNumber('grpc-port', flags['grpc-port']),
    tls: cert && key ? { cert: readFileSync(cert), key: readFileSync(key) } : undefined,
  }
}
