import { mkdirSync } from 'node:fs'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import { Origins } from 'taploop/kit'
import { Credentials } from './api/credentials.ts'
import { Quotas } from './api/quotas.ts'
import { createApi } from './api.ts'
import { draining } from './errors.ts'
import { type Handlers, listen } from './http/listen.ts'
import { answer, operations, pathOf } from './http/operations.ts'
import { chooseSandbox } from './local/composition.ts'
import { localHost } from './local/index.ts'
import { logTo, traceOf } from './log.ts'
import { Metrics } from './metrics.ts'
import { settingsOf } from './options.ts'
import { fileTenants } from './tenants/file-store.ts'
import type { Route, Server, ServerOptions } from './types.ts'
import { refuseUpgrade, WebSockets } from './websocket/index.ts'

/** Makes a server, which opens no port until `listen`. Refuses a `home` that another is using. */
export async function createServer(options: ServerOptions): Promise<Server> {
  const settings = settingsOf(options)
  const { home, tenants = fileTenants(home), sessions, tokenMs } = settings
  const log = logTo(settings.log)
  const origins = new Origins(settings.origins, settings.hosts)
  const problemWith = ({ headers, socket }: IncomingMessage): string | undefined =>
    origins.problemWith(headers, 'encrypted' in socket)
  mkdirSync(home, { recursive: true, mode: 0o700 })
  await tenants.list()
  const sandbox = sessions
    ? { on: false, reason: 'Sessions run on a host that was given.' }
    : await chooseSandbox(settings.sandbox)
  const host = sessions ?? (await localHost({ ...settings, tenants, log, confined: sandbox.on }))
  const credentials = new Credentials(tenants, log)
  const parts = { host, credentials, quotas: new Quotas(), metrics: new Metrics(), log, tokenMs }
  const api = createApi(parts)
  const webSockets = new WebSockets(api)
  const ports: { close(): Promise<void> }[] = []
  const grace = new AbortController()
  let closed: Promise<void> | undefined

  const isReady = async (): Promise<boolean> =>
    !closed &&
    (await host.isReady?.()) !== false &&
    (await (tenants.isReady?.() ?? tenants.findKey('').then(() => true)).catch(() => false))
  const routes = new Set<Route>([operations(parts, isReady, settings.metricsToken)])

  async function handleRequest(
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<boolean> {
    if (problemWith(request)) return false
    try {
      for (const route of routes) if (await route(request, response)) return true
      return false
    } catch (error) {
      log('error', 'route.crashed', traceOf(error))
      if (response.headersSent) response.destroy()
      else answer(response, 500, 'The server failed.')
      return true
    }
  }

  function handleUpgrade(request: IncomingMessage, socket: Duplex, head: Buffer): boolean {
    if (pathOf(request) !== '/v1/ws') return false
    const problem = problemWith(request)
    if (problem) refuseUpgrade(socket, 403, problem)
    else webSockets.upgrade(request, socket, head)
    return true
  }

  const handlers: Handlers = {
    api,
    log,
    async request(request, response) {
      if (await handleRequest(request, response)) return
      const problem = problemWith(request)
      answer(response, problem ? 403 : 404, problem ?? 'There is nothing here.')
    },
    upgrade(request, socket, head) {
      if (!handleUpgrade(request, socket, head)) refuseUpgrade(socket, 404, 'Connect to /v1/ws.')
    },
  }

  async function drain(): Promise<void> {
    log('info', 'server.draining')
    await host.close(grace.signal)
    await Promise.all([webSockets.close(), ...ports.map(each => each.close())])
    credentials.close()
    log('info', 'server.closed')
  }

  return {
    api,
    tenants,
    sessions: host,
    sandbox,
    handleRequest,
    handleUpgrade,
    route(route) {
      routes.add(route)
      return () => void routes.delete(route)
    },
    async listen(where = {}) {
      if (closed) throw draining()
      if (where.host) origins.addHost(where.host)
      const opened = await listen(where, handlers)
      ports.push(opened)
      const { listening } = opened
      log('info', 'server.listening', { ...listening, sandbox: sandbox.on })
      return listening
    },
    async close({ drainMs = settings.drainMs } = {}) {
      const timer = setTimeout(() => grace.abort(), drainMs)
      closed ??= drain()
      await closed.finally(() => clearTimeout(timer))
    },
  }
}
