import fc from 'fast-check'
import { createEngine } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import { call, nextEvent, scriptedModel, scriptedServer } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { emptyConversation, follow, reduce } from '../../../clients/common/conversation/index.ts'
import redactSecrets from '../../../marketplace/first-party/redact-secrets/index.ts'
import { lostTurn } from '../../../server/local/sends.ts'
import {
  arrayStore,
  deferred,
  never,
  tapping,
  tempFolder,
  testSession,
} from '../../support/fixtures.ts'

const png =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=='
const text = words => [{ type: 'text', text: words }]
const outline = ({ items }) =>
  items.map(item =>
    item.type === 'tool'
      ? `${item.name} ${item.summary}: ${item.status}`
      : `${item.type}: ${item.text}`,
  )

async function following(session) {
  const follower = follow(session, () => {})
  onTestFinished(follower.stop)
  await follower.ready
  return {
    session,
    follower,
    send: words => follower.track(text(words), () => session.send(words)),
  }
}

async function open(steps, options = {}) {
  const plugins = [...defaultPlugins(options), scriptedModel(steps)]
  const cwd = tempFolder({ 'a.txt': 'one\n' })
  return following(await testSession(plugins, { cwd, interactive: true }))
}

const edit = call('Edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' })
const read = call('Read', { file_path: 'a.txt' })

test('a turn shows input, words, calls and a diff, and a resume shows the same', async () => {
  const { session, follower, send } = await open([{ ...read, text: 'Looking.' }, edit, 'Done.'])
  const asked = nextEvent(session, 'approval.requested')
  const sent = send('Change it')
  const { id } = await asked
  expect(follower.state.requests).toMatchObject([{ type: 'approval', id }])
  expect(outline(follower.state).at(-1)).toBe('Edit a.txt: waiting')
  const late = await following(session)
  expect(late.follower.state).toMatchObject({ requests: [{ type: 'approval', id }], turn: {} })

  await session.call('approval.respond', { id, decision: 'once' })
  await sent
  const all = [
    'user: Change it',
    'text: Looking.',
    'Read a.txt: ok',
    'Edit a.txt: ok',
    'text: Done.',
  ]
  for (const state of [
    follower.state,
    late.follower.state,
    (await following(session)).follower.state,
  ]) {
    expect(outline(state)).toEqual(all)
    expect(state.items[3].diff).toContain('+two')
    expect(state.requests).toEqual([])
    expect(state.turn).toBeUndefined()
  }
  await follower.refresh()
  expect(follower.state.mode).toBe('default')
  expect(follower.state.gauges.tokens).toBeGreaterThan(0)
})

test('input waits in the queue, and is shown once where it joined, also to another client', async () => {
  const reply = deferred()
  const { session, follower, send } = await open([() => reply.promise, 'Second.'])
  const other = await following(session)
  const delivered = nextEvent(session, 'input.delivered')
  const first = send('one')
  await delivered
  const queued = nextEvent(session, 'input.queued')
  const second = send('two')
  await queued
  expect(follower.state).toMatchObject({ sending: [], queued: [{ content: text('two') }] })
  reply.resolve('First.')
  await Promise.all([first, second])
  for (const { state } of [follower, other.follower])
    expect(outline(state)).toEqual(['user: one', 'text: First.', 'user: two', 'text: Second.'])
})

test('an interrupt, a refused send and a rewind hand input back', async () => {
  const { session, follower, send } = await open(never)
  const delivered = nextEvent(session, 'input.delivered')
  const first = send('one')
  await delivered
  const queued = nextEvent(session, 'input.queued')
  const second = send('two')
  await queued
  await session.interrupt()
  await Promise.all([first, second])
  expect(outline(follower.state)).toEqual(['user: one', 'notice: Interrupted.'])
  await follower.track(text('three'), () => Promise.reject(new Error('Offline.')))
  expect(outline(follower.state).at(-1)).toBe('notice: Offline.')
  await send('/rewind 1')
  await vi.waitFor(() => expect(follower.state.items).toMatchObject([{ type: 'answer' }]))
  expect(follower.state.returned).toEqual([text('two'), text('three'), text('one')])
})

test('taking a rewind back shows the turns again, and hands back no command', async () => {
  const { follower, send } = await open(['One.', 'Two.'])
  for (const words of ['First', 'Second', '/rewind 2', '/rewind 3']) await send(words)
  await vi.waitFor(() => expect(outline(follower.state)).toContain('text: Two.'))
  expect(follower.state.returned).toEqual([text('Second')])
})

test('a reply that broke off is withdrawn', async () => {
  const server = await scriptedServer([{ type: 'cut', reply: 'Half of it' }, 'Whole.'])
  onTestFinished(server.close)
  const main = {
    provider: 'anthropic',
    model: 'any',
    contextWindow: 99_000,
    baseUrl: server.baseUrls.anthropic,
  }
  const plugins = defaultPlugins({ models: { main }, retry: { firstWaitMs: 1 } })
  const { follower, send } = await following(await testSession(plugins, { cwd: tempFolder() }))
  await send('Go')
  expect(follower.state.model).toMatchObject({ model: 'any' })
  expect(follower.state.items.slice(1)).toMatchObject([
    { text: 'Half of it', status: 'withdrawn' },
    { type: 'notice', level: 'warning' },
    { text: 'Whole.', status: 'done' },
  ])
})

test("a sub-agent's activity is shown while it works, and only its edits stay", async () => {
  const answer = deferred()
  const waiting = deferred()
  const last = () => {
    waiting.resolve()
    return answer.promise
  }
  const task = call('Agent', { description: 'Change a', prompt: 'Do it' })
  const permissions = { mode: 'accept-edits' }
  const { follower, send } = await open([task, read, edit, last, 'Done.'], { permissions })
  const sent = send('Go')
  await waiting.promise
  await follower.refresh()
  expect(follower.state.agents).toMatchObject([{ calls: 2, activity: 'Edit a.txt' }])
  answer.resolve('Changed.')
  await sent
  await follower.refresh()
  expect(follower.state.agents).toEqual([])
  expect(outline(follower.state)).toEqual([
    'user: Go',
    'Agent Change a: ok',
    'Edit a.txt: ok',
    'text: Done.',
  ])
})

test('it needs no plugin but a model', async () => {
  const { follower, send } = await following(await testSession([scriptedModel(['Hello.'])]))
  await send('Hi')
  expect(outline(follower.state)).toEqual(['user: Hi', 'text: Hello.'])
})

test('a slow answer does not undo an event that overtook it', async () => {
  const { session } = await open([])
  const network = deferred()
  const slow = async (action, args) => {
    const answer = await session.call(action, args)
    await network.promise
    return answer
  }
  const follower = follow({ on: session.on, call: slow }, () => {})
  await session.call('mode.get')
  await session.call('mode.set', { mode: 'plan' })
  network.resolve()
  await follower.ready
  expect(follower.state.mode).toBe('plan')
})

test('the state stays small whatever is printed, and is never changed in place', () => {
  const huge = 'x'.repeat(1_000_000)
  const made = { id: 'c', name: 'Write', input: { content: huge } }
  const events = [
    { type: 'text.delta', text: huge },
    { type: 'tool.started', call: made },
    { type: 'tool.output', callId: 'c', text: huge },
    {
      type: 'tool.ended',
      call: made,
      result: { status: 'ok', content: text(huge), details: { diff: huge } },
    },
    { type: 'diagnostic', level: 'error', message: huge },
  ].map(event => ({ ...event, agentId: 'main' }))
  const frozen = state =>
    Object.freeze({ ...state, items: Object.freeze(state.items.map(Object.freeze)) })
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...events), { minLength: 1 }), list => {
      const { items } = list.reduce(
        (state, event) => reduce(frozen(state), event),
        emptyConversation(),
      )
      for (const item of items) expect(JSON.stringify(item).length).toBeLessThan(201_000)
    }),
    { seed: 1, numRuns: 30 },
  )
})

test('a long conversation comes in pages, which add up to what was followed', async () => {
  // The first turn is too long for one page.
  const steps = [...Array(410).fill(call('Nothing')), ...Array(60).fill('Yes.')]
  const { session } = await open(steps, { budget: false })
  const live = follow(session, () => {}, { maxItems: 2000 })
  const few = follow(session, () => {}, { maxItems: 10 })
  await Promise.all([live.ready, few.ready])
  for (let count = 0; count < 60; count++) await session.send(`Question ${count}`)
  expect(few.state).toMatchObject({ items: { length: 10 }, earlier: 'dropped' })

  const { follower } = await following(session)
  expect(follower.state.items.length).toBeLessThan(150)
  const shown = ({ items }) => items.map(({ key, ...item }) => item)
  for (const each of [follower, few]) {
    while (each.state.earlier !== undefined) await each.showEarlier()
    expect(shown(each.state)).toEqual(shown(live.state))
    const keys = each.state.items.map(({ key }) => key)
    expect(keys).toEqual([...new Set(keys)].sort((a, b) => a - b))
  }
})

test('a resumed session shows endings, answers, feedback and images, and not what was cleared', async () => {
  const fail = () => Promise.reject(new Error('No credit.'))
  const plugins = [
    ...defaultPlugins({ retry: false }),
    scriptedModel(['Old.', edit, 'Fine.', fail]),
  ]
  await using engine = await createEngine({ plugins })
  const options = { id: 'one', cwd: tempFolder({ 'a.txt': 'one\n' }), interactive: true }
  const session = await engine.openSession(options)
  const { follower } = await following(session)
  await session.send('Forget this')
  await session.send('/clear')
  session.on(({ type, id }) => {
    if (type === 'approval.requested')
      void session.call('approval.respond', { id, decision: 'redirect', feedback: 'Not that.' })
  })
  await session.send('@a.txt')
  await session.send([{ type: 'image', mediaType: 'image/png', data: png }])
  const expected = [
    'answer: The conversation is cleared.',
    'user: @a.txt',
    'Read a.txt: ok',
    'Edit a.txt: denied',
    'user: Not that.',
    'text: Fine.',
    'user: ',
    expect.stringMatching(/^notice: .*No credit/),
  ]
  expect(outline(follower.state)).toEqual(expected)
  await session.close()
  const { state } = (await following(await engine.openSession(options))).follower
  expect(outline(state)).toEqual(expected)
  expect(state.items[6].images).toMatchObject([{ data: png }])
})

test.each([1000, 30_000])('a new file of %d lines is counted whole', async count => {
  const content = 'a line that is long enough to make the diff long\n'.repeat(count)
  const write = call('Write', { file_path: 'new.txt', content })
  const { follower, send } = await open([write, 'Done.'], { permissions: { mode: 'accept-edits' } })
  await send('Write it')
  expect(follower.state.items[1].counts).toEqual([{ kind: 'added', count }])
})

test('what was on its way at a reload comes back, unless it has arrived', async () => {
  const { session, follower, send } = await open(() => 'Yes.')
  await send('again')
  const after = follower.state.items[0].id
  await session.send('arrived')
  const unsent = ['arrived', 'again'].map(words => ({ content: text(words), after }))
  const reloaded = follow(session, () => {}, { unsent })
  await reloaded.ready
  expect(reloaded.state.returned).toEqual([text('again')])
})

test('with secrets redacted, the transcript loads, and a message with one is shown once', async () => {
  const [asked, cwd] = [deferred(), tempFolder()]
  const model = scriptedModel([() => asked.resolve() ?? never()])
  const plugins = [...defaultPlugins(), model, redactSecrets({ values: ['open-sesame'] })]
  const { session, follower, send } = await following(await testSession(plugins, { cwd }))
  const words = 'Use open-sesame here, and open-sesame there'
  const sent = send(words)
  await asked.promise
  expect(follower.state.sending).toEqual([])
  const unsent = [words, 'Use nothing there'].map(each => ({ content: text(each) }))
  const reloaded = follow(session, () => {}, { unsent })
  await reloaded.ready
  expect(reloaded.state.returned).toEqual([text('Use nothing there')])
  await session.interrupt()
  await sent
  expect(follower.state.returned).toEqual([])
  expect(outline(follower.state).slice(1)).toEqual([
    expect.stringMatching(/^user: Use \[REDACTED\S+ here/),
    'notice: Interrupted.',
  ])
})

test('a turn that a crash has cut off is marked once, and one that a plugin ended is not', async () => {
  const cwd = tempFolder({ 'a.txt': 'one\n' })
  const resume = async (log, steps = [], ...more) => {
    const plugins = [...defaultPlugins({ store: false }), arrayStore(log), scriptedModel(steps)]
    return following(await testSession([...plugins, ...more], { cwd }))
  }
  const notices = ({ follower }) => outline(follower.state).filter(line => /^notice/.test(line))
  const [log, cut] = [[], []]
  const ender = tapping('ender', hooks =>
    hooks.beforeStep.tap('end', agent => {
      if (agent.messages.at(-1)?.role === 'tool') agent.end({ status: 'done', text: '' })
    }),
  )
  await (await resume(log, [() => cut.push(...log) && read], ender)).send('Read it')
  expect(notices(await resume([...log]))).toEqual([])

  const opened = deferred()
  const host = tapping('host', (_hooks, { agent }) => opened.resolve(agent))
  const { session } = await resume([...cut], ['Gone on.'], host)
  const main = await opened.promise
  void main.append({ type: 'turn.continued' })
  await main.claim(() => {})
  const { state } = (await following(session)).follower
  expect(outline(state)).toEqual(['user: Read it', 'text: Gone on.'])

  const crashed = await resume(cut)
  expect(notices(crashed)).toEqual([expect.stringContaining('did not finish')])
  await crashed.send('/usage')
  expect(outline((await resume([...cut])).follower.state)).toEqual(outline(crashed.follower.state))
})

test("the person's own command is known as theirs, also after a reload", async () => {
  const { session, follower, send } = await open([read, 'Read.'])
  await session.call('shell.run', { command: 'echo mine' })
  await send('Read it')
  for (const { state } of [follower, (await following(session)).follower])
    expect(state.items.flatMap(item => (item.type === 'tool' ? [item.isTyped] : []))).toEqual([
      true,
      undefined,
    ])
})

test('a client reads the transcript again when the server has lost a turn', async () => {
  const { session } = await open([])
  const listeners = []
  const on = listener => listeners.push(listener) && session.on(listener)
  const { follower } = await following({ on, call: (...args) => session.call(...args) })
  listeners[0]({ type: 'text.delta', agentId: 'main', text: 'Never stored' })
  listeners[0]({ type: 'turn.ended', agentId: 'main', ...lostTurn })
  await vi.waitFor(() => expect(outline(follower.state)).toEqual([]))
})
