import fc from 'fast-check'
import { createEngine, definePlugin, textOf, textOutput } from 'taploop'
import { liveChange } from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tapping, testSession } from '../support/fixtures.ts'

const tool = tapping('tool', hooks =>
  hooks.tool.tap({ name: 'tool', stage: 'provide' }, () => () => textOutput('ok', 'ran')),
)
const calling = () => scriptedModel(({ messages }) => (messages.at(-1).results ? 'ok' : call('A')))

async function play(...plugins) {
  let live
  const grab = tapping('grab', (_hooks, context) => {
    live = context.plugins
  })
  const session = await testSession([calling(), tool, ...plugins, grab, liveChange()])
  const events = collectEvents(session)
  const turn = await session.send('go')
  return { session, events, turn, plugins: live, result: resultsOf(session)[0] }
}

test('an interceptor sees each call of a hook, each tap, and the outcome', async () => {
  const seen = []
  const spy = tapping('spy', hooks =>
    hooks.guard.intercept({
      call: (call, agent) => seen.push(`call ${call.name} ${agent.id}`),
      tap: tap => seen.push(`tap ${tap.name}`),
      result: denial => seen.push(`result ${denial.deny}`),
    }),
  )
  const guards = tapping('guards', hooks => {
    hooks.guard.tap('lenient', () => {})
    hooks.guard.tap('strict', async () => ({ deny: 'No.' }))
  })
  await play(spy, guards)
  expect(seen).toEqual(['call A main', 'tap lenient', 'tap strict', 'result No.'])
})

test('an interceptor runs on a hook that nobody has tapped', async () => {
  const seen = []
  const spy = tapping('spy', hooks => {
    seen.push(hooks.stopping.isUsed())
    hooks.stopping.intercept({ call: reply => seen.push(textOf(reply)) })
    seen.push(hooks.stopping.isUsed())
  })
  await play(spy)
  expect(seen).toEqual([false, true, 'ok'])
})

test("a register interceptor can wrap other plugins' taps, earlier and later ones", async () => {
  const timed = []
  const timer = tapping('timer', hooks =>
    hooks.tool.intercept({
      register: tap => ({
        ...tap,
        fn: (next, agent) => call => timed.push(tap.name) && tap.fn(next, agent)(call),
      }),
    }),
  )
  const later = tapping('later', hooks => hooks.tool.tap('later', next => next))
  expect(textOf((await play(timer, later)).result)).toBe('ran')
  expect(timed).toEqual(['later', 'tool'])
})

test('withOptions and before place taps as in tapable, and the taps keep their owner', async () => {
  const order = []
  const placed = tapping('placed', hooks => {
    const note = name => () => void order.push(name)
    hooks.guard.withOptions({ stage: 'last' }).tap('late', note('late'))
    hooks.guard.tap('plain', note('plain'))
    hooks.guard.tap({ name: 'ahead', before: 'plain' }, note('ahead'))
    order.push(hooks.guard.taps.map(({ name }) => name).join())
  })
  const { plugins } = await play(placed)
  expect(order).toEqual(['ahead,plain,late', 'ahead', 'plain', 'late'])
  const guards = plugins.taps().filter(({ hook }) => hook === 'guard')
  expect(guards.map(({ plugin }) => plugin)).toEqual(['placed', 'placed', 'placed'])
})

test("a removed plugin's interceptors go with it, and the others' stay", async () => {
  const seen = []
  const spy = name =>
    tapping(name, hooks => hooks.guard.withOptions({}).intercept({ call: () => seen.push(name) }))
  const { session, plugins } = await play(spy('one'), spy('two'))
  await plugins.change({ remove: ['one'] })
  await session.send('again')
  expect(seen).toEqual(['one', 'two', 'two'])
})

test('an interceptor that throws refuses the call under its own name', async () => {
  const clumsy = tapping('clumsy', hooks => hooks.guard.intercept({ call: () => JSON.parse('{') }))
  const { result } = await play(clumsy)
  expect(result.status).toBe('denied')
  expect(textOf(result)).toContain('Plugin "clumsy" failed in guard')
})

const throwing = () => JSON.parse('{')

test.each([
  ['event', { call: throwing }],
  ['event', { done: throwing }],
  ['emit', { call: throwing }],
  ['idle', { call: throwing }],
  ['appended', { call: throwing }],
  ['guard', { call: async () => throwing() }],
])(
  'an interceptor of %s that nothing waits for harms nobody when it fails',
  async (hook, interceptor) => {
    const late = tapping('clumsy', hooks => hooks[hook].intercept(interceptor))
    const { turn, events } = await play(late)
    expect(turn.status).toBe('done')
    expect(events).toContainEqual(expect.objectContaining({ plugin: 'clumsy', hook }))
  },
)

test("sessions share no hook, so one's interceptor sees nothing of another", async () => {
  const seen = []
  const spy = tapping('spy', (hooks, { session }) => {
    if (session.id === 'watched') hooks.input.intercept({ call: input => seen.push(textOf(input)) })
  })
  const engine = await createEngine({ plugins: [scriptedModel(() => 'ok'), spy] })
  for (const id of ['watched', 'other']) await (await engine.openSession({ id })).send(id)
  await engine.close()
  expect(seen).toEqual(['watched'])
})

test("wrap gives what runs in the place of each of the engine's plugins", async () => {
  const applied = []
  const tracing = definePlugin({
    name: 'tracing',
    wrap: plugin => ({
      ...plugin,
      apply: (context, state) => applied.push(plugin.name) && plugin.apply?.(context, state),
    }),
  })
  await testSession([tool, tracing])
  expect(applied).toEqual(['tool', 'tracing'])
})

test('without liveChange, a change is refused and says what to add', async () => {
  let plugins
  await testSession([
    tapping('grab', (_hooks, context) => {
      plugins = context.plugins
    }),
  ])
  await expect(plugins.change({ remove: ['grab'] })).rejects.toThrow('Add the plugin liveChange().')
})

test('an interceptor of dispatch that throws fails the turn, and leaves no call open', async () => {
  const clumsy = tapping('clumsy', hooks => hooks.dispatch.intercept({ call: throwing }))
  const { turn, result } = await play(clumsy)
  expect([turn.error.plugin, result.status]).toEqual(['clumsy', 'cancelled'])
})

test('an interceptor of close that throws keeps no tap from running', async () => {
  const closed = []
  const clumsy = tapping('clumsy', hooks => {
    hooks.close.intercept({ call: throwing })
    hooks.close.tap('close', () => void closed.push('closed'))
  })
  await (await play(clumsy)).session.close()
  expect(closed).toEqual(['closed'])
})

test('what a register interceptor has wrapped is as before once its plugin is gone', async () => {
  const seen = []
  const timer = tapping('timer', hooks =>
    hooks.tool.intercept({
      register(tap) {
        const { fn } = tap
        tap.fn = (...args) => seen.push(tap.name) && fn(...args)
      },
    }),
  )
  const { session, plugins } = await play(timer)
  await plugins.change({ remove: ['timer'] })
  await session.send('again')
  expect([seen, resultsOf(session).map(textOf)]).toEqual([['tool'], ['ran', 'ran']])
})

test('a removal keeps the order of the rest, and an update takes its place on any hook', async () => {
  const guarding = (name, options) =>
    tapping(name, hooks => hooks.guard.tap({ name, ...options }, () => {}))
  const silent = { name: 'a' }
  const { plugins } = await play(silent, guarding('b'), guarding('admit', { stage: 'admit' }))
  const order = () => plugins.taps().flatMap(({ hook, name }) => (hook === 'guard' ? name : []))
  await plugins.change({ remove: ['a'], add: [guarding('a')] })
  expect(order()).toEqual(['admit', 'a', 'b'])
  await plugins.change({ add: [guarding('c', { before: 'b' })] })
  await plugins.change({ remove: ['b'] })
  expect(order()).toEqual(['admit', 'a', 'c'])
})

test('all observers see entries in order, also those appended by an observer', async () => {
  const seen = []
  const echo = tapping('echo', hooks => {
    hooks.appended.tap('echo', (entry, agent) => entry.seq === 1 && agent.append({ type: 'echo' }))
    hooks.appended.tap('watch', ({ seq }) => seen.push(seq))
  })
  await play(echo)
  expect(seen).toEqual(seen.map((_, index) => index + 1))
})

test.each([false, true])(
  'a tap runs only for the types that it asks for (intercepted: %s)',
  async isIntercepted => {
    const seen = []
    const picky = tapping('picky', hooks => {
      const wanted = {
        appended: 'result',
        record: 'call.started',
        emit: 'tool.ended',
        event: 'turn.ended',
      }
      for (const [hook, type] of Object.entries(wanted)) {
        if (isIntercepted) hooks[hook].intercept({ register: tap => ({ ...tap }) })
        hooks[hook].tap(
          { name: hook, types: [type] },
          item => void seen.push(`${hook} ${item.type}`),
        )
      }
    })
    await play(picky)
    expect(seen).toEqual([
      'record call.started',
      'appended result',
      'emit tool.ended',
      'event turn.ended',
    ])
  },
)

test.each([
  ['guard', ['A']],
  ['event', 'turn.ended'],
  ['event', [/^turn/]],
])('"types" on %s as %j is refused', async (hook, types) => {
  const wrong = tapping('wrong', hooks => hooks[hook].tap({ name: 'wrong', types }, () => {}))
  await expect(play(wrong)).rejects.toMatchObject({ code: 'invalid_tap', plugin: 'wrong' })
})

test('taps run the same with and without an interceptor', async () => {
  const answers = {
    beforeStep: () => 'ignored',
    request: (prompt, name) => ({ ...prompt, system: [...prompt.system, name] }),
    prepareCall: (call, name) => ({ ...call, input: { ...call.input, [name]: true } }),
    guard: (_call, name) => ({ deny: name }),
    record: () => 'ignored',
    close: () => 'ignored',
  }
  const hookNames = Object.keys(answers)
  const tap = fc.record({
    hook: fc.constantFrom(...hookNames),
    stage: fc.constantFrom('first', 0, 'last'),
    isAsync: fc.boolean(),
    does: fc.constantFrom('pass', 'pass', 'answer', 'answer', 'throw'),
  })
  async function trace(taps, isIntercepted) {
    const seen = []
    const plugin = tapping('taps', hooks => {
      for (const hook of isIntercepted ? hookNames : []) hooks[hook].intercept({})
      for (const [at, { hook, stage, isAsync, does }] of taps.entries()) {
        function run(first) {
          seen.push([at, first.system ?? first.input ?? first.type])
          if (does === 'throw') throw new Error(`tap ${at}`)
          return does === 'answer' ? answers[hook](first, `tap${at}`) : undefined
        }
        hooks[hook].tap({ name: `tap${at}`, stage }, isAsync ? async first => run(first) : run)
      }
    })
    const { session, turn, result } = await play(plugin)
    const closed = await session.close().catch(error => error.message)
    return { seen, turn, closed, output: result && textOf(result) }
  }
  await fc.assert(
    fc.asyncProperty(
      fc.array(tap, { maxLength: 8 }),
      async taps => void expect(await trace(taps, false)).toEqual(await trace(taps, true)),
    ),
    { seed: 1, numRuns: 100 },
  )
})

test('a plugin that is unmounted while the session closes has its close taps run', async () => {
  const seen = []
  let child
  let plugins
  const parent = tapping('parent', (hooks, context) => {
    plugins = context.plugins
    hooks.close.tap('parent', () => plugins.unmount(child))
  })
  const session = await testSession([parent])
  const inner = tapping('child', (hooks, { instance }) => {
    child = instance
    hooks.close.tap('child', () => void seen.push('closed'))
  })
  await plugins.mount(inner, [])
  child.active = true
  await session.close()
  expect(seen).toEqual(['closed'])
})

test('a register interceptor may return a tap with only its name, type and fn', async () => {
  let plugins
  const seen = []
  const spy = tapping('spy', hooks =>
    hooks.beforeStep.intercept({ register: ({ name, type, fn }) => ({ name, type, fn }) }),
  )
  const other = tapping('other', (hooks, context) => {
    plugins = context.plugins
    hooks.beforeStep.tap('other', () => void seen.push('ran'))
  })
  const session = await testSession([scriptedModel(() => 'ok'), other, spy, liveChange()])
  await plugins.change({ remove: ['spy'] })
  expect(await session.send('go')).toMatchObject({ status: 'done' })
  expect([seen, plugins.taps('beforeStep').map(tap => tap.plugin)]).toEqual([['ran'], ['other']])
})
