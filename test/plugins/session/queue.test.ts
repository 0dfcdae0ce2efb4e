import fc from 'fast-check'
import { createEngine, textOf } from 'taploop'
import { allowAll, Commands, queue, slashCommands, toolPlugin, tools } from 'taploop/plugins'
import { call, collectEvents, nextEvent, scriptedModel } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import {
  arrayStore,
  deferred,
  never,
  tapping,
  testEngine,
  testSession,
} from '../../support/fixtures.ts'

const said = ({ messages }) => messages.filter(m => m.role === 'user' && !m.source).map(textOf)
const command = (name, run) => ({
  name: `command-${name}`,
  needs: [Commands],
  apply: ({ use }) => void use(Commands).register({ name, description: name, run }),
})

/** A session whose first request is under way until `answer` is called. */
async function busySession(script, ...plugins) {
  const [asked, reply] = [deferred(), deferred()]
  const model = scriptedModel([() => asked.resolve() ?? reply.promise, ...script])
  const session = await testSession([model, queue({ maxWaiting: 4 }), slashCommands(), ...plugins])
  const events = collectEvents(session)
  const first = session.send('first')
  await asked.promise
  return { model, session, events, first, answer: reply.resolve }
}

describe('input sent while busy', () => {
  test('gets a receipt once stored, merges, and joins the turn after its results', async () => {
    const entries = []
    const noop = toolPlugin({
      name: 'T',
      description: '',
      inputSchema: { type: 'object' },
      run() {},
    })
    const plugins = [tools(), allowAll(), noop, arrayStore(entries)]
    const { model, session, events, first, answer } = await busySession(['done'], ...plugins)
    const receipt = nextEvent(session, 'input.queued')
    const sends = [first, session.send('a'), session.send('b')]
    const { id } = await receipt
    expect(entries.some(entry => entry.id === id)).toBe(true)
    answer(call('T'))

    expect((await Promise.all(sends)).map(({ text }) => text)).toEqual(['done', 'done', 'done'])
    expect(model.requests[1].messages.map(m => m.role).join()).toBe('user,assistant,tool,user')
    expect(said(session)).toEqual(['first', 'a\nb'])
    expect(events.filter(event => event.type === 'turn.started')).toHaveLength(1)
  })

  test('keeps a turn going that would have ended', async () => {
    const { session, first, answer } = await busySession(['second answer'])
    const late = session.send('also')
    answer('first answer')
    expect(await late).toEqual(await first)
    expect(session.messages.map(textOf)).toEqual(['first', 'first answer', 'also', 'second answer'])
  })

  test('is not overtaken past a command, which runs alone', async () => {
    const count = command('count', (args, agent) => `${args} ${said(agent).length}`)
    const { session, answer } = await busySession(['to a', 'to b'], count)
    const sends = ['a', '/count  is ', 'b'].map(text => session.send(text))
    answer('ok')
    expect((await Promise.all(sends)).map(({ text }) => text)).toEqual(['to a', 'is 2', 'to b'])
  })

  test('starts the next turn if this one fails', async () => {
    const { session, first, answer } = await busySession(['better'])
    const next = session.send('again')
    answer(Promise.reject(new Error('down')))
    expect([(await first).status, (await next).text]).toEqual(['failed', 'better'])
  })

  test('is handed back by an interrupt, unless it was sent after it', async () => {
    const { session, events } = await busySession(['fresh'])
    const early = session.send('early')
    session.interrupt()
    const later = session.send('later')
    const returned = [{ type: 'text', text: 'early' }]
    expect(await early).toMatchObject({ status: 'interrupted', returned })
    expect((await later).text).toBe('fresh')
    expect(said(session)).toEqual(['first', 'later'])
    expect(events.filter(e => e.type === 'input.returned')).toMatchObject([{ content: returned }])
  })

  test('can be listed and removed, and is refused past the limit', async () => {
    const { session, answer } = await busySession(['ok'])
    const sends = [...'abcd'].map(text => session.send(text))
    expect((await session.send('e')).error.code).toBe('queue_full')
    const [, b] = await session.call('queue.list')
    await session.call('queue.remove', { id: b.id })
    await expect(session.call('queue.remove', { id: b.id })).rejects.toThrow('not waiting')
    answer('ok')
    expect((await Promise.all(sends))[1].returned).toEqual(b.content)
    expect(said(session)).toEqual(['first', 'a\nc\nd'])
  })
})

describe('after a crash', () => {
  async function crashed() {
    const entries = []
    const { session } = await busySession([], arrayStore(entries))
    const receipt = nextEvent(session, 'input.queued')
    session.send('waiting')
    await receipt
    return [...entries]
  }
  const resume = (entries, model) =>
    testSession([model, queue(), slashCommands(), arrayStore(entries)])

  test('waiting input is announced, starts nothing, and goes ahead of the next', async () => {
    const entries = await crashed()
    await (await resume(entries, scriptedModel())).close()
    const session = await resume(entries, scriptedModel(['ok']))
    expect([collectEvents(session).map(e => e.type), session.busy]).toEqual([
      ['input.queued'],
      false,
    ])
    await session.send('new')
    expect(said(session)).toEqual(['first', 'waiting\nnew'])
    expect(await (await resume(entries, scriptedModel())).call('queue.list')).toEqual([])
  })

  test('a command runs ahead of it, and neither starts it nor has a close hand it back', async () => {
    const entries = await crashed()
    const session = await resume(entries, scriptedModel())
    expect((await session.send('/help')).text).toContain('/clear')
    await session.close()
    expect(said(session)).toEqual(['first'])
    expect(collectEvents(await resume(entries, scriptedModel()))).toMatchObject([
      { type: 'input.queued', content: [{ text: 'waiting' }], recovered: true },
    ])
  })

  test('an unfinished command is handed back with what is behind it, until a client has acted', async () => {
    const stored = []
    const end = deferred()
    const slow = command('slow', () => end.promise)
    const { session, answer } = await busySession([], slow, arrayStore(stored))
    for (const text of ['/slow', 'behind']) session.send(text)
    answer('ok')
    await nextEvent(session, 'input.delivered')
    const entries = [...stored]
    end.resolve()

    await (await resume(entries, scriptedModel())).close()
    const resumed = await resume(entries, scriptedModel(['ok']))
    expect(collectEvents(resumed)).toMatchObject([
      { code: 'command_unfinished', message: expect.stringContaining('/slow') },
      { type: 'input.returned', content: [{ text: '/slow' }] },
      { type: 'input.returned', content: [{ text: 'behind' }] },
    ])
    await resumed.send('new')
    expect(said(resumed)).toEqual(['first', 'new'])
    expect(collectEvents(await resume(entries, scriptedModel()))).toEqual([])
  })

  test('queue.resume delivers it without new input', async () => {
    const session = await resume(await crashed(), scriptedModel(['ok']))
    const ended = nextEvent(session, 'turn.ended')
    await session.call('queue.resume')
    expect([(await ended).text, said(session)]).toEqual(['ok', ['first', 'waiting']])
  })
})

test('switching session in mid-turn leaves nothing over', async () => {
  const engine = await testEngine([scriptedModel([never, 'new answer']), queue()])
  const old = await engine.openSession({ id: 'old' })
  const running = old.send('work')
  await nextEvent(old, 'input.delivered')
  await new Promise(setImmediate)
  const waiting = old.send('more')
  const session = await engine.openSession({ replacing: 'old' })
  expect([(await running).status, textOf({ content: (await waiting).returned })]).toEqual([
    'interrupted',
    'more',
  ])
  expect((await session.send('hello')).text).toBe('new answer')
  expect(said(session)).toEqual(['hello'])
})

test('input whose turn a wrapper never began is handed back', async () => {
  const veto = tapping('veto', hooks => hooks.turn.tap('veto', () => () => JSON.parse('{')))
  const result = await (await testSession([queue(), veto])).send('hi')
  expect(result).toMatchObject({ status: 'failed', returned: [{ text: 'hi' }] })
})

test('however sends, commands and interrupts interleave, each input is handled once, in order', async () => {
  const moves = fc.array(
    fc.tuple(fc.constantFrom('text', 'text', 'command', 'interrupt', 'on-end'), fc.nat(60)),
    { maxLength: 14 },
  )
  const property = fc.asyncProperty(moves, async moves => {
    const handled = []
    const entries = []
    const watch = tapping('watch', hooks =>
      hooks.record.tap('watch', ({ message }) => {
        if (message?.role === 'user') handled.push(...textOf(message).split('\n'))
      }),
    )
    const note = command('note', args => String(handled.push(args)))
    const plugins = [scriptedModel(() => 'ok'), queue(), slashCommands(), note, watch]
    const engine = await createEngine({ plugins: [...plugins, arrayStore(entries)] })
    const session = await engine.openSession()
    const sends = []
    const send = prefix => {
      const index = sends.push(undefined) - 1
      sends[index] = session.send(`${prefix}${index}`)
    }
    let onEnd = 0
    session.on(event => event.type === 'turn.ended' && onEnd > 0 && onEnd-- && send(''))
    for (const [move, ticks] of moves) {
      if (move === 'interrupt') session.interrupt()
      else if (move === 'on-end') onEnd++
      else send(move === 'command' ? '/note ' : '')
      for (let tick = 0; tick < ticks; tick++) await null
    }
    onEnd = 0
    const results = await Promise.all(sends)
    await engine.close()

    expect(handled.map(Number)).toEqual([...new Set(handled)].map(Number).sort((a, b) => a - b))
    results.forEach(({ status, returned }, index) => {
      expect(status).not.toBe('failed')
      expect(handled.includes(String(index)), `input ${index}`).toBe(!returned)
    })
    const resumed = await (
      await createEngine({ plugins: [queue(), arrayStore(entries)] })
    ).openSession()
    expect(collectEvents(resumed)).toEqual([])
  })
  await fc.assert(property, { seed: 2, numRuns: 500 })
})

describe.each([
  ['with the queue', [queue()]],
  ['without the queue', []],
])('commands %s', (_name, plugins) => {
  const open = (...more) =>
    testSession([scriptedModel(() => 'reply'), slashCommands(), ...plugins, ...more])

  test.each([
    '/etc/hosts is wrong',
    '/tmp is full',
    '/data is full',
    '/login returns 500',
    '/index.html is empty',
    '/etc/hosts',
    '/',
    ' /help',
    '// note',
  ])('%j is for the model', async text => {
    expect((await (await open()).send(text)).text).toBe('reply')
  })

  test('a misspelt one is an error, and /help lists the real ones', async () => {
    const session = await open()
    expect((await session.send('/claer')).error.code).toBe('unknown_command')
    expect((await session.send('/help')).text).toMatch(/^\/clear .*\n\/help /)
    expect(session.messages).toEqual([])
  })

  test('one that takes no arguments refuses them', async () => {
    const session = await open()
    await session.send('old')
    expect((await session.send('/clear is broken, fix it')).error.code).toBe('invalid_input')
    expect(said(session)).toEqual(['old'])
  })

  test('/clear forgets the conversation, across a resume too', async () => {
    const entries = []
    const session = await open(arrayStore(entries))
    await session.send('old')
    await session.send('/clear')
    await session.send('new')
    expect(said(await open(arrayStore(entries)))).toEqual(['new'])
  })

  test('one that appends a message has the model answer it', async () => {
    const review = command('review', async (text, agent) => {
      await agent.append({
        type: 'message',
        message: { role: 'user', content: [{ type: 'text', text }] },
      })
    })
    const session = await open(review)
    expect([(await session.send('/review a.ts')).text, said(session)]).toEqual(['reply', ['a.ts']])
  })
})

test('input with options gets a turn of its own, and what a wrapper adds to its result', async () => {
  const echo = tapping('echo', hooks =>
    hooks.turn.tap('echo', (next, agent) => async () => ({
      ...(await next()),
      echoed: agent.messages.at(-2).options,
    })),
  )
  const { session, answer } = await busySession(['to a', 'to b'], echo)
  const sends = [session.send('a', { tag: 1 }), session.send('b')]
  answer('ok')
  const results = await Promise.all(sends)
  expect(results).toMatchObject([{ text: 'to a', echoed: { tag: 1 } }, { text: 'to b' }])
})
