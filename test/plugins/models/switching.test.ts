import { anthropic, Commands, models, openaiCompatible } from 'taploop/plugins'
import { batch, call, collectEvents } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { arrayStore, testSession } from '../../support/fixtures.ts'
import { codes, modelsSpy, openEnded } from './probes.ts'
import { connected, key, png, providers, settingsFor, testServer } from './setup.ts'

const chat = 'openai-compatible'
const kinds = [...providers, 'deepseek', 'gemini']

async function endpoint(provider) {
  const named = !providers.includes(provider)
  const server = await testServer([], named ? { vendor: provider } : {})
  return { server, settings: settingsFor(named ? chat : provider, server, { provider }) }
}

test.each(kinds.flatMap(from => kinds.map(to => [from, to])))(
  'from %s to %s and back, with reasoning and calls in the history',
  async (from, to) => {
    const [main, other] = [await endpoint(from), await endpoint(to)]
    const { session } = await connected(chat, [], {
      models: () => ({ main: main.settings, other: other.settings }),
    })
    const output = { status: 'ok', content: [png] }
    const calls = batch(call('Echo', { output }), {
      calls: [{ id: 'functions.Echo:0', name: 'Echo' }],
    })
    const switchTo = (name, reasoning) => async () => {
      await session.call('model.set', { name })
      return { reasoning, ...calls }
    }
    main.server.add(switchTo('other', 'thought-main'), 'Back.')
    other.server.add({ reasoning: 'thought-other', ...call('Echo') }, switchTo('main', 'More.'))

    expect(await session.send('Go')).toMatchObject({ status: 'done', text: 'Back.' })
    expect([...main.server.refusals, ...other.server.refusals]).toEqual([])
    const [there, back] = [other, main].map(({ server }) => server.requests[1].raw.toString())
    expect(there.match(/thought-\w+/g)).toEqual(['thought-other'])
    expect(back.match(/thought-\w+/g)).toEqual(['thought-main'])
    const [before, after] = main.server.requests.map(openEnded)
    expect(after.startsWith(before)).toBe(true)
  },
)

/** Two models on one server. `open` resumes one stored session on a new engine. */
async function twoModels(...plugins) {
  const server = await testServer(({ body }) => `${body.model} ${body.reasoning_effort ?? '-'}`)
  const configured = {
    main: settingsFor(chat, server, {
      model: 'big',
      contextWindow: 9000,
      price: { input: 1, output: 1 },
    }),
    other: settingsFor(chat, server, { model: 'small', contextWindow: 5000, effort: 'low' }),
  }
  const [entries, spy] = [[], modelsSpy()]
  const open = (changes = {}) =>
    testSession([
      models({ ...configured, ...changes }),
      anthropic(),
      openaiCompatible(),
      arrayStore(entries),
      spy.plugin,
      ...plugins,
    ])
  return { server, entries, spy, open, session: await open() }
}
const answer = async session => (await session.send('Go')).text

describe('actions', () => {
  test('list, get and set, with an event, and the service follows', async () => {
    const { session, spy } = await twoModels()
    const events = collectEvents(session)
    const main = { name: 'main', provider: chat, model: 'big' }
    const other = { name: 'other', provider: chat, model: 'small', effort: 'low' }
    expect(await session.call('model.get')).toEqual(main)
    expect(await session.call('model.set', { name: 'other' })).toEqual(other)
    expect(await session.call('model.list')).toEqual([main, other])
    expect(events).toMatchObject([{ type: 'model.changed', ...other }])
    expect([undefined, 'quick', 'main'].map(name => spy.service.get(name).model)).toEqual([
      'small',
      'small',
      'big',
    ])
    expect([await spy.window(), await spy.window('main')]).toEqual([5000, 9000])
  })

  test('each change builds on the last, and a name starts afresh', async () => {
    const { session } = await twoModels()
    for (const [change, said] of [
      [{ effort: 'high' }, 'big high'],
      [{ model: 'org/new:7b' }, 'org/new:7b high'],
      [{ effort: null }, 'org/new:7b -'],
      [{ name: 'other' }, 'small low'],
      [{ name: 'main', model: 'third', effort: 'max' }, 'third max'],
    ]) {
      await session.call('model.set', change)
      expect(await answer(session)).toBe(said)
    }
  })

  test("another id keeps the server and key, but not the first model's size or price", async () => {
    const { session, server, spy } = await twoModels()
    await session.call('model.set', { model: 'new' })
    expect((await session.send('Go')).usage).not.toHaveProperty('cost')
    expect(server.requests[0].headers.authorization).toBe(`Bearer ${key}`)
    expect(await spy.window()).toBe(128_000)
  })

  test('a choice holds for one session', async () => {
    const { engine, session } = await connected(chat, ({ body }) => body.model)
    await session.call('model.set', { model: 'new' })
    expect([await answer(session), await answer(await engine.openSession())]).toEqual([
      'new',
      'test-model',
    ])
  })

  test('no change can name a server or a secret, and a refused one changes nothing', async () => {
    const { session, entries } = await twoModels()
    const { url } = await testServer()
    const fields = [{ baseUrl: url }, { proxy: url }, { provider: 'anthropic' }, { headers: {} }]
    const ids = [url, '..', '', 'a\nb', key].map(model => ({ model }))
    for (const change of [{}, { effort: 'huge' }, ...fields, ...ids]) {
      const error = await session.call('model.set', change).catch(cause => cause)
      expect([error.code, error.message.includes(key)]).toEqual(['invalid_arguments', false])
    }
    await expect(session.call('model.set', { name: 'nope' })).rejects.toThrow(/has: main, other/)
    expect([entries.length, await answer(session)]).toEqual([0, 'big -'])
  })

  test('an id stays one step of the path that it is looked up at', async () => {
    const { session, server } = await connected('anthropic', ['Done.'])
    await session.call('model.set', { model: '../../x?y#z' })
    await session.send('Go')
    expect(server.lookups).toMatchObject([{ path: '/v1/models/..%2F..%2Fx%3Fy%23z' }])
  })
})

describe('a resume', () => {
  test('keeps the choice, although the log has no key or URL', async () => {
    const { session, open, entries, server } = await twoModels()
    await session.call('model.set', { name: 'other', model: 'new', effort: 'high' })
    await session.close()
    expect(await answer(await open())).toBe('new high')
    for (const secret of [key, server.url]) expect(JSON.stringify(entries)).not.toContain(secret)
  })

  test.each([
    ['is gone', () => undefined],
    ['has another provider', server => settingsFor('anthropic', server)],
  ])('falls back to main, and says so, if the name %s', async (_name, other) => {
    const { session, open, server } = await twoModels()
    await session.call('model.set', { name: 'other', model: 'new' })
    await session.close()
    const resumed = await open({ other: other(server) })
    expect(codes(collectEvents(resumed))).toEqual(['model_unavailable'])
    expect(await answer(resumed)).toBe('big -')
  })
})

test('/model lists and switches', async () => {
  const registered = []
  const commands = {
    name: 'commands',
    provides: [Commands],
    apply({ provide, agent }) {
      const register = given => registered.push({ ...given, run: args => given.run(args, agent) })
      provide(Commands, { register })
    },
  }
  const { session } = await twoModels(commands)
  const [command] = registered
  expect(command.name).toBe('model')
  expect(await command.run('')).toMatch(/^Using big.*main: big.*other: small.*effort low$/s)
  for (const [args, said] of [
    [' other ', 'small low'],
    ['high', 'small high'],
    ['new', 'new high'],
    ['main none', 'big none'],
  ]) {
    expect(await command.run(args)).toMatch(`Now using ${said.split(' ')[0]}`)
    expect(await answer(session)).toBe(said)
  }
  await expect(command.run('main huge')).rejects.toThrow(/effort is one of none/)
})
