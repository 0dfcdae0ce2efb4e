import { defineService, textOf } from 'taploop'
import {
  defaultPlugins,
  liveChange,
  Permissions,
  permissionLayer,
  Tools,
  toolPlugin,
} from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { deferred, never, tapping, tempFolder, testEngine } from '../support/fixtures.ts'

const version = (text, more) => ({
  ...toolPlugin({
    name: 'Version',
    description: text,
    inputSchema: { type: 'object' },
    operations: () => [],
    run: () => text,
  }),
  ...more,
})
const update = plugin => ({ remove: [plugin.name], add: [plugin] })

async function live(script, ...others) {
  const sets = new Map()
  const grab = { name: 'grab', apply: c => void sets.set(c.session.id, c.plugins) }
  const model = scriptedModel(script)
  const engine = await testEngine([...defaultPlugins(), model, grab, ...others])
  const open = async id => ({
    session: await engine.openSession({ id, cwd: tempFolder() }),
    plugins: sets.get(id),
  })
  return { model, open, ...(await open('first')) }
}

test('an update waits for the step, and the next step has the new code', async () => {
  const [asked, reply] = [deferred(), deferred()]
  const { session, plugins, model } = await live([
    () => asked.resolve() ?? reply.promise,
    call('Version'),
    'ok',
  ])
  await plugins.change({ add: [version('one')] })
  const turn = session.send('go')
  await asked.promise
  const changed = plugins.change(update(version('two')))
  reply.resolve(call('Version'))
  await Promise.all([turn, changed])
  expect(resultsOf(session).map(textOf)).toEqual(['one', 'two'])
  expect(model.requests.map(r => r.tools.find(t => t.name === 'Version').description)).toEqual([
    'one',
    'two',
    'two',
  ])
})

test('all that a plugin registered goes with it, and what waited on it is settled', async () => {
  const log = []
  const base = version('one')
  const plugin = {
    ...base,
    setup: ({ onClose }) => onClose(() => log.push('engine')),
    apply(context) {
      base.apply(context)
      const { hooks, signal } = context
      signal.addEventListener('abort', () => log.push('signal'))
      hooks.open.tap('open', ({ entries }) => void log.push(`open ${entries.length}`))
      hooks.close.tap('close', () => void log.push('close'))
      hooks.request.tap('request', () => void log.push('request'))
      hooks.action.tap('wait', name => (name === 'wait' ? never() : undefined))
    },
  }
  const { session, plugins, model } = await live(['ok'])
  const taps = plugins.taps()
  await plugins.change({ add: [plugin], entries: [{}] })
  const waiting = session.call('wait').catch(error => error.code)
  await new Promise(setImmediate)
  await plugins.change({ remove: [plugin.name] })
  await session.send('go')
  expect([await waiting, log.join()]).toEqual(['plugin_removed', 'open 1,signal,close,engine'])
  expect(model.requests[0].tools.map(tool => tool.name)).not.toContain('Version')
  expect(plugins.taps()).toEqual(taps)
})

test.each([
  ['setup', { setup: () => JSON.parse('{') }],
  ['apply', { apply: c => version('two').apply(c) ?? JSON.parse('{') }],
  ['open', { apply: c => c.hooks.open.tap('x', () => JSON.parse('{')) }],
  ['a check', { needs: [defineService('nothing')] }],
])('an update that fails in %s keeps the old version', async (_name, more) => {
  const { session, plugins } = await live([call('Version'), 'ok'])
  await plugins.change({ add: [version('one')] })
  await expect(plugins.change(update(version('two', more)))).rejects.toThrow('tool-Version')
  await session.send('go')
  expect(resultsOf(session).map(textOf)).toEqual(['one'])
})

test('the gate cannot be removed or swapped from under the shell', async () => {
  const { plugins } = await live([])
  await expect(plugins.change({ remove: ['permissions'] })).rejects.toThrow(
    'needs the service "permissions"',
  )
  const other = { name: 'other', replaces: 'permissions', provides: [defineService('permissions')] }
  await expect(plugins.change({ add: [other] })).rejects.toMatchObject({ code: 'service_in_use' })
})

test('a layer is replaced and updated live, and its removal brings no original back', async () => {
  const layer = verdict =>
    permissionLayer({
      name: 'own',
      replaces: 'permission-shell',
      kind: 'shell',
      judge: () => verdict,
    })
  const { session, plugins, model } = await live([])
  const status = async change => {
    await plugins.change(change)
    model.add(call('Bash', { command: 'true' }), 'ok')
    await session.send('go')
    return resultsOf(session).at(-1).status
  }
  expect(await status({ add: [layer('deny')] })).toBe('denied')
  expect(await status(update(layer('allow')))).toBe('ok')
  expect(await status({ remove: ['own'] })).toBe('denied')
  expect(plugins.names()).not.toContain('permission-shell')
})

test('a plugin that holds an updated service starts again with the new one', async () => {
  const Word = defineService('word')
  const seen = []
  const giver = word => ({ name: 'giver', provides: [Word], setup: c => c.provide(Word, word) })
  const taker = { name: 'taker', needs: [Word], apply: c => void seen.push(c.use(Word)) }
  const { plugins } = await live([])
  await plugins.change({ add: [taker, giver('old')] })
  await plugins.change(update(giver('new')))
  expect(seen).toEqual(['old', 'new'])
})

test('sessions share one setup of a plugin, and change apart', async () => {
  const log = []
  const shared = {
    name: 'shared',
    setup: ({ onClose }) => log.push('setup') && onClose(() => log.push('clean up')),
  }
  const first = await live([])
  const second = await first.open('second')
  await Promise.all([first, second].map(({ plugins }) => plugins.change({ add: [shared] })))
  await first.plugins.change({ remove: ['shared'] })
  expect([log.join(), second.plugins.names().at(-1)]).toEqual(['setup', 'shared'])
  await second.session.close()
  expect(log.join()).toBe('setup,clean up')
})

test('plugins can be added while the session opens, and by a command', async () => {
  const loader = tapping('early', (hooks, { plugins }) => {
    hooks.open.tap('early', () => plugins.change({ add: [version('one')] }))
    hooks.beforeStep.tap('early', agent =>
      agent.messages.length > 1 ? plugins.change(update(version('two'))) : undefined,
    )
  })
  const { session } = await live([call('Version'), call('Version'), 'ok'], loader)
  const events = collectEvents(session)
  await session.send('go')
  expect(resultsOf(session).map(textOf)).toEqual(['one', 'two'])
  expect(events.filter(event => event.type === 'diagnostic')).toEqual([])
})

test.each(['setup', 'apply'])(
  'a plugin that hangs in %s holds no step up for good',
  async phase => {
    let plugins
    const grab = tapping('grab', (_hooks, context) => {
      plugins = context.plugins
    })
    const engine = await testEngine([scriptedModel(['ok']), grab, liveChange()], {
      pluginTimeoutMs: 20,
    })
    const session = await engine.openSession()
    const joining = plugins.change({ add: [{ name: 'stuck', [phase]: never }] }).catch(e => e.code)
    expect([(await session.send('go')).text, await joining]).toEqual(['ok', 'plugin_timeout'])
  },
)

test.each(['works', 'fails'])(
  "a sub-agent's call cannot slip through an update that %s",
  async how => {
    const [waiting, release, joining, joined] = [deferred(), deferred(), deferred(), deferred()]
    let main
    const slow = tapping('slow', (hooks, { agent }) => {
      main = agent
      hooks.guard.tap({ name: 'slow', stage: 'first' }, () => waiting.resolve() ?? release.promise)
    })
    const denying = setup => ({
      name: 'denying',
      needs: [Permissions],
      setup,
      apply({ hooks, use }) {
        if (how === 'works') hooks.guard.tap('no', () => ({ deny: 'No.' }))
        else use(Permissions).addRules({ deny: ['Bash(true)'] })
      },
    })
    const { plugins, model } = await live([call('Bash', { command: 'true' }), 'ok'], slow)
    await plugins.change({ add: [denying()] })
    const message = { role: 'user', content: [{ type: 'text', text: 'work' }] }
    const turn = main.spawn().claim(agent => agent.append({ type: 'message', message }))
    await waiting.promise

    const setup = () =>
      joining.resolve() ?? joined.promise.then(() => how === 'fails' && JSON.parse('{'))
    const changed = plugins.change(update(denying(setup))).catch(() => {})
    await joining.promise
    if (how === 'works') await (joined.resolve() ?? changed)
    release.resolve()
    await new Promise(setImmediate)
    joined.resolve()
    await Promise.all([turn, changed])
    expect(resultsOf(model.requests[1]).map(result => result.status)).toEqual(['denied'])
  },
)

test('an update keeps the order of taps', async () => {
  const guard = name => tapping(name, hooks => hooks.guard.tap(name, () => {}))
  const { plugins } = await live([])
  await plugins.change({ add: [guard('a'), guard('b')] })
  const before = plugins.taps()
  await plugins.change(update(guard('a')))
  expect(plugins.taps()).toEqual(before)
})

test("what a plugin took in one session does not bind another's changes", async () => {
  const Clock = defineService('clock')
  const clock = { name: 'clock', provides: [Clock], apply: c => c.provide(Clock, {}) }
  const sets = {}
  const reader = {
    name: 'reader',
    uses: [Clock],
    apply({ session, plugins, optional }) {
      sets[session.id] = plugins
      if (session.id.startsWith('holds')) optional(Clock)
    },
  }
  const engine = await testEngine([clock, reader, liveChange()])
  for (const id of ['holds', 'free', 'holds-too']) await engine.openSession({ id })
  const remove = id => sets[id].change({ remove: ['clock'] }).catch(error => error.code)
  expect(await remove('free')).toBeUndefined()
  expect([await remove('holds'), await remove('holds-too')]).toEqual([
    'service_in_use',
    'service_in_use',
  ])
})

test('a hidden tool cannot be called, and comes back when the plugin that hid it goes', async () => {
  const hider = {
    name: 'hider',
    needs: [Tools],
    apply: ({ use }) => void use(Tools).hide(name => name === 'Version'),
  }
  const steps = [call('Version'), 'ok', call('Version'), 'ok']
  const { model, session, plugins } = await live(steps, version('one'))
  const isOffered = () => model.requests.at(-1).tools.some(({ name }) => name === 'Version')

  await plugins.change({ add: [hider] })
  await session.send('go')
  expect(isOffered()).toBe(false)
  expect(textOf(resultsOf(session)[0])).toContain('No tool is named "Version"')

  await plugins.change({ remove: ['hider'] })
  await session.send('go')
  expect(isOffered()).toBe(true)
  expect(textOf(resultsOf(session)[1])).toBe('one')
})

test('a plugin that wraps others cannot join live, where its wrap would do nothing', async () => {
  const { plugins } = await live([])
  const late = plugins.change({ add: [{ name: 'late', wrap: plugin => plugin }] })
  await expect(late).rejects.toThrow('Give it to createEngine.')
})

test('an update that fails gives the old version its service back', async () => {
  const Word = defineService('word')
  const giver = apply => ({ name: 'giver', provides: [Word], apply })
  let word
  const reader = {
    name: 'reader',
    uses: [Word],
    apply({ optional }) {
      word = () => optional(Word)
    },
  }
  const { plugins } = await live([], reader)
  await plugins.change({ add: [giver(c => c.provide(Word, 'old'))] })
  const broken = giver(c => c.provide(Word, 'new') ?? JSON.parse('{'))
  await expect(plugins.change(update(broken))).rejects.toThrow('"giver" failed in apply')
  expect(word()).toBe('old')
  await plugins.change({ remove: ['giver'] })
  expect(word()).toBeUndefined()
})
