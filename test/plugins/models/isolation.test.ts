import { getEventListeners } from 'node:events'
import { call } from 'taploop/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { tapping, tempFolder } from '../../support/fixtures.ts'
import { connected, key, providers, testServer } from './setup.ts'

describe.each(providers)('%s', provider => {
  test.each([key, undefined, ''])("with the key %j takes nothing of the host's", async apiKey => {
    const decoy = await testServer()
    const config = tempFolder({
      'configs/default.json': '{"workspace_id":"ambient","authentication":{"type":"user_oauth"}}',
      'credentials/default.json': '{"type":"oauth_token","access_token":"ambient"}',
    })
    const secrets = 'API_KEY AUTH_TOKEN ADMIN_KEY ORG_ID PROJECT_ID WORKSPACE_ID'.split(' ')
    onTestFinished(() => {
      vi.unstubAllEnvs()
      vi.restoreAllMocks()
    })
    for (const sdk of ['ANTHROPIC', 'OPENAI']) {
      for (const name of secrets) vi.stubEnv(`${sdk}_${name}`, 'ambient')
      vi.stubEnv(`${sdk}_BASE_URL`, decoy.url)
      vi.stubEnv(`${sdk}_CUSTOM_HEADERS`, 'X-Host: ambient\nAuthorization: Bearer ambient')
      vi.stubEnv(`${sdk}_LOG`, 'debug')
    }
    vi.stubEnv('ANTHROPIC_CONFIG_DIR', config)
    vi.stubEnv('ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE', 'content')
    vi.stubEnv('HTTP_PROXY', decoy.url)
    const getTracer = vi.fn()
    const telemetry = Symbol.for('opentelemetry.js.api.1')
    globalThis[telemetry] = { trace: { getTracer } }
    onTestFinished(() => void delete globalThis[telemetry])
    const logs = ['debug', 'info', 'warn', 'error'].map(level => vi.spyOn(console, level))

    const { session, server } = await connected(provider, ['Done.'], { model: () => ({ apiKey }) })
    expect((await session.send('Go')).status).toBe('done')
    const [{ headers }] = server.requests
    expect(JSON.stringify(headers)).not.toContain('ambient')
    expect(headers.authorization).toBe(apiKey ? `Bearer ${key}` : undefined)
    expect([...decoy.requests, ...decoy.refusals]).toEqual([])
    for (const spy of [getTracer, ...logs]) expect(spy).not.toHaveBeenCalled()
  })

  test("prints nothing to the host's console about a malformed event", async () => {
    const printed = vi.spyOn(console, 'error')
    onTestFinished(() => printed.mockRestore())
    const chunks = ['event: message_start\ndata: {oops\n\n']
    const { session } = await connected(provider, [{ type: 'raw', chunks }])
    expect((await session.send('Go')).error.code).toBe('bad_stream')
    expect(printed).not.toHaveBeenCalled()
  })

  test("reuses connections, and leaves no listener on a turn's signal", async () => {
    const listeners = []
    const counter = tapping('counter', hooks =>
      hooks.stopping.tap('count', (_reply, { signal }) => {
        listeners.push(getEventListeners(signal, 'abort').length)
      }),
    )
    const script = ['Short.', ...Array(8).fill(call('Echo')), 'Long.']
    const { session, server } = await connected(provider, script, { plugins: [counter] })
    await session.send('One')
    await session.send('Two')
    expect(listeners[1]).toBe(listeners[0])
    expect(new Set(server.requests.map(({ connection }) => connection)).size).toBeLessThan(3)
  })
})
