import fc from 'fast-check'
import { createEngine, defineService, textOf } from 'taploop'
import { allowAll, liveChange, slashCommands, tools } from 'taploop/plugins'
import { call, resultsOf, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { declarePlugin } from '../../../plugins/kit/declarations.ts'
import { serviceHook } from '../../../plugins/kit/service-hooks.ts'
import { defineSessionValue, defineState } from '../../../plugins/kit/state.ts'
import { arrayStore, testEngine, testSession } from '../../support/fixtures.ts'

const reduce = (sum, entry) => (entry.type === 'added' ? sum + entry.amount : sum)
const sum = defineState({ initial: 0, reduce: { added: (sum, { amount }) => sum + amount } })
const total = defineState({ initial: 0, reduce, scope: 'session' })

async function opened(entries) {
  let main
  const adder = declarePlugin({
    name: 'adder',
    state: [sum, total, total],
    apply({ agent }) {
      main = agent
    },
  })
  await (await createEngine({ plugins: [arrayStore(entries), adder] })).openSession()
  return main
}

test('state is the same live and after a resume, through any clears and rewinds', async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom('add', 'add', 'clear', 'rewind'), fc.nat(50)))
  const property = fc.asyncProperty(steps, async steps => {
    const entries = []
    const main = await opened(entries)
    const sumAfter = [0]
    let all = 0
    for (const [step, amount] of steps) {
      const through = amount % sumAfter.length
      const splice = { type: 'splice', start: 0, end: 0, messages: [], reason: step, through }
      const stored = main.append(step === 'add' ? { type: 'added', amount } : splice)
      if (step === 'add') all += amount
      sumAfter.push({ add: sumAfter.at(-1) + amount, clear: 0, rewind: sumAfter[through] }[step])
      expect([sum.of(main), total.of(main)]).toEqual([sumAfter.at(-1), all])
      await stored
    }
    const resumed = await opened(entries)
    expect([sum.of(resumed), total.of(resumed)]).toEqual([sumAfter.at(-1), all])
  })
  await fc.assert(property, { seed: 20_270_101, numRuns: 100 })
})

test('a sub-agent has state of its own', async () => {
  const main = await opened([])
  const child = main.spawn()
  await child.append({ type: 'added', amount: 2 })
  expect([sum.of(main), sum.of(child), child.main]).toEqual([0, 2, main])
})

test("a tool, a command and an action that are declared once find each session's data", async () => {
  const id = defineSessionValue()
  const run = (_args, agent) => id.of(agent)
  const object = { type: 'object' }
  const who = declarePlugin({
    name: 'who',
    tools: [{ name: 'Who', description: '', inputSchema: object, run: (_, c) => id.of(c.agent) }],
    commands: [{ name: 'who', description: '', run }],
    actions: [{ name: 'who', schema: object, run }],
    apply: ({ agent, session }) => void id.set(agent, session.id),
  })
  const model = scriptedModel(({ messages }) => (messages.length > 1 ? 'ok' : call('Who')))
  const engine = await testEngine([who, model, tools(), allowAll(), slashCommands()])
  for (const session of await Promise.all(['a', 'b'].map(id => engine.openSession({ id })))) {
    await session.send('go')
    const [tool, command] = [textOf(resultsOf(session)[0]), (await session.send('/who')).text]
    expect([tool, command, await session.call('who')]).toEqual(Array(3).fill(session.id))
  }
})

test("taps of a service's hook are awaited, named in errors, and go with their plugin", async () => {
  const Greeter = defineService('greeter')
  const greeting = serviceHook('waterfall', 'greeter.greeting', ['text'])
  let plugins
  const greeter = {
    name: 'greeter',
    provides: [Greeter],
    apply(context) {
      plugins = context.plugins
      context.provide(Greeter, { hooks: { greeting } })
    },
  }
  const adding = (name, stage, fn) => ({
    name,
    needs: [Greeter],
    apply: ({ use }) => use(Greeter).hooks.greeting.tap({ name: 'tap', stage }, fn),
  })
  const loud = adding('loud', 'last', async text => `${text}!`)
  await testSession([greeter, loud, adding('named', 'first', text => `${text} you`), liveChange()])
  expect(await greeting.promise('Hi')).toBe('Hi you!')

  await plugins.change({ remove: ['loud'], add: [adding('clumsy', 'default', JSON.parse)] })
  await expect(greeting.promise('Hi')).rejects.toThrow('"clumsy" failed in greeter.greeting')
  await plugins.change({ remove: ['clumsy'] })
  expect(await greeting.promise('Hi')).toBe('Hi you')
})

test('a live change that fails gives the old version its session value back', async () => {
  const version = defineSessionValue()
  let plugins
  const versioned = number =>
    declarePlugin({
      name: 'versioned',
      actions: [{ name: 'version', schema: {}, run: (_args, agent) => version.of(agent) }],
      apply(context) {
        plugins = context.plugins
        version.set(context.agent, number)
      },
    })
  const session = await testSession([versioned(1), liveChange()])
  const change = (...add) => plugins.change({ remove: ['versioned'], add })

  await change(versioned(2))
  await change(versioned(3))
  await expect(change(versioned(4), { name: 'clumsy', apply: JSON.parse })).rejects.toThrow()
  expect(await session.call('version')).toBe(3)
})

test('a plugin that joins live counts what it appends while it opens', async () => {
  let plugins
  const grab = {
    name: 'grab',
    apply(context) {
      plugins = context.plugins
    },
  }
  const session = await testSession([grab, liveChange()])
  const adder = declarePlugin({
    name: 'adder',
    state: [sum],
    actions: [{ name: 'sum', schema: { type: 'object' }, run: (_args, agent) => sum.of(agent) }],
    apply: ({ hooks }) =>
      hooks.open.tap('add', (_log, agent) => agent.append({ type: 'added', amount: 1 })),
  })
  await plugins.change({ add: [adder] })
  expect(await session.call('sum')).toBe(1)
})

test.each([[undefined], [null], ['added'], [[reduce]], [{ added: 1 }], [new Map([['a', reduce]])]])(
  'a "reduce" of %j is refused when the state is defined',
  reduce => {
    expect(() => defineState({ initial: 0, reduce })).toThrow(
      expect.objectContaining({ code: 'invalid_state' }),
    )
  },
)
