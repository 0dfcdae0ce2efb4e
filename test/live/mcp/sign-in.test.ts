import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { syncBuiltinESMExports } from 'node:module'
import { connect, Server } from 'node:net'
import { join } from 'node:path'
import tls from 'node:tls'
import { setupAuthServer } from '@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js'
import { requireBearerAuth } from '@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js'
import {
  getOAuthProtectedResourceMetadataUrl,
  mcpAuthMetadataRouter,
} from '@modelcontextprotocol/sdk/server/auth/router.js'
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { withServers } from '../../plugins/ecosystem/mcp/fixtures.ts'
import { listening } from '../../plugins/models/network.ts'
import { launchBrowser, testPage } from '../../support/browser.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { freePort } from '../../support/ports.ts'

let browser
beforeAll(async () => {
  browser = await launchBrowser()
}, 600_000)
afterAll(() => browser?.close())

/** The SDK's example authorization server and a server behind it, known by these origins. */
async function example(authOrigin, mcpOrigin) {
  const ports = { auth: await freePort(), mcp: await freePort() }
  const authServerUrl = new URL(`${authOrigin}:${ports.auth}`)
  const mcpServerUrl = new URL(`${mcpOrigin}:${ports.mcp}/mcp`)
  // Left to itself, the example listens on every interface.
  const { listen } = Server.prototype
  const spy = vi.spyOn(Server.prototype, 'listen').mockImplementation(function (port) {
    onTestFinished(() => this.close().closeAllConnections())
    return listen.call(this, Number(port), '127.0.0.1')
  })
  const oauthMetadata = setupAuthServer({ authServerUrl, mcpServerUrl, strictResource: true })

  const verifyAccessToken = async token => {
    const request = { method: 'POST', body: new URLSearchParams({ token }) }
    const found = await (await fetch(`http://127.0.0.1:${ports.auth}/introspect`, request)).json()
    return { token, clientId: found.client_id, scopes: [found.scope], expiresAt: found.exp }
  }
  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(mcpServerUrl)
  const guard = requireBearerAuth({ verifier: { verifyAccessToken }, resourceMetadataUrl })
  const scopesSupported = ['mcp:tools']
  createMcpExpressApp({ allowedHosts: [mcpServerUrl.hostname] })
    .use(mcpAuthMetadataRouter({ oauthMetadata, resourceServerUrl: mcpServerUrl, scopesSupported }))
    .post('/mcp', guard, async (request, response) => {
      const server = new McpServer({ name: 'example', version: '1' })
      server.registerTool('scopes', {}, ({ authInfo }) => ({
        content: [{ type: 'text', text: authInfo.scopes.join() }],
      }))
      const transport = new StreamableHTTPServerTransport({})
      await server.connect(transport)
      await transport.handleRequest(request, response, request.body)
    })
    .get('/mcp', (_request, response) => response.sendStatus(405))
    .listen(ports.mcp)
  const started = spy.mock.contexts.map(server => once(server, 'listening'))
  spy.mockRestore()
  await Promise.all(started)
  return { url: mcpServerUrl.href, hosts: [authServerUrl.host, mcpServerUrl.host] }
}

/** The only way to these hosts. It also ends their TLS, which the example does not speak. */
async function proxyTo(hosts) {
  const cwd = tempFolder()
  const args =
    'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test ' +
    '-addext subjectAltName=DNS:*.example.test'
  execFileSync('openssl', args.split(' '), { cwd, stdio: 'ignore' })
  const [key, cert] = ['key', 'cert'].map(name => readFileSync(join(cwd, name)))
  const real = tls.connect
  const spy = vi.spyOn(tls, 'connect').mockImplementation(to => real({ ...to, ca: cert }))
  syncBuiltinESMExports()
  onTestFinished(() => {
    spy.mockRestore()
    syncBuiltinESMExports()
  })

  const tunnels = []
  const server = createServer().on('connect', ({ url: host }, socket) => {
    if (!hosts.includes(host)) return socket.destroy()
    tunnels.push(host)
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    const near = new tls.TLSSocket(socket, { isServer: true, key, cert })
    const far = connect(Number(host.split(':')[1]), '127.0.0.1')
    near.on('error', () => far.destroy()).pipe(far)
    far.on('error', () => near.destroy()).pipe(near)
  })
  return { url: await listening(server), tunnels }
}

/** Signs in as a person would, uses a tool, and then does so again from a new engine. */
async function signIn(url, env, browserOptions) {
  const servers = { s: { type: 'http', url, oauth: { callbackPort: await freePort() } } }
  const options = { home: tempFolder(), workspace: { env }, open: { interactive: true } }
  const { list, events, use } = await withServers(servers, options)
  expect(await list()).toMatchObject([{ state: 'unauthorized' }])

  const { page } = await testPage(browser, browserOptions)
  await page.goto(events.find(({ type }) => type === 'mcp.authorization').url)
  expect(await page.locator('body').innerText()).toContain('You are signed in')
  expect((await use('mcp__s__scopes')).text).toBe('mcp:tools')
  expect((await (await withServers(servers, options)).use('mcp__s__scopes')).text).toBe('mcp:tools')
}

test("a person signs in at the SDK's example authorization server, in a browser", async () => {
  await signIn((await example('http://127.0.0.1', 'http://127.0.0.1')).url, {}, {})
})

test('the same works through a proxy', async () => {
  const { url, hosts } = await example('https://auth.example.test', 'https://mcp.example.test')
  const proxy = await proxyTo(hosts)
  const through = { server: proxy.url, bypass: 'localhost' }
  await signIn(url, { HTTPS_PROXY: proxy.url }, { proxy: through, ignoreHTTPSErrors: true })
  expect(new Set(proxy.tunnels)).toEqual(new Set(hosts))
})
