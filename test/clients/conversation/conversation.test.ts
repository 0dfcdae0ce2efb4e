import fc from 'fast-check'
import { defaultPlugins } from 'taploop/plugins'
import { call, nextEvent, scriptedModel, scriptedServer } from 'taploop/testing'
import { expect, onTestFinished, test } from 'vitest'
import { follow, reduce, startFrom } from '../../../clients/common/conversation/index.ts'
import { deferred, never, tempFolder, testSession } from '../../support/fixtures.ts'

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
    startFrom(session.messages, session.cwd),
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
  expect(follower.state.items.at(-1).type).toBe('answer')
  expect(follower.state.returned).toEqual([text('two'), text('three'), text('one')])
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
  const slow = async action => {
    const answer = await session.call(action)
    await network.promise
    return answer
  }
  const follower = follow({ messages: [], on: session.on, call: slow }, () => {})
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
      const { items } = list.reduce((state, event) => reduce(frozen(state), event), startFrom([]))
      for (const item of items) expect(JSON.stringify(item).length).toBeLessThan(201_000)
    }),
    { seed: 1, numRuns: 30 },
  )
  const many = Array.from({ length: 600 }, () => ({ role: 'user', content: text('a') }))
  expect(startFrom(many).items).toHaveLength(500)
})
