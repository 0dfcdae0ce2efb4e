import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer as createHttpServer, get } from 'node:http'
import { join } from 'node:path'
import { createServer } from 'taploop/server'
import { expect, onTestFinished, test } from 'vitest'
import { deferred, never, tempFolder } from '../support/fixtures.ts'
import { startServer } from '../support/server.ts'
import { connect, dial, eventually, outcomeOf, withSession } from './wire.ts'

async function statusOf(url, headers) {
  const [response] = await once(get(url, { headers, agent: false }), 'response')
  return response.resume().statusCode
}

test('only its own and the listed origins and host names get in', async () => {
  const it = await startServer({ origins: ['https://app.example/'], hosts: ['agents.example'] })
  for (const [headers, isAllowed] of [
    [{ origin: it.url }, true],
    [{ origin: 'https://app.example' }, true],
    [{ host: 'agents.example', origin: 'https://agents.example' }, true],
    [{ host: '[::1]:80' }, true],
    [{ origin: 'http://app.example' }, false],
    [{ origin: 'http://127.0.0.1:1' }, false],
    [{ origin: 'null' }, false],
    [{ host: 'rebound.example', origin: 'http://rebound.example' }, false],
  ]) {
    const upgrade = await dial(it, { headers }).then(
      () => 101,
      error => Number(error.message.slice(-3)),
    )
    const got = [upgrade, await statusOf(`${it.url}/healthz`, headers)]
    expect(got, JSON.stringify(headers)).toEqual(isAllowed ? [101, 200] : [403, 403])
  }
  expect(await outcomeOf(createServer({ home: tempFolder(), origins: ['*'] }))).toBe(
    'invalid_options',
  )
})

test('it serves TLS, and without it refuses an address other than loopback', async () => {
  const cwd = tempFolder()
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert'
  const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1']
  execFileSync('openssl', [...request.split(' '), ...subject], { cwd, stdio: 'pipe' })
  const [cert, key] = ['cert', 'key'].map(name => readFileSync(join(cwd, name)))
  const it = await startServer({ listen: { tls: { cert, key } } })
  expect(it.wsUrl).toMatch(/^wss:\/\/127\.0\.0\.1:/)
  expect((await connect(it, it.alice.key, { ca: cert })).hello.tenant).toBe('alice')

  for (const host of ['0.0.0.0', '::', ''])
    expect(await outcomeOf(it.server.listen({ host, port: 0 }))).toBe('tls_required')
  expect(await outcomeOf(it.server.listen({ port: it.port }))).toBe('listen_failed')
})

test('metrics name no tenant, and the log holds no secret, prompt or token', async () => {
  const it = await startServer({ script: ['A private reply'], metricsToken: 'scrape' })
  const client = await withSession(it)
  await client.send('one', 'A private prompt', 'private-id')
  await outcomeOf(client.request('private-method'))
  await outcomeOf(client.call('one', 'private-action'))
  await outcomeOf(connect(it, 'private-guess'))
  expect(it.logs).toContainEqual(
    expect.objectContaining({ tenant: 'alice', method: 'send', outcome: 'ok' }),
  )
  expect(JSON.stringify(it.logs)).not.toMatch(/private|tl[ks]_/)

  for (const token of ['', it.alice.key])
    expect(await statusOf(`${it.url}/metrics`, { authorization: `Bearer ${token}` })).toBe(403)
  const metrics = await (
    await fetch(`${it.url}/metrics`, { headers: { authorization: 'Bearer scrape' } })
  ).text()
  expect(metrics).toContain('taploop_requests_total{method="send",outcome="ok"} 1')
  expect(metrics).toContain('taploop_open{kind="sessions"} 1')
  expect(metrics).not.toMatch(/alice|private/)
})

test('another host can run the sessions, and its unexpected errors show nothing', async () => {
  const sessions = { list: async () => JSON.parse('private'), close: async () => {} }
  const it = await startServer({ sessions })
  const error = await (await connect(it, it.alice.key))
    .request('listSessions')
    .catch(error => error)
  expect(error.code).toBe('internal')
  expect(it.logs).toContainEqual(expect.objectContaining({ error: 'SyntaxError' }))
  expect(JSON.stringify([error.message, it.logs])).not.toContain('private')
})

test("it mounts in a host's own HTTP server, and takes more routes", async () => {
  const { server, alice } = await startServer()
  server.route((request, response) => request.url === '/page' && !!response.writeHead(201).end())
  const own = createHttpServer(async (request, response) => {
    if (!(await server.handleRequest(request, response))) response.writeHead(418).end()
  })
  own.on('upgrade', (request, socket, head) => server.handleUpgrade(request, socket, head))
  await once(own.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void own.close())
  const place = `127.0.0.1:${own.address().port}`
  const statuses = ['readyz', 'metrics', 'page', 'other'].map(path =>
    statusOf(`http://${place}/${path}`),
  )
  expect(await Promise.all(statuses)).toEqual([200, 200, 201, 418])
  expect(await statusOf(`http://${place}/metrics`, { 'x-forwarded-for': '192.0.2.1' })).toBe(403)
  expect((await connect({ wsUrl: `ws://${place}/v1/ws` }, alice.key)).hello.tenant).toBe('alice')
})

test('a drain refuses new work, lets turns end, interrupts the rest, and delivers all', async () => {
  const reply = deferred()
  const it = await startServer({ script: [() => reply.promise, never] })
  const client = await withSession(it)
  await client.request('openSession', { id: 'two' })
  const stream = await client.listen('two')
  const quick = client.send('one', 'Hi')
  await eventually(() => it.alice.model.requests.length === 1)
  const slow = client.send('two', 'Hi')
  await stream.next('turn.started')

  const closed = it.server.close({ drainMs: 60_000 })
  expect([await statusOf(`${it.url}/readyz`), await statusOf(`${it.url}/healthz`)]).toEqual([
    503, 200,
  ])
  expect(await outcomeOf(client.send('one', 'More'))).toBe('draining')
  expect(await outcomeOf(client.request('openSession'))).toBe('draining')
  expect(await client.call('one', 'approval.list')).toEqual([])
  reply.resolve('Whole')
  expect(await quick).toMatchObject({ status: 'done' })

  await Promise.all([closed, it.server.close({ drainMs: 0 })])
  expect(await slow).toMatchObject({ status: 'interrupted' })
  expect(await stream.ended()).toMatchObject({ code: 'draining' })
  expect(stream.events().at(-1)).toMatchObject({ type: 'turn.ended', status: 'interrupted' })
  expect(await client.closed).toBe(1001)
})

test('a second server on one state folder is refused', async () => {
  const { home } = await startServer()
  await expect(createServer({ home, sandbox: false })).rejects.toMatchObject({
    code: 'home_in_use',
    message: expect.stringContaining(`in process ${process.pid}`),
  })
})
