import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { readSettings } from '../../../clients/common/setup/settings.ts'
import { checkTenant } from '../../../server/tenants/check.ts'
import { connected, key, providers } from './setup.ts'

const stale = 'stale-0123456789'
const withKey = (apiKey, provider = 'anthropic', script: unknown = () => 'Done.') =>
  connected(provider, script, {
    server: { apiKey: key },
    model: () => ({ apiKey, contextWindow: 100_000 }),
  })

test.each(providers)(
  'at %s, sessions share one fetch of a key, and one after a 401',
  async name => {
    const apiKey = vi.fn().mockResolvedValueOnce(stale).mockResolvedValue(`${key}\n`)
    const { engine, session } = await withKey(apiKey, name)
    expect(apiKey).not.toHaveBeenCalled()
    const sessions = [session, await engine.openSession(), await engine.openSession()]
    const results = await Promise.all(sessions.map(each => each.send('Go')))
    results.push(await session.send('Again'))
    expect(results.map(({ status }) => status)).toEqual(Array(4).fill('done'))
    expect(apiKey).toHaveBeenCalledTimes(2)
  },
)

test.each([
  [401, 'Unknown key', 2],
  [403, 'Expired key', 2],
  [403, 'No access for', 1],
])('a lasting %i "%s" takes %i fetches, and the key is told nowhere', async (status, words, n) => {
  const apiKey = vi.fn(async () => key)
  const refusal = { type: 'http', status, body: { error: { message: `${words} ${key}` } } }
  const { session, events, errors } = await withKey(apiKey, 'anthropic', () => refusal)
  const { error } = await session.send('Go')
  expect(error).toMatchObject({ code: 'auth_failed', message: expect.stringContaining(words) })
  expect(apiKey).toHaveBeenCalledTimes(n)
  expect(JSON.stringify([events, errors.map(each => each.stack)])).not.toContain(key)
})

test.each([
  ['throws', () => Promise.reject(new Error(`Vault said ${key}`)), 'Vault said [hidden]'],
  ['gives nothing', async () => undefined, 'one line'],
  ['gives two lines', async () => `Welcome\n${key}`, 'one line'],
])('a function that %s fails one turn, and is asked again', async (_, first, words) => {
  const { session } = await withKey(vi.fn(async () => key).mockImplementationOnce(first))
  const { error } = await session.send('Go')
  expect(error).toMatchObject({ code: 'missing_key', message: expect.stringContaining(words) })
  expect((await session.send('Again')).status).toBe('done')
})

test('an interrupt ends the wait for a key', async () => {
  const stop = new AbortController()
  const { session } = await withKey(() => new Promise(() => stop.abort()))
  expect((await session.send('Go', { signal: stop.signal })).status).toBe('interrupted')
})

function homeWith(apiKey: unknown) {
  const home = mkdtempSync(join(tmpdir(), 'key-'))
  onTestFinished(() => rmSync(home, { recursive: true }))
  const main = { provider: 'anthropic', model: 'test-model', apiKey }
  writeFileSync(join(home, 'settings.json'), JSON.stringify({ models: { main, quick: main } }))
  return { home, main }
}

test('a command in the settings runs in the home folder, once a request needs its key', async () => {
  const { home } = homeWith({ command: `echo ran >> runs; cat; echo ${key}` })
  const { models } = await readSettings(home)
  expect(models.quick.apiKey).toBe(models.main.apiKey)
  const { session } = await withKey(models.main.apiKey)
  expect(existsSync(join(home, 'runs'))).toBe(false)
  expect((await session.send('Go')).status).toBe('done')
  expect(readFileSync(join(home, 'runs'), 'utf8')).toBe('ran\n')
})

test('a command that fails is told by its code alone', async () => {
  const { models } = await readSettings(homeWith({ command: 'echo pw; echo pw >&2; exit 3' }).home)
  const { error } = await (await withKey(models.main.apiKey)).session.send('Go')
  expect(error.message).toContain('ended with code 3')
  expect(error.message).not.toMatch(/\bpw\b/)
})

test.each([{}, { command: ' ' }, { command: 'a', ttl: 5 }])(
  'the key %j is refused',
  async given => {
    await expect(readSettings(homeWith(given).home)).rejects.toThrow('"models.main.apiKey" must be')
  },
)

test('a tenant cannot name a command', () => {
  const { home, main } = homeWith({ command: 'true' })
  expect(() => checkTenant({ name: 'acme', root: home, options: { models: { main } } })).toThrow(
    '"main.apiKey" must be string',
  )
})
