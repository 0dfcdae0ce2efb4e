import { expect, test } from 'vitest'
import { backoff, settingsOf } from '../../../clients/sdk/options.ts'

// These are checks of text alone: nothing here connects.
const key = 'tlk_dummy_key'

function refusalOf(options) {
  try {
    settingsOf(options)
  } catch (error) {
    expect(error.message).not.toContain(key)
    return error.code
  }
}

test.each([
  ['http://127.0.0.1:7420', 'ws://127.0.0.1:7420/v1/ws'],
  ['ws://localhost:1/v1/ws/', 'ws://localhost:1/v1/ws'],
  ['http://[::1]:1/#top', 'ws://[::1]:1/v1/ws'],
  ['HTTPS://agent.invalid/taploop/?region=a', 'wss://agent.invalid/taploop/v1/ws?region=a'],
])('%s is reached at %s', (url, expected) => {
  expect(settingsOf({ url, key }).url.href).toBe(expected)
  expect(settingsOf({ url: new URL(url), token: key }).url.href).toBe(expected)
})

test.each(['http://agent.invalid', 'ws://127.0.0.1.invalid', 'ws://localhost.invalid'])(
  'a credential goes in clear to %s only if the caller says so',
  url => {
    expect(refusalOf({ url, key })).toBe('insecure_url')
    expect(refusalOf({ url, token: key, insecure: 'false' })).toBe('insecure_url')
    expect(refusalOf({ url, key, insecure: true })).toBeUndefined()
  },
)

test('wrong options are refused without repeating the key', () => {
  const url = 'https://agent.invalid'
  const wrong = [
    undefined,
    { url },
    { url, key: ' ' },
    { url, key, token: key },
    { url: key, key: url },
    { url: 'localhost:7420', key },
    { url: `${url}?key=${key}`, key },
    { url: `${url}/${key}`, key },
    { url: `https://me:${key}@agent.invalid`, key },
    { url, key, apiKey: key },
    { url, key, heartbeatMs: 0 },
    { url, key, giveUpMs: '5' },
  ]
  expect(wrong.map(refusalOf)).toEqual(wrong.map(() => 'invalid_options'))
})

test('a key that was read from a file may have a BOM and a line end', () => {
  expect(settingsOf({ url: 'http://localhost', key: `\uFEFF${key}\r\n` }).credential).toBe(key)
})

test('the wait doubles up to its limit, and differs between clients', () => {
  for (const [failures, most] of [
    [1, 100],
    [3, 400],
    [5000, 1000],
  ]) {
    const waits = Array.from({ length: 20 }, () =>
      backoff({ minDelayMs: 100, maxDelayMs: 1000 }, failures),
    )
    expect(waits.every(wait => wait >= most / 2 && wait <= most)).toBe(true)
    expect(new Set(waits).size).toBeGreaterThan(1)
  }
})
