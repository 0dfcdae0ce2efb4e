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

test.each(['event', 'emit', 'idle', 'appended'])(
  'an interceptor of %s that throws harms nobody',
  async hook => {
    const clumsy = tapping('clumsy', h => h[hook].intercept({ call: () => JSON.parse('{') }))
    const { turn, events } = await play(clumsy)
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
  await expect(plugins.change({ remove: ['grab'] })).rejects.toThrow('Add liveChange().')
})
