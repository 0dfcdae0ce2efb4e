import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { openMarketplace } from 'taploop/marketplace'
import { fileTenants } from 'taploop/server'
import { call } from 'taploop/testing'
import { issueOperatorKey } from 'taploop/web'
import { expect, test, vi } from 'vitest'
import { operatorMethods } from '../../../clients/web/operator.ts'
import { eventually, outcomeOf, withSession } from '../../server/wire.ts'
import { never, tempFolder } from '../../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../../support/programs.ts'
import { testServer } from '../../support/sample-task.ts'
import { codeFor, loggedIn, pageOf, startWeb } from './support.ts'

const asOperator = it => loggedIn(it, 'operator', it.operator.key)

/** For each route, arguments that it accepts, in an order in which all succeed. */
const routes = it => ({
  tenants: {},
  tenant: { tenant: 'alice' },
  'tenant.try': { tenant: 'alice' },
  'plugin.options': { tenant: 'alice', plugin: 'own' },
  usage: { days: 7 },
  sessions: {},
  'session.interrupt': { tenant: 'alice', id: 'one' },
  'session.stop': { tenant: 'alice', id: 'one' },
  market: { tenant: 'alice', action: 'package.list' },
  channels: {},
  users: {},
  pairings: {},
  'pairing.approve': { code: 'A' },
  'pairing.refuse': { code: 'B' },
  'user.revoke': { id: 'telegram:1' },
  'tenant.add': { tenant: 'carol', root: tempFolder() },
  'tenant.set': { tenant: 'alice', changes: { cron: 'true' } },
  'key.issue': { tenant: 'alice' },
  'key.revoke': { id: it.bob.keyId },
  'tenant.remove': { tenant: 'bob' },
})

test("every route refuses all but an operator's login, and none gives a provider's key", async () => {
  const called = vi.fn(async () => ['A', 'B'].map(code => ({ code, user: `chat:${code}` })))
  const names = ['channels', 'users', 'pairings', 'approve', 'refuse', 'revoke']
  const baseUrl = (await testServer([])).url
  const main = { provider: 'anthropic', model: 'm', apiKey: 'provider-secret', baseUrl }
  const it = await startWeb({
    gateway: Object.fromEntries(names.map(name => [name, called])),
    tenant: { options: { models: { main } } },
  })
  const table = Object.entries(routes(it))
  expect(table.map(([name]) => name).sort()).toEqual(Object.keys(operatorMethods(it)).sort())
  const credentials = {
    nothing: '',
    "a tenant's key": it.alice.key,
    'a token': (await withSession(it)).opened.token,
    "a user's login": (await loggedIn(it, 'user', it.alice.key)).cookie,
    "a link's code": await codeFor(it, 'alice'),
  }
  const stored = () => Promise.all([it.server.tenants.list(), it.server.tenants.listKeys()])
  const before = await stored()

  for (const [who, secret] of Object.entries(credentials)) {
    const page = Object.assign(pageOf(it, 'operator'), { cookie: secret })
    expect((await page.post('login', { secret })).set, who).toBe(null)
    const headers = secret && { authorization: `Bearer ${secret}` }
    const answers = await Promise.all(table.map(([name, args]) => page.post(name, args, headers)))
    for (const [index, { status, result }] of answers.entries())
      expect([status, result], `${table[index][0]} with ${who}`).toEqual([401, undefined])
  }
  expect([await stored(), called.mock.calls]).toEqual([before, []])

  const page = await asOperator(it)
  for (const [name, args] of table)
    expect(JSON.stringify(await page.ask(name, args))).not.toContain(main.apiKey)
  expect(called.mock.calls.flat()).toEqual(['A', 'B', 'telegram:1'])
  expect((await it.server.tenants.get('alice')).options).toMatchObject({
    cron: {},
    models: { main },
  })
  const logged = it.logs.filter(({ event }) => event === 'web.operator')
  expect(logged).toMatchObject([
    { method: 'session.interrupt', tenant: 'alice', sessionId: 'one', outcome: 'ok' },
    { method: 'session.stop', tenant: 'alice', sessionId: 'one' },
    { method: 'pairing.approve', user: 'chat:A' },
    { method: 'pairing.refuse', user: 'chat:B' },
    { method: 'user.revoke', user: 'telegram:1' },
    { method: 'tenant.add', tenant: 'carol' },
    { method: 'tenant.set', tenant: 'alice', settings: ['cron'] },
    { method: 'key.issue', tenant: 'alice', key: expect.stringMatching(/^[0-9a-f]{16}$/) },
    { method: 'key.revoke', tenant: 'bob', key: it.bob.keyId },
    { method: 'tenant.remove', tenant: 'bob', keyId: it.operator.id },
  ])
})

test("an operator's key or login opens no user's page", async () => {
  const it = await startWeb()
  const { cookie } = await asOperator(it)
  expect(await outcomeOf(loggedIn(it, 'user', it.operator.key))).toBe('unauthenticated')
  expect((await Object.assign(pageOf(it, 'user'), { cookie }).post('conversations')).status).toBe(
    401,
  )
})

test('a live session is listed, and can be interrupted', async () => {
  const it = await startWeb({ script: [never] })
  const page = await asOperator(it)
  const sent = (await withSession(it)).send('one', 'Work')
  await eventually(() => it.alice.model.requests.length > 0)
  expect(await page.ask('sessions')).toMatchObject([{ tenant: 'alice', id: 'one', busy: true }])
  const interrupt = tenant => outcomeOf(page.ask('session.interrupt', { tenant, id: 'one' }))
  expect([await interrupt('../bob'), await interrupt('alice')]).toEqual(['unknown_session', 'ok'])
  expect((await sent).status).toBe('interrupted')
  expect(await outcomeOf(page.ask('channels'))).toBe('not_offered')
})

test('live sessions tell what each is doing, and any can be stopped', async () => {
  const tenant = { allow: { unconfinedShell: true }, options: { permissions: { allow: ['Bash'] } } }
  const it = await startWeb({ tenant })
  const [page, client] = [await asOperator(it), await withSession(it)]
  const doing = activity =>
    eventually(async () => (await page.ask('sessions'))[0]?.activity === activity)
  async function stop() {
    await page.ask('session.stop', { tenant: 'alice', id: 'one' })
    expect(await page.ask('sessions')).toEqual([])
  }
  await doing('idle')
  for (const [step, activity] of [
    [never, 'working'],
    [call('Write', { file_path: 'a', content: '' }), 'waiting'],
  ]) {
    const asked = it.alice.model.requests.length
    it.alice.model.add(step)
    const sent = client.send('one', 'Work')
    await eventually(() => it.alice.model.requests.length > asked)
    await doing(activity)
    await stop()
    expect((await sent).status).toBe('interrupted')
  }
  it.alice.model.add(call('Bash', { command: 'sleep 600', run_in_background: true }), 'Started.')
  await client.send('one', 'Start')
  await doing('task')
  await stop()
  expect(
    (await client.call('one', 'task.list')).filter(({ status }) => status === 'running'),
  ).toEqual([])
})

test("the page has the operator's marketplaces, a plugin's options and its updates", async () => {
  const marketplaceHome = tempFolder()
  const [it, registry] = [await startWeb({ web: { marketplaceHome } }), tempFolder()]
  const code = `export const schema = { type: 'object', properties: { level: { type: 'integer', description: 'How much' } } }
    export default () => ({ name: 'audit' })`
  function release(version) {
    mkdirSync(join(registry, '.claude-plugin'), { recursive: true })
    mkdirSync(join(registry, 'audit'), { recursive: true })
    const catalogue = { name: 'team', plugins: [{ name: 'audit', source: './audit', version }] }
    writeFileSync(join(registry, '.claude-plugin/marketplace.json'), JSON.stringify(catalogue))
    writeFileSync(
      join(registry, 'audit/package.json'),
      JSON.stringify({ name: 'audit', version, type: 'module' }),
    )
    writeFileSync(join(registry, 'audit/index.js'), code)
  }
  release('1.0.0')
  await openMarketplace({ home: marketplaceHome }).addMarketplace(registry)
  const page = await asOperator(it)
  const market = (action, args, tenant = 'alice') => page.ask('market', { tenant, action, args })
  const { plan } = await market('package.install', { spec: 'team:audit' })
  await market('package.install', { spec: 'team:audit', hash: plan.hash })
  expect(it.logs.at(-1)).toMatchObject({ tenant: 'alice', name: 'audit', status: 'installed' })
  expect(await market('package.updates')).toEqual([])
  release('1.1.0')
  expect(await market('package.updates')).toEqual([{ name: 'audit', version: '1.1.0' }])

  expect(await page.ask('plugin.options', { tenant: 'alice', plugin: 'audit' })).toEqual([
    { name: 'level', about: 'How much', isText: false, isSecret: false },
  ])
  const set = level =>
    page.ask('tenant.set', { tenant: 'alice', changes: { 'loader.options.audit.level': level } })
  await expect(set('high')).rejects.toThrow(/its options are wrong.*level/)
  await set('2')
  expect((await it.server.tenants.get('alice')).options.loader.options).toEqual({
    audit: { level: 2 },
  })

  await market('marketplace.add', { address: registry, name: 'other' })
  await market('marketplace.remove', { name: 'team' })
  expect((await market('marketplace.list', {}, 'bob')).slice(1)).toMatchObject([{ name: 'other' }])
  expect(await outcomeOf(market('package.list', {}, 'carol'))).toBe('unknown_tenant')
})

test('the command issues, lists and revokes the keys of operators', async () => {
  const it = await startWeb()
  const run = async (...args) =>
    (await taploop(['operator', ...args, '--state', it.home]).ended).stdout
  const key = (await run('issue', '--label', 'Ann')).trim()
  const page = await loggedIn(it, 'operator', key)
  expect(JSON.parse(await run('list', '--output', 'json'))).toMatchObject([{}, { label: 'Ann' }])
  await run('revoke', key)
  expect(await page.ask('status')).toBe(null)
})

test('a marketplace that the command adds reaches the page of a running server', async () => {
  const env = cleanEnvironment({ TAPLOOP_HOME: tempFolder() })
  const home = join(env.TAPLOOP_HOME, 'server')
  const server = taploop(['serve', '--port', '0', '--sandbox', 'off'], { env })
  const it = JSON.parse((await once(server.child.stdout, 'data'))[0])
  await fileTenants(home).add({ name: 'carol', root: tempFolder() })
  const shop = tempFolder({ 'marketplace.json': JSON.stringify({ name: 'shop', plugins: [] }) })
  await taploop(['marketplace', 'add', shop], { env }).ended
  const page = await loggedIn(it, 'operator', (await issueOperatorKey(home)).key)
  expect(await page.ask('market', { tenant: 'carol', action: 'marketplace.list' })).toContainEqual({
    name: 'shop',
    address: shop,
  })
})

test('serve goes without the interface if told to, and refuses login links in clear', async () => {
  const flags = ['serve', '--port', '0', '--sandbox', 'off']
  const refused = taploop([...flags, '--public-url', 'http://agents.example.com'])
  const bare = taploop([...flags, '--no-web'])
  let port
  bare.child.stderr.on('data', text => {
    port ??= /:(\d+)\/v1\/ws/.exec(text)?.[1]
  })
  await eventually(() => port)
  expect((await fetch(`http://127.0.0.1:${port}/`)).status).toBe(404)
  expect((await refused.ended).stderr).toContain('Logins would be sent unencrypted')
})
