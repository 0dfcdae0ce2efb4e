import { once } from 'node:events'
import { readdirSync, readFileSync, renameSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { join } from 'node:path'
import { textOf } from 'taploop'
import { createGateway } from 'taploop/gateway'
import { defaultPlugins, executableConfiguration, parseSettings } from 'taploop/plugins'
import { createServer } from 'taploop/server'
import { scriptedModel } from 'taploop/testing'
import { operatorKeys } from 'taploop/web'
import { describe, expect, onTestFinished, test } from 'vitest'
import { History } from '../../clients/cli/terminal/history.ts'
import { takeDrafts } from '../../clients/vscode/core/drafts.ts'
import { memoryChannel } from '../clients/gateway/support.ts'
import { testSession } from '../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../support/programs.ts'
import { oldState, sha256 } from './state.ts'

async function printed({ home, cwd }, ...args) {
  const env = cleanEnvironment({ TAPLOOP_HOME: home })
  const { code, stdout, stderr } = await taploop(args, { cwd, env }).ended
  expect(code, stderr).toBe(0)
  return stdout
}

describe('the home of 0.1.0', () => {
  test('has its settings, history and drafts', async () => {
    const { root, home, cwd } = oldState()
    const path = join(home, 'settings.json')
    expect(await parseSettings(readFileSync(path), path)).toMatchObject({
      models: { main: { model: 'claude-sonnet-5-6', apiKey: 'dummy-key' } },
      cron: { timezone: 'Europe/Berlin' },
    })
    expect(await new History(home, cwd).load()).toEqual(['Typed before'])
    expect(takeDrafts(join(root, 'vscode/drafts.json'))).toEqual([['work', 'Not sent']])
  })

  test('shows a session with what was compacted, and without what was cleared or rewound', async () => {
    const shown = await printed(oldState(), 'sessions', 'show', 'work')
    expect(shown).toMatch(/> \/plan Tidy up.*• Skill.*> \/compact.*> Edit the notes.*Reminded/s)
    expect(shown).not.toMatch(/Before the clear|A wrong turn|a note from/)
  })

  test('trusts its folder, whose files have the same hashes', async () => {
    const old = oldState()
    expect(await printed(old, 'trust', 'list')).toBe(`${old.cwd}\n`)
    const stored = JSON.parse(readFileSync(join(old.home, 'trust', `${sha256(old.cwd)}.json`)))
    expect((await executableConfiguration(old.cwd, old.home)).files).toEqual(stored.files)
  })

  test('has its packages, and installs from its registry', async () => {
    const old = oldState()
    expect(await printed(old, 'list')).toMatch(/audit-log.*greet/s)
    await printed(old, 'remove', 'greet')
    await printed(old, 'install', 'team:greet', '--yes')
    expect(readFileSync(join(old.home, 'plugins/greet/SKILL.md'), 'utf8')).toContain('Say hello.')
  })

  test('runs the packages that it has, and adds to the audit log', async () => {
    const { home, cwd } = oldState()
    const [first] = readdirSync(join(home, 'audit'))
    const before = readFileSync(join(home, 'audit', first), 'utf8')
    const model = scriptedModel(['Hello.'])
    const session = await testSession([...defaultPlugins({ home }), model], { cwd })
    await session.send('/greet')
    await session.call('mode.set', { mode: 'plan' })
    await session.close()
    expect(model.requests[0].messages.map(textOf).join()).toContain('Say hello.')
    expect(readdirSync(join(home, 'audit'))).toHaveLength(2)
    expect(readFileSync(join(home, 'audit', first), 'utf8')).toBe(before)
  })

  test('signs in to an MCP server with its token', async () => {
    const { home, cwd } = oldState()
    const server = createHttpServer((_request, response) => response.writeHead(500).end())
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    const url = `http://127.0.0.1:${server.address().port}/`
    const fileOf = each => join(home, 'mcp-tokens', `${sha256(each)}.json`)
    renameSync(fileOf('https://mcp.example.com/'), fileOf(url))
    const asked = once(server, 'request')
    const plugins = defaultPlugins({ home, mcp: { servers: { remote: { url } } } })
    await (await testSession([...plugins, scriptedModel(['Hi.'])], { cwd })).send('Hi')
    expect((await asked)[0].headers.authorization).toBe('Bearer dummy-token')
  })
})

describe("the server's state of 0.1.0", () => {
  async function serve() {
    const old = oldState()
    const model = scriptedModel(() => 'Hello again.')
    const options = { home: old.state, sandbox: false, drainMs: 0, plugins: () => [model] }
    const server = await createServer(options)
    onTestFinished(() => server.close())
    const caller = await server.api.authenticate(old.key, 'in-process')
    const ask = (method, params) =>
      server.api.request(caller, method, { sessionId: 'served', ...params })
    return { ...old, server, model, caller, ask }
  }

  test("has its tenants, usage and operator's key", async () => {
    const { server, root, state, operator } = await serve()
    expect(await server.tenants.get('acme')).toEqual({
      name: 'acme',
      root: join(root, 'acme'),
      options: { cron: {} },
      limits: { openSessions: 7 },
    })
    expect(await server.sessions.usage('acme')).toMatchObject([
      { requests: 1, inputTokens: 70, outputTokens: 5 },
    ])
    const { days } = JSON.parse(readFileSync(join(state, 'tenants/acme/usage.json'), 'utf8'))
    expect(await server.sessions.usage('acme')).toEqual(
      days.map(day => ({ ...day, estimated: 0, estimatedCost: 0 })),
    )
    expect(await operatorKeys(state).listKeys()).toMatchObject([
      { id: operator.id, label: 'admin', hash: sha256(operator.key) },
    ])
  })

  test('serves its session, with the events, the answers and the schedule', async () => {
    const { server, caller, ask, model } = await serve()
    expect((await ask('getSession')).messages.map(textOf)).toEqual(['Hi', 'Hello.'])
    const after = { sessionId: 'served', after: 0 }
    const events = []
    for await (const batch of server.api.events(caller, after, new AbortController().signal))
      if (events.push(...batch) >= 7) break
    expect(JSON.stringify(events)).toMatch(/turn\.started.*Hello\..*turn\.ended.*cron\.added/)
    expect(await ask('send', { requestId: 'first', input: 'Hi' })).toMatchObject({ text: 'Hello.' })
    expect(model.requests).toEqual([])
    expect(await ask('call', { action: 'cron.list' })).toMatchObject([{ prompt: 'Celebrate' }])
    expect(await ask('send', { requestId: 'second', input: 'Hi' })).toMatchObject({
      text: 'Hello again.',
    })
  })

  test("goes on with a paired person's chat", async () => {
    const { server, root, state, model } = await serve()
    const chat = memoryChannel()
    const channels = { chat: { channel: chat.channel } }
    const gateway = await createGateway({
      server,
      home: state,
      roots: join(root, 'roots'),
      channels,
    })
    onTestFinished(() => gateway.close({ flushMs: 0 }))
    expect(await gateway.users()).toMatchObject([{ id: 'chat:ann', by: 'paired' }])
    await chat.say('ann', 'My name is Ann', { id: '2' })
    await chat.say('ann', 'Who am I?', { id: '3' })
    await chat.shown('ann', 'Hello again.')
    const said = model.requests[0].messages.filter(({ source }) => !source).map(textOf)
    expect(said).toEqual(['My name is Ann', 'Hello.', 'Who am I?'])
  })
})
