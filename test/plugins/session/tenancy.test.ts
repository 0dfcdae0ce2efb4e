import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createEngine, textOf } from 'taploop'
import {
  allowAll,
  currentTenant,
  defaultPlugins,
  slashCommands,
  tenancy,
  toolPlugin,
  tools,
} from 'taploop/plugins'
import { batch, call, collectEvents, nextEvent, resultsOf, scriptedModel } from 'taploop/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { deferred, tapping, tempFolder, testEngine, testSession } from '../../support/fixtures.ts'
import { providers, testServer } from '../../support/sample-task.ts'

const tool = (name, run) =>
  toolPlugin({
    name,
    description: name,
    inputSchema: { type: 'object' },
    operations: () => [],
    run,
  })
const work = child =>
  child.claim(agent =>
    agent.append({
      type: 'message',
      message: { role: 'user', content: [{ type: 'text', text: 'work' }] },
    }),
  )

describe('the current tenant', () => {
  test('is known deep inside a turn, for each agent, and nowhere after it', async () => {
    const seen = []
    const later = deferred()
    let leftOver
    const look = tool('Look', async (_input, { agent }) => {
      await new Promise(setImmediate)
      seen.push(currentTenant())
      leftOver ??= later.promise.then(currentTenant)
      if (!agent.parentId) await work(agent.spawn())
    })
    const model = scriptedModel([call('Look'), call('Look'), 'child', 'parent'])
    const session = await testSession(
      [model, tools(), allowAll(), look, tenancy({ tenant: 't' })],
      { id: 's' },
    )
    await session.send('go')
    later.resolve()
    expect(seen).toMatchObject([
      { tenant: 't', sessionId: 's', agentId: 'main' },
      { tenant: 't', sessionId: 's', agentId: expect.stringMatching(/^agent-/) },
    ])
    expect([currentTenant(), await leftOver]).toEqual([undefined, undefined])
  })

  test("of a turn that another tenant's tool starts is its own", async () => {
    const answer = scriptedModel(() => currentTenant().tenant)
    const inner = await testSession([answer, tenancy({ tenant: 'inner' })])
    const ask = tool(
      'Ask',
      async () => `${(await inner.send('who')).text} ${currentTenant().tenant}`,
    )
    const plugins = [scriptedModel([call('Ask'), 'ok']), tools(), allowAll(), ask]
    const outer = await testSession([...plugins, tenancy({ tenant: 'outer' })])
    await outer.send('go')
    expect(resultsOf(outer).map(textOf)).toEqual(['inner outer'])
  })
})

describe('the limit on concurrent turns', () => {
  test('makes sessions of one engine wait in order, and no other engine or command', async () => {
    const asked = []
    const first = deferred()
    const model = scriptedModel(({ messages }) =>
      asked.push(textOf(messages[0])) === 1 ? first.promise : 'ok',
    )
    const plugins = [model, slashCommands(), tenancy({ maxConcurrentTurns: 1 })]
    const engine = await testEngine(plugins)
    const [a, b, c, d, e] = await Promise.all([...'abcde'].map(id => engine.openSession({ id })))
    const waiting = nextEvent(d, 'turn.waiting')
    const turns = [a, b, c, d].map(session => session.send(session.id))
    await waiting
    await c.interrupt()
    expect((await e.send('/help')).status).toBe('done')
    await (await testSession(plugins)).send('other')
    expect(asked).toEqual(['a', 'other'])

    first.resolve('ok')
    const statuses = (await Promise.all(turns)).map(({ status }) => status)
    expect([statuses.join(), asked.join()]).toEqual(['done,done,interrupted,done', 'a,other,b,d'])
  })

  test('does not make a sub-agent wait for its parent', async () => {
    const delegate = tool('Agent', async (_input, { agent }) => (await work(agent.spawn())).text)
    const plugins = [
      scriptedModel([call('Agent'), 'child', 'parent']),
      tools(),
      allowAll(),
      delegate,
    ]
    const session = await testSession([...plugins, tenancy({ maxConcurrentTurns: 1 })])
    expect((await session.send('go')).text).toBe('parent')
  })
})

test("30 tenants at once never see each other's words, nor the host's", async () => {
  // One of each mix: they differ by 2, 3 and 5.
  const count = 30
  const markOf = index => `mark${String(index).padStart(3, '0')}x`
  const marksIn = text => [...new Set(text.match(/mark\d{3}x|host-only/g))]
  vi.stubEnv('ANTHROPIC_API_KEY', 'host-only')
  vi.stubEnv('OPENAI_API_KEY', 'host-only')
  vi.stubEnv('HOST_SECRET', 'host-only')
  onTestFinished(() => vi.unstubAllEnvs())
  writeFileSync(join(process.env.HOME, 'AGENTS.md'), 'host-only')

  // Nobody gets a first reply until all have asked, so all are truly at work together.
  const allAsking = deferred()
  const steps = new Map()
  const server = await testServer(async ({ headers }) => {
    const [mark] = marksIn(headers.authorization)
    const step = steps.get(mark) ?? 0
    steps.set(mark, step + 1)
    if (steps.size === count) allAsking.resolve()
    await allAsking.promise
    const interrupted = Number(mark.slice(4, 7)) % 5 === 0
    return [
      batch(
        call('Read', { file_path: 'note.txt' }),
        call('Grep', { pattern: 'mark', output_mode: 'content' }),
        call('Who'),
      ),
      batch(
        call('Write', { file_path: 'out.txt', content: mark }),
        call('Bash', { command: 'printenv' }),
      ),
      interrupted ? { type: 'stall', reply: 'stalling' } : `Done, ${mark}.`,
    ][step]
  })

  const shared = [
    tool('Who', () => currentTenant().tenant),
    tapping('remembers', hooks => {
      let first
      hooks.request.tap('remembers', prompt => {
        first ??= textOf(prompt.messages[0])
        return { ...prompt, system: [...prompt.system, first] }
      })
    }),
  ]

  async function runTenant(index) {
    const mark = markOf(index)
    const provider = providers[index % providers.length]
    const cwd = tempFolder({ 'note.txt': mark, 'AGENTS.md': `You serve ${mark}.` })
    const home = tempFolder()
    const main = {
      provider,
      model: 'm',
      baseUrl: server.baseUrls[provider],
      apiKey: `key-${mark}`,
      contextWindow: 1e5,
    }
    const mayWrite = index % 2 === 0
    const options = {
      home,
      models: { main },
      tenancy: { tenant: mark },
      workspace: { env: { OWN: mark } },
      permissions: { deny: index % 3 === 0 ? ['Bash(printenv *)'] : [] },
    }
    const engine = await createEngine({ plugins: [...defaultPlugins(options), ...shared] })
    const session = await engine.openSession({ id: 'same-id', cwd, interactive: true })
    const events = collectEvents(session)
    session.on(event => {
      if (event.type === 'text.delta' && event.text === 'stalling') session.interrupt()
      if (event.type !== 'approval.requested') return
      const allowed = mayWrite || event.call.name === 'Bash'
      const answer = allowed ? { decision: 'always' } : { decision: 'redirect', feedback: mark }
      session.call('approval.respond', { id: event.id, ...answer })
    })
    const { status } = await session.send(`I am ${mark}.`)
    await engine.close()

    expect(status).toBe(index % 5 === 0 ? 'interrupted' : 'done')
    const results = resultsOf(session)
    const [write, shell] = [mayWrite ? 'ok' : 'denied', index % 3 === 0 ? 'denied' : 'ok']
    expect(results.map(result => result.status)).toEqual(['ok', 'ok', 'ok', write, shell])
    expect(textOf(results[2])).toBe(mark)
    // Everybody is asked for themselves: nobody's `always` has reached another.
    expect(events.filter(e => e.type === 'approval.requested')).toHaveLength(shell === 'ok' ? 2 : 1)
    const written = [cwd, home]
      .flatMap(folder => readdirSync(folder, { recursive: true, withFileTypes: true }))
      .filter(entry => entry.isFile())
      .map(entry => readFileSync(join(entry.parentPath, entry.name), 'utf8'))
    const seen = JSON.stringify([events, written])
    expect([marksIn(seen), seen.includes('key-mark')]).toEqual([[mark], false])
  }

  await Promise.all(Array.from({ length: count }, (_, index) => runTenant(index)))
  expect([server.requests.length, server.refusals]).toEqual([count * 3, []])
  for (const { headers, raw } of server.requests)
    expect(marksIn(JSON.stringify(headers) + raw)).toEqual(marksIn(headers.authorization))
})
