import { execFileSync } from 'node:child_process'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { syncBuiltinESMExports } from 'node:module'
import { join } from 'node:path'
import tls from 'node:tls'
import { onTestFinished, vi } from 'vitest'
import { tempFolder } from '../../support/fixtures.ts'

/** A whole Chat Completions reply, and its headers. */
export const stream =
  'data: {"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}\n\n'
export const labelled = { 'content-type': 'text/event-stream' }

/** Starts a server on loopback until the test ends, and gives its URL. */
export async function listening(server) {
  const sockets = []
  server.on('connection', socket => sockets.push(socket.on('error', () => {})))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  return `${server instanceof tls.Server ? 'https' : 'http'}://127.0.0.1:${server.address().port}`
}

/** A TLS server that says hello. Clients accept its certificate only after `trust()`. */
export async function tlsServer() {
  const cwd = tempFolder()
  const args =
    'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test ' +
    '-addext subjectAltName=IP:127.0.0.1,DNS:site.test'
  execFileSync('openssl', args.split(' '), { cwd, stdio: 'ignore' })
  const [key, cert] = ['key', 'cert'].map(name => readFileSync(join(cwd, name)))
  const requests = []
  const server = createServer({ key, cert }, (request, response) => {
    requests.push(request)
    response.writeHead(200, labelled).end(stream)
  })
  // Node reads NODE_EXTRA_CA_CERTS only as it starts.
  const trust = () => {
    const { connect } = tls
    const spy = vi.spyOn(tls, 'connect').mockImplementation(to => connect({ ...to, ca: cert }))
    syncBuiltinESMExports()
    onTestFinished(() => {
      spy.mockRestore()
      syncBuiltinESMExports()
    })
  }
  return { url: await listening(server), server, requests, identity: { key, cert }, trust }
}

/** The client's socket of each request from now on. */
export function watchSockets() {
  const sockets = []
  const note = ({ request }) => sockets.push(request.socket)
  subscribe('http.client.request.start', note)
  onTestFinished(() => void unsubscribe('http.client.request.start', note))
  return sockets
}

export function fakeTimers() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
}
