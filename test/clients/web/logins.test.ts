import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { operatorKeys } from 'taploop/web'
import { afterEach, expect, test, vi } from 'vitest'
import { connect, outcomeOf } from '../../server/wire.ts'
import { codeFor, loggedIn, pageOf, startWeb } from './support.ts'

afterEach(() => vi.useRealTimers())
const later = ms => vi.useFakeTimers({ now: Date.now() + ms, toFake: ['Date'] })

/** A user's page, with a conversation open on the WebSocket. */
async function chatting(it, secret = it.alice.key) {
  const page = await loggedIn(it, 'user', secret)
  const { id } = await page.ask('conversation.new')
  const { token } = await page.ask('conversation.open', { id })
  return { page, id, token, client: await connect(it, token) }
}

test('the page comes with a strict policy, and nothing else is served', async () => {
  const it = await startWeb()
  const { headers } = await fetch(it.url)
  expect(headers.get('content-security-policy')).toMatch(
    /^default-src 'none'; script-src 'self'; .*frame-ancestors 'none'/,
  )
  expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|(?<!img-src 'self' )data:/)
  expect(headers.get('x-content-type-options')).toBe('nosniff')
  expect((await fetch(`${it.url}/web/..%2f..%2fpackage.json`)).status).toBe(404)
})

test('a login is a cookie that scripts cannot read, is no key, and is stored and logged nowhere', async () => {
  const it = await startWeb()
  const page = pageOf(it, 'user')
  const { set } = await page.post('login', { secret: ` ${it.alice.key}\n` })
  expect(set).toMatch(/; HttpOnly; SameSite=Strict$/)
  expect(await page.ask('status')).toEqual({ tenant: 'alice' })
  for (const credential of [page.cookie, page.cookie.replace('tlw', 'tlk')]) {
    expect(await outcomeOf(it.api.authenticate(credential, ''))).toBe('unauthenticated')
    expect(await outcomeOf(loggedIn(it, 'user', credential))).toBe('unauthenticated')
  }
  const kept = readFileSync(join(it.home, 'tenants.json'), 'utf8') + JSON.stringify(it.logs)
  for (const secret of [page.cookie, it.alice.key]) expect(kept).not.toContain(secret.slice(-43))

  const behindTls = { origin: it.url.replace('http', 'https') }
  const secure = await pageOf(it, 'user').post('login', { secret: it.alice.key }, behindTls)
  expect(secure.set).toMatch(/^__Host-.*; Secure$/)
})

test('a user reaches only their own conversations, and opening one makes none', async () => {
  const it = await startWeb()
  const { page, id } = await chatting(it)
  const bob = await loggedIn(it, 'user', it.bob.key)
  for (const method of ['conversation.open', 'conversation.delete'])
    expect(await outcomeOf(bob.ask(method, { id }))).toBe('unknown_session')
  expect(await bob.ask('conversations')).toEqual([])
  expect(await page.ask('conversations')).toMatchObject([{ id }])
})

test.each([
  ['logging out', ({ page }) => page.ask('logout')],
  ['revoking the key', (_chat, it) => it.server.tenants.removeKey(it.alice.keyId)],
  ['removing the tenant', (_chat, it) => it.server.tenants.remove('alice')],
])('%s ends the cookie, its tokens and its connections', async (_name, end) => {
  const it = await startWeb()
  const chat = await chatting(it)
  const { page, token, client } = chat
  const { cookie } = page
  await end(chat, it)
  expect(await client.closed).toBe(1008)
  expect((await Object.assign(page, { cookie }).post('conversations')).status).toBe(401)
  expect(await outcomeOf(connect(it, token))).toBe('unauthenticated')
})

test('a login outlasts a restart, and not its week', async () => {
  const it = await startWeb({ tokenMs: 20 * 86_400_000 })
  const { page, token } = await chatting(it)
  await it.restart()
  it.serveWeb()
  expect(await page.ask('conversations')).toHaveLength(1)
  later(7 * 86_400_000)
  expect(await page.ask('status')).toBe(null)
  expect(await outcomeOf(connect(it, token))).toBe('unauthenticated')
})

test("revoking an operator's key ends its logins", async () => {
  const it = await startWeb()
  const page = await loggedIn(it, 'operator', it.operator.key)
  await operatorKeys(it.home).removeKey(it.operator.id)
  expect((await page.post('tenants')).status).toBe(401)
})

test('a link works once, for ten minutes, and ends with the keys of its tenant', async () => {
  const it = await startWeb()
  const tries = async code => outcomeOf(loggedIn(it, 'user', code))
  const once = await codeFor(it, 'alice')
  expect((await Promise.all([once, once].map(tries))).sort()).toEqual(['ok', 'unauthenticated'])

  const revoked = await codeFor(it, 'alice')
  for (const { id } of await it.server.tenants.listKeys()) await it.server.tenants.removeKey(id)
  const stale = await codeFor(it, 'alice')
  expect(await tries(revoked)).toBe('unauthenticated')
  later(600_000)
  expect(await tries(stale)).toBe('unauthenticated')
})

test.each(['user', 'operator'])(
  "failed %s logins are limited, and lock no other's key",
  async realm => {
    const it = await startWeb()
    later(0)
    const wrong = Array.from({ length: 12 }, () => outcomeOf(loggedIn(it, realm, 'wrong')))
    expect((await Promise.all(wrong)).filter(code => code === 'rate_limited')).toHaveLength(2)
    await loggedIn(it, realm, (realm === 'user' ? it.alice : it.operator).key)
    later(60_000)
    expect(await outcomeOf(loggedIn(it, realm, 'wrong'))).toBe('unauthenticated')
  },
)

test('logins do not pile up', async () => {
  const it = await startWeb()
  for (let count = 0; count < 22; count++) await loggedIn(it, 'operator', it.operator.key)
  expect(await operatorKeys(it.home).listKeys()).toHaveLength(21)
})

test('the cookie, which a server on another port is sent too, opens nothing alone', async () => {
  const it = await startWeb()
  const { set, result } = await pageOf(it, 'operator').post('login', { secret: it.operator.key })
  const [cookie] = set.split(';')
  const statusWith = async headers =>
    (await pageOf(it, 'operator').post('tenants', {}, headers)).status
  expect(await statusWith({ cookie })).toBe(401)
  expect(await statusWith({ 'taploop-login': result })).toBe(401)
  expect(await statusWith({ cookie, 'taploop-login': result })).toBe(200)
  // As the logins that were made by 0.1.0 are.
  expect(await statusWith({ cookie: cookie + result })).toBe(200)
})

test("another site's request is refused, also from an origin that may use the WebSocket", async () => {
  const it = await startWeb({ origins: ['https://app.example.com'] })
  const page = await loggedIn(it, 'user', it.alice.key)
  for (const headers of [
    { origin: 'https://app.example.com' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'content-type': 'text/plain' },
  ])
    for (const name of ['conversation.new', 'logout', 'login'])
      expect((await page.post(name, {}, headers)).status).toBe(403)
  const cookie = `${page.name}=${page.cookie}`
  expect((await fetch(`${it.url}/web/user/logout`, { headers: { cookie } })).status).toBe(403)
  expect(await page.ask('conversations')).toEqual([])
})

test.each([
  ['login', '{', 'invalid_request'],
  ['login', 'null', 'invalid_request'],
  ['login', { secret: 'x'.repeat(70_000) }, 'too_large'],
  ['conversation.open', { id: '../bob' }, 'invalid_request'],
  ['constructor', {}, 'unknown_method'],
])('a bad request is refused with its cause (%#)', async (name, args, code) => {
  const it = await startWeb()
  const page = await loggedIn(it, 'user', it.alice.key)
  expect(await outcomeOf(page.ask(name, args))).toBe(code)
})
