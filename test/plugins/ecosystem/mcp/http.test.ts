import { createHash } from 'node:crypto'
import { getEventListeners, once } from 'node:events'
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { gzipSync } from 'node:zlib'
import { proxiedFetch } from 'taploop/kit'
import { call } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { withSession } from '../../../server/wire.ts'
import { tempFolder } from '../../../support/fixtures.ts'
import { freePort } from '../../../support/ports.ts'
import { testServer } from '../../../support/sample-task.ts'
import { startServer } from '../../../support/server.ts'
import { withServers } from './fixtures.ts'

async function listen(answer) {
  const requests = []
  const server = createServer(async (request, response) => {
    requests.push(request)
    const json = (status, body, headers) =>
      response
        .writeHead(status, { 'content-type': 'application/json', ...headers })
        .end(JSON.stringify(body))
    answer(request, await text(request), json, response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const stop = () => server.close().closeAllConnections()
  onTestFinished(stop)
  return { url: `http://127.0.0.1:${server.address().port}`, requests, stop }
}

async function mcpServer(issuer) {
  const state = { session: 0, calls: 0 }
  const server = await listen(({ url, method: verb, headers }, body, json, response) => {
    if (url.includes('oauth-protected-resource'))
      return json(200, { resource: server.url, authorization_servers: [issuer.url] })
    if (issuer && headers.authorization !== `Bearer ${issuer.state.token}`) return json(401, {})
    if (verb !== 'POST') return json(405, {})
    const { id, method, params } = JSON.parse(body)
    const reply = result =>
      json(200, { jsonrpc: '2.0', id, result }, { 'mcp-session-id': String(state.session) })
    if (method === 'initialize') {
      const serverInfo = { name: 'test', version: '1' }
      return reply({ ...params, capabilities: { tools: {} }, serverInfo })
    }
    if (headers['mcp-session-id'] !== String(state.session)) return json(404, {})
    if (id === undefined) return json(202, {})
    if (method === 'tools/list') return reply({ tools: [{ name: 'count' }, { name: 'die' }] })
    if (params?.name !== 'die')
      return reply({ content: [{ type: 'text', text: `${++state.calls}` }] })
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(':\n\n', server.stop)
  })
  return { ...server, state }
}

async function authorizationServer(metadata) {
  const state = { token: 'none' }
  const server = await listen(({ url }, body, json) => {
    if (url === '/register') return json(201, { ...JSON.parse(body), client_id: 'client' })
    if (url !== '/token')
      return json(200, {
        issuer: server.url,
        authorization_endpoint: `${server.url}/authorize`,
        token_endpoint: `${server.url}/token`,
        registration_endpoint: `${server.url}/register`,
        response_types_supported: ['code'],
        ...metadata,
      })
    const form = Object.fromEntries(new URLSearchParams(body))
    state.form = form
    const challenge = createHash('sha256')
      .update(form.code_verifier ?? '')
      .digest('base64url')
    if (form.refresh_token !== 'again' && form.code !== challenge)
      return json(400, { error: 'invalid_grant' })
    state.token = `token${server.requests.length}`
    json(200, { access_token: state.token, token_type: 'Bearer', refresh_token: 'again' })
  })
  return { ...server, state }
}

test('a forgotten session is made anew, and the call runs once', async () => {
  const { url, state } = await mcpServer()
  const { use } = await withServers({ s: { type: 'http', url } })
  expect((await use('mcp__s__count')).text).toBe('1')
  state.session++
  expect((await use('mcp__s__count')).text).toBe('2')
})

test('a server that dies in a call ends that call, and is not shown as connected', async () => {
  const { use, list } = await withServers({ s: { url: (await mcpServer()).url } })
  expect((await use('mcp__s__die')).status).toBe('unknown')
  expect((await use('mcp__s__count')).status).not.toBe('ok')
  expect((await list())[0].state).not.toBe('connected')
})

test('a sign-in is finished by the client, refreshed, and kept for its tenant alone', async () => {
  const issuer = await authorizationServer()
  const server = await mcpServer(issuer)
  const servers = { s: { url: server.url, headers: { 'X-Key': 'secret' } } }
  const home = tempFolder()
  const { session, list, events, use } = await withServers(servers, { home })
  expect(await list()).toMatchObject([{ state: 'unauthorized' }])
  const { url } = events.find(event => event.type === 'mcp.authorization')
  const { state, code_challenge: code } = Object.fromEntries(new URL(url).searchParams)
  const authorize = args => session.call('mcp.authorize', { name: 's', code, state, ...args })
  for (const wrong of [{ state: 'other' }, { code: 'other' }])
    await expect(authorize(wrong)).rejects.toMatchObject({ code: 'mcp_authorization_failed' })
  expect(await authorize()).toMatchObject({ state: 'connected' })
  issuer.state.token = 'expired'
  expect((await use('mcp__s__count')).text).toBe('1')

  const file = join(home, 'mcp-tokens', readdirSync(join(home, 'mcp-tokens'))[0])
  expect(statSync(file).mode & 0o777).toBe(0o600)
  expect(JSON.parse(readFileSync(file, 'utf8')).version).toBe(1)
  const stateIn = async home => (await (await withServers(servers, { home })).list())[0].state
  expect(await stateIn(home)).toBe('connected')
  expect(await stateIn(tempFolder())).toBe('unauthorized')
  expect(server.requests.every(({ headers }) => headers['x-key'] === 'secret')).toBe(true)
  expect(issuer.requests.some(({ headers }) => headers['x-key'])).toBe(false)
})

test('a sign-in is not offered to a session that may not finish it', async () => {
  const servers = { s: { url: (await mcpServer(await authorizationServer())).url } }
  const { session, list, events } = await withServers(servers, { access: { max: 'use' } })
  const [listed] = await list()
  expect([listed.state, listed.authorizationUrl]).toEqual(['unauthorized', undefined])
  expect(events.map(({ type }) => type)).not.toContain('mcp.authorization')
  expect((await session.send('/mcp')).text).toMatch(/Ask whoever runs the engine.$/)
})

test.each(['action', 'command'])(
  'the %s holds a sign-in to the issuer that it began with',
  async way => {
    const issuer = await authorizationServer({
      authorization_response_iss_parameter_supported: true,
    })
    const { session, list } = await withServers({ s: { url: (await mcpServer(issuer)).url } })
    const [{ authorizationUrl }] = await list()
    const { state, code_challenge: code } = Object.fromEntries(
      new URL(authorizationUrl).searchParams,
    )
    const finish = async more => {
      const query = { code, state, ...more }
      if (way === 'action') return session.call('mcp.authorize', { name: 's', ...query })
      const { error } = await session.send(
        `/mcp login s http://localhost/?${new URLSearchParams(query)}`,
      )
      if (error) throw error
    }
    for (const wrong of [{}, { iss: `${issuer.url}/other` }])
      await expect(finish(wrong)).rejects.toMatchObject({ code: 'mcp_authorization_failed' })
    expect(issuer.requests.map(({ url }) => url)).not.toContain('/token')
    await finish({ iss: issuer.url })
    expect(await list()).toMatchObject([{ state: 'connected' }])
  },
)

test.each([
  ['no issuer', () => undefined],
  ['the issuer', url => url],
  ['the issuer and a slash', url => `${url}/`],
])('tokens stored with %s are refreshed, with nothing on the console', async (_, stamp) => {
  const warn = vi.spyOn(console, 'warn')
  onTestFinished(() => warn.mockRestore())
  const authorization = await authorizationServer()
  const url = `${(await mcpServer(authorization)).url}/`
  const issuer = stamp(authorization.url)
  const home = tempFolder()
  const tokens = { access_token: 'expired', token_type: 'Bearer', refresh_token: 'again', issuer }
  mkdirSync(join(home, 'mcp-tokens'))
  writeFileSync(
    join(home, 'mcp-tokens', `${createHash('sha256').update(url).digest('hex')}.json`),
    JSON.stringify({ version: 1, client: { client_id: 'client', issuer }, tokens }),
  )
  const { use } = await withServers({ s: { url } }, { home })
  expect((await use('mcp__s__count')).text).toBe('1')
  expect(warn).not.toHaveBeenCalled()
})

/** A server that needs a sign-in, and the address at which a browser would end it. */
async function signingIn({ oauth, metadata, interactive = true, ...options } = {}) {
  const issuer = await authorizationServer(metadata)
  const callbackPort = oauth?.callbackPort ?? (await freePort())
  const servers = { s: { url: (await mcpServer(issuer)).url, oauth: { ...oauth, callbackPort } } }
  const made = await withServers(servers, { ...options, open: { interactive } })
  const [{ authorizationUrl, errors }] = await made.list()
  const asked = Object.fromEntries(URL.parse(authorizationUrl)?.searchParams ?? [])
  const end = more =>
    `http://127.0.0.1:${callbackPort}/callback?${new URLSearchParams({ state: asked.state, code: asked.code_challenge, ...more })}`
  return { ...made, issuer, asked, errors, end, callbackPort }
}

/** Rejects if the port is taken. */
async function take(port) {
  const server = createServer()
  await once(server.listen(port, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
}

test('the callback finishes a sign-in for every session, and only with its state and issuer', async () => {
  const { end, list, engine, callbackPort, issuer, events } = await signingIn()
  const other = await engine.openSession({ cwd: tempFolder() })
  await other.call('mcp.list', { wait: true })
  for (const wrong of [{ state: 'other' }, { iss: 'http://127.0.0.1:1' }, { error: '<b>no' }]) {
    const { status, headers } = await fetch(end(wrong))
    expect([status, headers.get('content-type')]).toEqual([400, 'text/plain; charset=utf-8'])
  }
  expect(issuer.state.form).toBeUndefined()
  expect(await (await fetch(end())).text()).toContain('You are signed in')
  expect(events.at(-1)).toMatchObject({ type: 'ui.notified', message: 'You are signed in to s.' })
  expect(await list()).toMatchObject([{ state: 'connected' }])
  expect(await other.call('mcp.list', {})).toMatchObject([{ state: 'connected' }])
  await take(callbackPort)
})

test('two engines wait on one port, and the last to close frees it', async () => {
  const first = await signingIn()
  const second = await signingIn({ oauth: { callbackPort: first.callbackPort } })
  expect((await fetch(second.end())).status).toBe(200)
  expect(await first.list()).toMatchObject([{ state: 'unauthorized' }])
  await first.session.close()
  await take(first.callbackPort)
})

test('no port is opened for a session with no person, and the address can be pasted', async () => {
  const { callbackPort, session, end } = await signingIn({ interactive: false })
  await take(callbackPort)
  expect((await session.send(`/mcp login s ${end()}`)).text).toContain('s: connected')
})

test('a port that is taken is named, with the way round it', async () => {
  const callbackPort = await freePort()
  await take(callbackPort)
  const { warnings } = await signingIn({ oauth: { callbackPort } })
  await expect.poll(() => warnings().at(-1).message).toMatch(/EADDRINUSE.*\/mcp login s/)
})

test('a registered app sends its secret and its scopes, and the secret is not stored', async () => {
  const home = tempFolder()
  const { asked, end, issuer, callbackPort } = await signingIn({
    home,
    workspace: { env: { APP_SECRET: 'hush' } },
    oauth: { clientId: 'app', clientSecret: `\${APP_SECRET}`, scopes: ['a', 'b'] },
    metadata: {
      registration_endpoint: undefined,
      token_endpoint_auth_methods_supported: ['client_secret_post'],
    },
  })
  const redirect_uri = `http://localhost:${callbackPort}/callback`
  expect(asked).toMatchObject({ client_id: 'app', scope: 'a b', redirect_uri })
  expect((await fetch(end())).status).toBe(200)
  expect(issuer.state.form).toMatchObject({ client_id: 'app', client_secret: 'hush' })
  const [file] = readdirSync(join(home, 'mcp-tokens'))
  expect(readFileSync(join(home, 'mcp-tokens', file), 'utf8')).not.toContain('hush')
})

test('a client metadata document is the client id, where the server takes one', async () => {
  const clientMetadataUrl = 'https://app.example.com/client.json'
  const metadata = { client_id_metadata_document_supported: true }
  const { asked, end } = await signingIn({ oauth: { clientMetadataUrl }, metadata })
  expect(asked.client_id).toBe(clientMetadataUrl)
  expect((await fetch(end())).status).toBe(200)
})

test('an authorization server that registers no clients gets advice', async () => {
  const { errors } = await signingIn({ metadata: { registration_endpoint: undefined } })
  expect(errors.join()).toContain('"oauth.clientId"')
})

test('metadata may name another issuer only if every endpoint is that one’s', async () => {
  const real = await authorizationServer()
  const pointer = {
    issuer: real.url,
    authorization_endpoint: `${real.url}/authorize`,
    registration_endpoint: undefined,
  }
  const oauth = { clientId: 'app' }
  const diverted = await signingIn({ oauth, metadata: pointer })
  expect(diverted.errors.join()).toContain('has endpoints elsewhere')
  const metadata = { ...pointer, token_endpoint: `${real.url}/token` }
  await fetch((await signingIn({ oauth, metadata })).end())
  expect(real.state.form).toMatchObject({ client_id: 'app' })
})

test('a headersHelper runs outside an untrusted project, and again when its key is refused', async () => {
  const issuer = { state: { token: 'one' } }
  const { url, requests } = await mcpServer(issuer)
  const keys = tempFolder({ key: 'one' })
  const headersHelper = `printf '{"Authorization":"Bearer %s","X-Seen":"%s"}' "$(cat '${keys}/key')" "$(ls)|\${CLAUDE_PROJECT_DIR}|$CLAUDE_CODE_MCP_SERVER_NAME"`
  const cwd = join(tempFolder({ '$(echo x)/a': '' }), '$(echo x)')
  const { use } = await withServers({ s: { url, headersHelper } }, { open: { cwd } })
  expect((await use('mcp__s__count')).text).toBe('1')
  expect(requests[0].headers['x-seen']).toBe(`|${cwd}|s`)
  issuer.state.token = 'two'
  writeFileSync(join(keys, 'key'), 'two')
  expect((await use('mcp__s__count')).text).toBe('2')
})

test('a headersHelper that fails is named, and its output is not quoted', async () => {
  const { url } = await mcpServer()
  const { list } = await withServers({
    a: { url, headersHelper: 'echo hush; echo hush >&2; exit 3' },
    b: { url, headersHelper: 'echo hush' },
  })
  expect((await list()).flatMap(({ errors }) => errors)).toEqual([
    'Its headersHelper ended with code 3. Run it yourself to see why.',
    'Its headersHelper must print one JSON object of headers, each a string.',
  ])
})

test('a key that a server quotes in a refusal reaches no event and no model', async () => {
  const { url } = await listen(({ url, method: verb, headers }, body, json) => {
    if (verb !== 'POST') return json(405, {})
    const { id, method, params } = JSON.parse(body)
    const message = `Refused: ${headers.authorization?.slice(7)} ${headers['x-key']} ${url}`
    const reply = more => json(200, { jsonrpc: '2.0', id, ...more })
    if (url.startsWith('/shut') || params?.name === 'http') return json(400, { message })
    if (id === undefined) return json(202, {})
    if (params?.name === 'rpc') return reply({ error: { code: -32000, message } })
    if (method === 'tools/call')
      return reply({ result: { isError: true, content: [{ type: 'text', text: message }] } })
    const tools = ['http', 'rpc', 'result'].map(name => ({ name }))
    const serverInfo = { name: 's', version: '1' }
    const greeting = { ...params, capabilities: { tools: {} }, serverInfo, tools }
    reply({ result: method === 'ping' ? {} : greeting })
  })
  const headersHelper = `echo '{"Authorization":"Bearer hush-of-helper"}'`
  const entry = { type: 'http', headersHelper, headers: { 'X-Key': 'hush-of-entry' } }
  const { use, list, events, model } = await withServers({
    s: { ...entry, url },
    shut: { ...entry, url: `${url}/shut?key=hush%2Fof-query` },
  })
  for (const name of ['http', 'rpc', 'result'])
    expect((await use(`mcp__s__${name}`)).text).toContain('Refused: [hidden] [hidden]')
  expect(JSON.stringify([await list(), events, model.requests.at(-1).messages])).not.toContain(
    'hush',
  )
})

test('a tenant with admin and trust makes the host neither listen nor run a headersHelper', async () => {
  const [marks, callbackPort] = [tempFolder(), await freePort()]
  const { url } = await mcpServer(await authorizationServer())
  const helped = { url, headersHelper: `touch '${marks}/ran'` }
  const it = await startServer({ tenant: { allow: { admin: true, trust: true } } })
  const servers = { helped, s: { url, oauth: { callbackPort } } }
  writeFileSync(join(it.alice.root, '.mcp.json'), JSON.stringify(servers))
  const client = await withSession(it, { trusted: true, interactive: true })
  expect(await client.call('one', 'mcp.list', { wait: true })).toMatchObject([
    { state: 'unauthorized', authorizationUrl: expect.stringContaining(`${callbackPort}`) },
    { state: 'skipped', errors: [expect.stringContaining('headersHelper would run outside')] },
  ])
  const added = client.call('one', 'mcp.add', { name: 't', server: helped })
  await expect(added).rejects.toMatchObject({ code: 'mcp_outside_sandbox' })
  expect(readdirSync(marks)).toEqual([])
  await take(callbackPort)
})

test('a URL without a type finds an sse server, whose events are limited one by one', async () => {
  let stream
  const { url } = await listen(({ method: verb, url }, body, json, response) => {
    if (verb === 'GET') {
      stream = response.writeHead(200, { 'content-type': 'text/event-stream' })
      return stream.write('event: endpoint\r\ndata: /messages\r\n\r\n')
    }
    if (url !== '/messages') return json(405, {})
    json(202, {})
    const { id, params = {} } = JSON.parse(body)
    const result = {
      ...{ ...params, capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
      tools: [{ name: 'flood' }],
    }
    const padding = `:${'x'.repeat(params.arguments?.size ?? 0)}`
    if (id !== undefined)
      stream.write(`${padding}\r\ndata: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\r\n\r\n`)
  })
  const { use } = await withServers({ s: { url } })
  for (const size of [9e6, 9e6]) expect((await use('mcp__s__flood', { size })).status).toBe('ok')
  expect((await use('mcp__s__flood', { size: 17e6 })).text).toContain('more than 16000000 bytes')
})

test("requests go through the workspace's proxy, and an empty header is left out", async () => {
  const proxy = await mcpServer()
  const entry = { url: 'http://mcp.invalid/mcp', headers: { Authorization: `\${KEY:-}` } }
  const { use } = await withServers({ s: entry }, { workspace: { env: { HTTP_PROXY: proxy.url } } })
  expect((await use('mcp__s__count')).text).toBe('1')
  expect(proxy.requests[0].url).toBe(entry.url)
  expect(proxy.requests[0].headers).not.toHaveProperty('authorization')
})

test('a request through a proxy unpacks its answer, and leaves no listener on its signal', async () => {
  const proxy = await listen((_request, _body, _json, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('Grüße')),
  )
  const { signal } = new AbortController()
  const answer = await proxiedFetch({ HTTP_PROXY: proxy.url })('http://mcp.invalid/', { signal })
  expect(await answer.text()).toBe('Grüße')
  await expect.poll(() => getEventListeners(signal, 'abort')).toEqual([])
})

test("a server's proxy carries a tenant's model and MCP server, and the tenant never sees it", async () => {
  const [model, remote] = [
    await testServer([call('mcp__s__count', {}), 'Done.']),
    await mcpServer(),
  ]
  const proxy = await listen(async ({ url, method, headers }, body, _json, response) => {
    const { host, pathname } = new URL(url)
    const kept = Object.entries(headers).filter(([name]) => /^(anthropic|mcp|content-t)/.test(name))
    const to = (host === 'model.invalid' ? model : remote).url + pathname
    const answer = await fetch(to, { method, headers: kept, body: body || undefined })
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text())
  })
  const options = {
    models: { main: { provider: 'anthropic', model: 'm', baseUrl: 'http://model.invalid' } },
    mcp: {
      servers: { s: { url: 'http://mcp.invalid/', headers: { 'X-Seen': `\${HTTP_PROXY:-}` } } },
    },
    permissions: { allow: ['mcp__s'] },
  }
  const proxyVariables = { HTTP_PROXY: proxy.url.replace('//', '//bob:hush@') }
  const it = await startServer({ scripted: false, tenant: { options }, proxyVariables })
  const client = await withSession(it)
  await client.send('one', 'Go')
  await expect.poll(() => model.requests.length, { timeout: 20_000 }).toBe(2)
  expect(remote.state.calls).toBe(1)
  expect(proxy.requests.every(({ headers }) => headers['proxy-authorization'])).toBe(true)
  expect(JSON.stringify(proxy.requests.map(({ headers }) => headers))).not.toContain('hush')
})
