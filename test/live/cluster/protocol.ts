import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createServer as createTlsServer } from 'node:tls'
import { createEngine, textOf } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import { scriptedModel } from 'taploop/testing'
import { issueOperatorKey } from 'taploop/web'
import { test } from 'vitest'
import { WebSocket } from 'ws'
import { loggedIn } from '../../clients/web/support.ts'
import { startBalancer } from './balancer.ts'

/** One request on a connection of its own, to choose the front and the request's id. */
async function request({ url }, { key }, method, params) {
  const socket = new WebSocket(url)
  await once(socket, 'open')
  socket.send(JSON.stringify({ id: 1, method: 'hello', params: { credential: key } }))
  await once(socket, 'message')
  socket.send(JSON.stringify({ id: 2, method, params }))
  const { result, error } = JSON.parse((await once(socket, 'message'))[0])
  socket.close()
  return result ?? error
}

/** What a cluster does while nothing fails. */
export function protocolTests(world) {
  async function opened(id, options) {
    const [tenant] = world.tenants
    const client = await world.clientOf(tenant)
    return Object.assign(await world.open(tenant, client, id, options), { client })
  }

  test('runs a request once, whichever fronts it is repeated at', async ({ expect }) => {
    const it = await opened('twice')
    const atBoth = (method, params) =>
      Promise.all(
        world.fronts.map(front =>
          request(front, it.tenant, method, { sessionId: it.id, requestId: 'r\0', ...params }),
        ),
      )
    const [first, second] = await atBoth('send', { input: 'Note twice.1.' })
    expect(first).toMatchObject({ status: 'done', text: 'All of it is done.' })
    expect(second).toEqual(first)
    const args = { token: 'acted' }
    expect(await atBoth('call', { action: 'ledger.note', args })).toEqual(['acted', 'acted'])
    await it.session.close()
    expect(await atBoth('send', { input: 'Note twice.2.' })).toEqual([first, first])
    expect(it.ledger()).toEqual(['twice.1.', 'acted'])
  })

  test("an action's request is answered at any front, or ends with an interrupt", async ({
    expect,
  }) => {
    const it = await opened('asks')
    const first = it.session.call('ask', {})
    const { id, seq } = await it.sees('ui.requested')
    const { token } = await request(world.fronts[0], it.tenant, 'openSession', { id: it.id })
    const answer = { sessionId: it.id, action: 'ui.respond', args: { id, value: true } }
    await request(world.fronts[1], { key: token }, 'call', answer)
    expect(await first).toEqual({ value: true })
    const second = it.session.call('ask', {})
    await it.sees('ui.requested', seq)
    await it.session.interrupt()
    expect(await second).toEqual({ value: false })
  })

  test('keeps any text, and lets the id of refused input be used again', async ({ expect }) => {
    const it = await opened('text')
    const send = input =>
      request(world.fronts[0], it.tenant, 'send', { sessionId: it.id, requestId: 'one', input })
    expect(await send(' ')).toMatchObject({ code: 'invalid_input' })
    const input = "a\0b '); drop table x; -- \\u0000 你好 \ud800"
    expect(await send(input)).toMatchObject({ status: 'done' })
    await it.session.refresh()
    expect(textOf(it.session.messages[0])).toBe(input)
    const refused = it.session.call('queue.remove', { id: input })
    await expect(refused).rejects.toMatchObject({ code: 'unknown_input' })
  })

  test('replays a large event among small ones, and gives a large answer whole', async ({
    expect,
  }) => {
    const it = await opened('large')
    const note = 'é'.repeat(300_000)
    void it.send('Stall')
    await it.sees('text.delta')
    const queued = it.session.send(note)
    await it.sees('input.queued')
    await it.session.interrupt()
    await queued
    const last = await it.sees('turn.ended')
    const replay = await world.open(it.tenant, await world.clientOf(it.tenant), it.id)
    await replay.sees('turn.ended', last.seq - 1)
    expect(replay.events.slice(0, last.seq)).toEqual(it.events.slice(0, last.seq))
    expect(JSON.stringify(replay.events).includes(note)).toBe(true)
    const aborted = { sessionId: it.id, requestId: 'back', input: note, abort: true }
    const { returned } = await request(world.fronts[0], it.tenant, 'send', aborted)
    expect(returned[0].text === note).toBe(true)
  })

  test('carries an interrupt from another front, and hands input back', async ({ expect }) => {
    const it = await opened('stopped')
    const running = it.send('Hang')
    const { id } = await it.sees('approval.requested')
    await it.session.call('approval.respond', { id, decision: 'once' })
    await it.sees('tool.output')
    const waiting = it.send('Note')
    await it.sees('input.queued')
    for (const front of world.fronts)
      await request(front, it.tenant, 'interrupt', { sessionId: it.id })
    expect(await running).toMatchObject({ status: 'interrupted' })
    expect(await waiting).toMatchObject({ returned: [{ text: 'Note stopped.2.' }] })
    expect(await it.send('Note')).toMatchObject({ status: 'done' })
    expect(it.ledger()).toEqual(['stopped.1.', 'stopped.3.'])
  })

  test('aborts one send, wherever it is', async ({ expect }) => {
    const it = await opened('aborted')
    const [first, second] = [new AbortController(), new AbortController()]
    const running = it.session.send('Hang aborted.1.', { signal: first.signal })
    const { id } = await it.sees('approval.requested')
    await it.session.call('approval.respond', { id, decision: 'once' })
    await it.sees('tool.output')
    const waiting = it.session.send('Note aborted.2.', { signal: second.signal })
    const { seq } = await it.sees('input.queued')
    const kept = it.session.send('Note aborted.3.')
    await it.sees('input.queued', seq)
    second.abort()
    expect(await waiting).toMatchObject({ returned: [{ text: 'Note aborted.2.' }] })
    expect(it.events.map(({ type }) => type)).not.toContain('turn.ended')
    first.abort()
    expect(await running).toMatchObject({ status: 'interrupted' })
    expect(await kept).toMatchObject({ status: 'done' })

    const late = { sessionId: it.id, requestId: 'late', input: 'Note aborted.4.' }
    const answer = await request(world.fronts[0], it.tenant, 'send', { ...late, abort: true })
    expect(answer).toMatchObject({ status: 'interrupted', returned: [{ text: late.input }] })
    expect(await request(world.fronts[1], it.tenant, 'send', late)).toEqual(answer)
    expect(it.ledger()).toEqual(['aborted.1.', 'aborted.3.'])
  })

  test('holds a turn to a new rule and key, and keeps its tasks', async ({ expect }) => {
    const tenant = await world.addTenant('ruled')
    const it = await world.open(tenant, await world.clientOf(tenant), 'ruled')
    const started = it.send('Task')
    const { id } = await it.sees('approval.requested')
    await it.session.call('approval.respond', { id, decision: 'once' })
    const from = await started.then(() => it.events.length)
    const asking = it.send('Ask')
    await it.sees('approval.requested', from)

    const file = join(world.cluster.folder, 'ruled-anew.json')
    const models = { main: { ...world.model.main, apiKey: 'rotated' } }
    writeFileSync(file, JSON.stringify({ models, permissions: { deny: ['Bash(echo *)'] } }))
    await world.cluster.command(['tenant', 'set', 'ruled', '--options', file])
    expect(await asking).toMatchObject({ status: 'done' })
    expect((await it.sees('tool.ended', from)).result.status).toBe('denied')
    const last = world.model.server.requests.findLast(({ raw }) => raw.includes('ruled.2.'))
    expect(last.headers.authorization).toBe('Bearer rotated')
    expect(await it.session.call('task.list')).toMatchObject([{ status: 'running' }])
    await it.session.close()
  })

  test('tells the operator what a session is doing, and stops it', async ({ expect }) => {
    const tenant = await world.addTenant('watched')
    const { key } = await issueOperatorKey(world.cluster.state)
    const [{ port }] = world.fronts
    const page = await loggedIn({ url: `http://127.0.0.1:${port}`, port }, 'operator', key)
    const it = await world.open(tenant, await world.clientOf(tenant), 'watched')
    const activity = async () =>
      (await page.ask('sessions')).find(({ id }) => id === it.id)?.activity
    const doing = wanted => expect.poll(activity, { timeout: 60_000 }).toBe(wanted)
    await doing('idle')
    const started = it.send('Task')
    const { id } = await it.sees('approval.requested')
    await doing('waiting')
    const user = await loggedIn({ url: `http://127.0.0.1:${port}`, port }, 'user', tenant.key)
    expect(await user.ask('conversations.waiting')).toEqual([it.id])
    await user.ask('conversation.rename', { id: it.id, title: 'Renamed' })
    expect(await user.ask('conversations')).toMatchObject([{ title: 'Renamed' }])
    await it.session.call('approval.respond', { id, decision: 'once' })
    await started
    await doing('task')
    const stalled = it.send('Stall')
    await doing('working')
    await page.ask('session.stop', { tenant: 'watched', id: it.id })
    expect(await stalled).toMatchObject({ status: 'interrupted' })
    await it.sees('task.updated', 0, ({ task }) => task.status !== 'running')
    await doing(undefined)

    const set = changes => page.ask('tenant.set', { tenant: 'watched', changes })
    await expect(set({ 'models.main.provider': 'antropic' })).rejects.toThrow('no provider')
    await Promise.all([set({ 'limits.streams': '7' }), set({ cron: 'true' })])
    expect((await page.ask('tenant', { tenant: 'watched' })).settings).toEqual(
      expect.arrayContaining([
        { name: 'limits.streams', text: '7' },
        { name: 'cron', text: 'true' },
      ]),
    )
    expect(await page.ask('tenant.try', { tenant: 'watched' })).toEqual({ warnings: [] })
    await it.session.close()
  })

  test('opens, lists and deletes sessions, for their tenant only', async ({ expect }) => {
    const [acme, bolt] = world.tenants
    mkdirSync(join(acme.root, 'sub'))
    const it = await opened('kept', { cwd: './sub/' })
    const { client, session } = it
    const refusal = client.openSession({ id: 'outside', cwd: '..' })
    await expect(refusal).rejects.toMatchObject({ code: 'invalid_cwd' })
    await session.send('Hello')
    const listed = await client.listSessions()
    expect(listed).toContainEqual({
      id: 'kept',
      cwd: 'sub',
      title: 'Hello',
      updated: expect.any(Number),
    })
    expect(listed.map(({ id }) => id)).not.toContain('outside')
    const changed = await client.openSession({ id: 'kept', interactive: false })
    expect(changed).toMatchObject({ cwd: 'sub', interactive: false, messages: { length: 2 } })

    const get = caller => request(world.fronts[1], caller, 'getSession', { sessionId: 'kept' })
    expect(await get(bolt)).toMatchObject({ code: 'unknown_session' })
    await client.deleteSession('kept')
    await it.sees('diagnostic', 0, ({ code }) => code === 'unknown_session')
    expect(await client.openSession({ id: 'kept' })).toMatchObject({ cwd: '.', messages: [] })
    expect(await get({ key: session.token })).toMatchObject({ code: 'unknown_session' })
  })

  test("keeps a tenant's limits, and ends its turns when it loses an allowance", async ({
    expect,
  }) => {
    const tenant = await world.addTenant('small', 'journalBytes=1024', 'storedSessions=1')
    const client = await world.clientOf(tenant)
    const opens = await Promise.all(
      [0, 1, 0, 1].map(front => request(world.fronts[front], tenant, 'openSession', {})),
    )
    expect(opens.flatMap(({ code }) => code ?? [])).toEqual(Array(3).fill('limit_reached'))
    await client.deleteSession(opens.find(({ id }) => id).id)
    const it = await world.open(tenant, client, 'only')
    for (let turn = 0; turn < 3; turn++) await it.send('Note')
    const from = after => request(world.fronts[0], tenant, 'events', { sessionId: it.id, after })
    expect(await from(0)).toMatchObject({ code: 'events_expired' })
    expect(await from(it.session.lastEvent - 2)).toEqual({})

    const running = it.send('Hang')
    await it.sees('approval.requested')
    await world.cluster.command(['tenant', 'set', 'small', '--forbid', 'unconfinedShell'])
    expect(await running).toMatchObject({ status: 'interrupted' })
  })

  test('refuses input at historyBytes, until the conversation is cleared', async ({ expect }) => {
    const tenant = await world.addTenant('brief', 'historyBytes=100000')
    const { session } = await world.open(tenant, await world.clientOf(tenant), 'long')
    const send = () => session.send('Note', { junk: 'x'.repeat(60_000) })
    expect(await send()).toMatchObject({ status: 'done' })
    await expect(send()).rejects.toMatchObject({ code: 'limit_reached' })
    expect(await session.send('/clear')).toMatchObject({ status: 'done' })
    expect(await send()).toMatchObject({ status: 'done' })
  })

  test('goes on with a log that was copied in, in its own folder', async ({ expect }) => {
    const [tenant] = world.tenants
    const [home, cwd] = [join(world.cluster.folder, 'home'), join(tenant.root, 'own')]
    mkdirSync(cwd)
    const plugins = [...defaultPlugins({ home }), scriptedModel(['Earlier.'])]
    const engine = await createEngine({ plugins })
    await (await engine.openSession({ id: 'copied', cwd })).send('Before')
    await engine.close()
    await world.cluster.command(['database', 'copy', '--home', home, '--tenant', tenant.name])
    const it = await opened('copied')
    expect(it.session).toMatchObject({ cwd: 'own', messages: { length: 2 } })
    expect(await it.session.send('After')).toMatchObject({ status: 'done' })
  })

  test('loads a session at the time that its plugin asked for', async ({ expect }) => {
    const it = await opened('alarm')
    const due = Date.now() + 3000
    await it.session.call('ledger.wake', { ms: 3000 })
    await it.session.close()
    const { time } = await world.logged(() => world.staysOf(it)[2])
    expect(Date.parse(time)).toBeGreaterThanOrEqual(due)
  })

  test('makes up for a front that cannot reach Temporal, and unloads what is idle', async ({
    expect,
  }) => {
    const { cluster, tenants } = world
    const [cert, key] = ['cert.pem', 'key.pem'].map(name => join(cluster.folder, name))
    const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost']
    const curve = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes']
    execFileSync('openssl', ['req', '-x509', ...curve, ...subject, '-keyout', key, '-out', cert], {
      stdio: 'pipe',
    })
    const [pem, secret] = [cert, key].map(path => readFileSync(path))
    const tls = { cert: pem, key: secret, ca: pem, requestCert: true, ALPNProtocols: ['h2'] }
    const ports = [cluster.temporal.port]
    const way = await startBalancer(
      () => ports,
      accept => createTlsServer(tls, accept),
    )
    const front = await cluster.serve([
      ...['--temporal', `localhost:${way.port}`, '--idle-seconds', '1'],
      ...['--temporal-ca', cert, '--temporal-cert', cert, '--temporal-key', key],
    ])
    const client = await world.clientOf(tenants[0], front.url)
    const it = await world.open(tenants[0], client, 'idle')
    const asking = it.send('Ask')
    const { id } = await it.sees('approval.requested')
    const other = await world.open(tenants[0], client, 'idler')
    await world.logged(() => world.staysOf(other).at(-1)?.event === 'session.unloaded')
    await it.session.call('approval.respond', { id, decision: 'once' })
    await asking
    await world.logged(() => world.staysOf(it).at(-1).event === 'session.unloaded')

    ports.pop()
    way.cut()
    const sent = it.send('Note')
    await world.logged(() => front.log.some(({ event }) => event === 'temporal.failed'))
    expect(await sent).toMatchObject({ status: 'done' })
    expect(it.ledger()).toEqual(['idle.1.', 'idle.2.'])
    front.child.kill('SIGTERM')
    expect(await front.ended, front.said).toBe(0)
    way.close()
  })

  test('says what is wrong with a command', async ({ expect }) => {
    const { command, temporal } = world.cluster
    const refused = (args, words, env) => expect(command(args, { env })).rejects.toThrow(words)
    const at = ['--temporal', temporal.address]
    await refused(['worker'], 'with --temporal HOST:PORT')
    await refused(['worker', ...at], 'Set TAPLOOP_DATABASE_URL', { TAPLOOP_DATABASE_URL: '' })
    await refused(['serve', ...at, '--sandbox', 'on'], '--sandbox is for the workers')
    for (const name of ['serve', 'worker'])
      await refused([name, ...at, '--temporal-namespace', 'none'], 'cannot be used')
  })
}
