import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileStore } from 'taploop/plugins'
import { fileTenants, hosting, tenantHome } from 'taploop/server'
import { expect, test } from 'vitest'
import { tempFolder } from '../support/fixtures.ts'
import { taploop } from '../support/programs.ts'
import { startServer } from '../support/server.ts'
import { outcomeOf, withSession } from './wire.ts'

const { changeTenant, differences, shownSettings, withChanges, withStoredChanges } = hosting
const main = { provider: 'anthropic', model: 'm', apiKey: 'old-secret' }
const tenantWith = options => ({
  name: 'carol',
  root: '/srv/carol',
  options,
  limits: {},
  allow: {},
})

test('a change leaves every other setting as it was', () => {
  const before = tenantWith({ models: { main }, permissions: { deny: ['Bash'], mode: 'plan' } })
  const after = withChanges(before, {
    'models.main.apiKey': '12345',
    'permissions.mode': null,
    'limits.streams': '7',
    'limits.connections': 'default',
    'loader.options."audit.ts".level': 'all',
  })
  expect(after).toEqual({
    ...tenantWith({
      models: { main: { ...main, apiKey: '12345' } },
      permissions: { deny: ['Bash'] },
      loader: { options: { 'audit.ts': { level: 'all' } } },
    }),
    limits: { streams: 7 },
  })
  expect(before.options.models.main.apiKey).toBe('old-secret')
  expect(withChanges(after, { 'loader.options."audit.ts".level': null }).options.loader).toEqual({})
})

test('what is shown can be entered again, and means the same', () => {
  const values = ['a', '1', 'true', '[x', '"q"', 'a\nb', ' ', 1.5, false, ['a'], [], {}, null]
  for (const key of ['plain', 'a.b', 'a"b', 'a\\.b', 'é 文'])
    for (const value of values) {
      const tenant = tenantWith({ cron: {}, loader: { options: { own: { [key]: value } } } })
      const changes = Object.fromEntries(
        shownSettings(tenant).map(({ name, text }) => [name, text]),
      )
      expect(withChanges(tenantWith({}), changes)).toEqual(tenant)
    }
})

test('no secret is shown, wherever it is', () => {
  const options = {
    models: {
      main: { ...main, apiKey: 'SECRET', headers: { 'x-team': 'SECRET' }, maxOutputTokens: 9 },
      keyless: { ...main, baseUrl: 'https://a.example/v1?k=SECRET', proxy: 'http://u:SECRET@p' },
    },
    sandbox: { env: { DB: 'SECRET' } },
    mcp: {
      servers: {
        local: { command: 'server', args: ['--with', 'SECRET'] },
        remote: { url: 'https://a.example/SECRET0123456789abcdefghij/sse' },
      },
    },
    loader: {
      plugins: [{ source: 'own', options: { password: 'SECRET' } }],
      options: { 'redact-secrets': { level: 'all', authToken: 'SECRET' } },
    },
  }
  const shown = shownSettings(tenantWith(options))
  expect(JSON.stringify(shown)).not.toMatch(/SECRET|old-secret/)
  expect(shown.flatMap(({ text }) => text ?? [])).toEqual([
    '/srv/carol',
    'anthropic',
    'm',
    '9',
    'anthropic',
    'm',
    'server',
    'all',
  ])
})

test('a plugin that is turned off and on again has its options', async () => {
  const tenants = fileTenants(tempFolder())
  await tenants.add({ name: 'carol', root: tempFolder(), options: { cron: { timezone: 'UTC' } } })
  const set = async changes =>
    (await changeTenant(tenants, 'carol', old => withChanges(old, changes)))[1]
  for (const _twice of [1, 2]) expect((await set({ cron: 'false' })).options.cron).toBe(false)
  await expect(set({ 'cron.maxSchedules': '2' })).rejects.toThrow('cron is off')
  const on = await set({ cron: 'true' })
  expect([on.options.cron, on.paused]).toEqual([{ timezone: 'UTC' }, undefined])
})

test.each([
  [{ 'models..model': 'x' }, /named by its path/],
  [{ '__proto__.x': '1' }, /named by its path/],
  [{ 'models.main.modle': null }, /models.main.modle is not set/],
  [{ 'models.main.model.x': '1' }, /models.main.model is a single value/],
  [{ 'permissions.deny': '["Bash"' }, /not valid JSON/],
  [{ 'models.main.apikey': 'x' }, /apikey/],
  [{ 'limits.streams': 'many' }, /limits.streams/],
  [{ 'models.main.provider': 'antropic' }, /no provider "antropic".*anthropic/],
])('%j is refused, and nothing is stored', async (changes, words) => {
  const { server } = await startServer({
    scripted: false,
    tenant: { options: { models: { main } } },
  })
  const before = await server.tenants.get('alice')
  const edit = tenant => withChanges(tenant, changes)
  await expect(
    changeTenant(server.tenants, 'alice', edit, server.sessions.tryTenant),
  ).rejects.toThrow(words)
  expect(await server.tenants.get('alice')).toEqual(before)
})

test('changes that are made at once are all kept', async () => {
  const { home } = await startServer()
  const limits = { streams: 1, connections: 2, openSessions: 3 }
  await Promise.all(
    Object.entries(limits).map(([name, value]) =>
      changeTenant(fileTenants(home), 'alice', old =>
        withChanges(old, { [`limits.${name}`]: `${value}` }),
      ),
    ),
  )
  expect((await fileTenants(home).get('alice')).limits).toEqual(limits)
})

test('a stored key or header is not sent to another host', () => {
  const proxied = { ...main, baseUrl: 'https://a.example/v1', headers: { team: 'x' } }
  const docs = { url: 'https://a.example/mcp', headers: { authorization: 'x' } }
  const app = { serverUrl: docs.url, oauth: { clientId: 'a', clientSecret: 'x' } }
  const before = tenantWith({ models: { main, proxied }, mcp: { servers: { docs, app } } })
  const change = changes => () => withStoredChanges(before, changes)
  for (const [name, text, named] of [
    ['models.main.provider', 'openai', 'stored models.main.apiKey to'],
    ['models.main.baseUrl', 'https://b.example', 'stored models.main.apiKey to'],
    ['models.proxied.baseUrl', null, 'apiKey and models.proxied.headers.team'],
    ['models.proxied.baseUrl', 'http://a.example/v1', 'models.proxied.apiKey'],
    ['mcp.servers.docs.url', 'https://b.example/mcp', 'docs.headers.authorization'],
    ['mcp.servers.app.serverUrl', 'https://b.example/mcp', 'app.oauth.clientSecret'],
  ])
    expect(change({ [name]: text })).toThrow(named)
  for (const changes of [
    { 'models.main.provider': 'openai', 'models.main.apiKey': 'new-secret' },
    { 'models.main.provider': 'ollama', 'models.main.apiKey': null },
    { 'models.main': JSON.stringify({ ...main, provider: 'openai' }) },
    { 'models.proxied.provider': 'openai', 'models.proxied.baseUrl': 'https://a.example/v2' },
  ])
    expect(change(changes)()).toEqual(withChanges(before, changes))
})

test('a password of digits stays hidden, and a last option goes without turning anything on', () => {
  const name = 'loader.options.mail.password'
  const before = withChanges(tenantWith({}), { [name]: '123456' })
  expect(differences(before, withChanges(before, { [name]: null }))).toEqual([{ old: { name } }])
})

test('a tenant that cannot start says why, without its secrets, and can be mended', async () => {
  const options = { loader: { options: { own: { token: 'plugin-secret' } } } }
  const it = await startServer({ tenant: { options } })
  const { tenants, sessions } = it.server
  const problem = async () => (await sessions.tryTenant(await tenants.get('alice'))).problem
  await withSession(it)
  expect(await problem()).toBeUndefined()

  const plugins = join(tenantHome(it.home, 'alice'), 'plugins')
  mkdirSync(plugins)
  writeFileSync(
    join(plugins, 'own.js'),
    'export default ({ token }) => { throw new Error("Bad " + token) }',
  )
  expect(await problem()).toMatch(/own\.js: Bad \[hidden\]/)
  const edit = tenant => withChanges(tenant, { 'loader.timeoutMs': '20000' })
  await changeTenant(tenants, 'alice', edit, sessions.tryTenant)
  rmSync(plugins, { recursive: true })
  expect(await problem()).toBeUndefined()

  rmSync(it.alice.root, { recursive: true })
  await sessions.unload({ tenant: 'alice', sessionId: 'one' })
  expect(await problem()).toMatch(/cannot be the root of "alice"/)
})

test.each([
  'setup() { fail() }',
  'apply() { fail() }',
  "apply({ hooks }) { hooks.open.tap('own', fail) }",
])('a plugin that fails in %s is shown to the operator, and not to the tenant', async member => {
  const options = { loader: { options: { own: { token: 'plugin-secret' } } } }
  const it = await startServer({ tenant: { options } })
  const { tenants, sessions } = it.server
  const client = await withSession(it)
  const plugins = join(tenantHome(it.home, 'alice'), 'plugins')
  mkdirSync(plugins)
  writeFileSync(
    join(plugins, 'own.js'),
    `export default ({ token }) => {
      const fail = () => { throw new Error('Bad ' + token) }
      return { name: 'own', ${member} }
    }`,
  )
  expect(await outcomeOf(client.request('openSession', { id: 'two' }))).toBe('tenant_misconfigured')
  const alice = await tenants.get('alice')
  const byCommand = hosting.tryTenant(alice, { home: it.home, tenants, confined: false })
  for (const { problem } of [await byCommand, await sessions.tryTenant(alice)])
    expect(problem).toMatch(/own\.js.*Bad \[hidden\]/)
  rmSync(plugins, { recursive: true })
  expect(await sessions.tryTenant(alice)).toEqual({ warnings: [] })
  const stored = await fileStore(tenantHome(it.home, 'alice')).list()
  expect(stored.filter(({ id }) => id !== 'one' && id !== 'two')).toEqual([])
})

test("a program's plugin that refused the last session is shown until one opens", async () => {
  let isDown = true
  const check = () => {
    if (isDown) throw new Error('Billing is down')
  }
  const billing = { name: 'billing', apply: ({ hooks }) => void hooks.open.tap('check', check) }
  const it = await startServer({ plugins: () => [billing] })
  const { tenants, sessions } = it.server
  const alice = await tenants.get('alice')
  expect(await outcomeOf(withSession(it))).toBe('plugin_failed')
  expect((await sessions.tryTenant(alice)).problem).toContain('Billing is down')
  isDown = false
  await withSession(it)
  expect(await sessions.tryTenant(alice)).toEqual({ warnings: [] })
})

test('the command changes one setting, says what changed, and shows no key', async () => {
  const [home, root] = [tempFolder(), tempFolder()]
  const run = (line, input) =>
    taploop(['tenant', ...line.split(' '), '--state', home], { input }).ended
  const add = `add carol --root ${root} --options - --set permissions.deny=["Bash"] --set models.main.provider`
  const options = JSON.stringify({ models: { main } })
  expect(await run(`${add}=antropic`, options)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no provider "antropic"'),
  })
  expect(existsSync(tenantHome(home, 'carol'))).toBe(false)
  await run(`${add}=antropic --force`, options)
  const rotated = await run(
    'set carol --set-from models.main.apiKey=- --limit streams=7',
    '\uFEFFnew-secret\r\n',
  )
  expect(rotated.stderr).toContain('models.main.apiKey: (hidden) -> (hidden)')
  expect((await fileTenants(home).get('carol')).options).toEqual({
    models: { main: { ...main, provider: 'antropic', apiKey: 'new-secret' } },
    permissions: { deny: ['Bash'] },
  })
  const shown = await run('show carol')
  expect(shown.stdout).toMatch(
    /apiKey = \(hidden\)\n.*limits.streams = 7\n.*connections = \d+ \(default\)/s,
  )
  expect(shown.stderr).toContain('It cannot start. There is no provider "antropic"')
  expect(await run('set carol --set models.main.provider=openai')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('send the stored models.main.apiKey to another host'),
  })
  const replaced = await run('set carol --options -', options)
  expect(replaced.stderr).toContain('permissions.deny: ["Bash"] -> (not set)')
  const mistyped = await run('set carol --set permissions.deny=["Bsah","Read(x"]')
  expect(mistyped.stderr).toMatch(/rule "Read\(x".*rule "Bsah": It names no tool/s)
  expect(existsSync(tenantHome(home, 'carol'))).toBe(false)
  expect(JSON.stringify([rotated, shown, replaced])).not.toContain('-secret')
})
