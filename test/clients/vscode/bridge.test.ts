import { createEngine } from 'taploop'
import { declarePlugin, Ui } from 'taploop/kit'
import { defaultPlugins } from 'taploop/plugins'
import { call, nextEvent, scriptedModel } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { follow } from '../../../clients/common/conversation/index.ts'
import { Bridge } from '../../../clients/vscode/core/bridge.ts'
import { Sessions } from '../../../clients/vscode/core/sessions.ts'
import { Link, Remote } from '../../../clients/vscode/webview/remote.ts'
import { tempFolder } from '../../support/fixtures.ts'

const write = () => call('Write', { file_path: 'a.txt', content: 'x' })
const until = check => vi.waitFor(check, { timeout: 30_000, interval: 5 })
const cross = message => JSON.parse(JSON.stringify(message))

async function start(steps, more = []) {
  const [home, cwd, model] = [tempFolder(), tempFolder(), scriptedModel(steps)]
  const sessions = new Sessions(async place => {
    const engine = await createEngine({ plugins: [...defaultPlugins({ home }), model, ...more] })
    const session = await engine.openSession({ ...place, interactive: true })
    return { session, close: () => engine.close() }
  })
  onTestFinished(() => sessions.close())
  return { sessions, cwd, first: await sessions.show({ cwd }) }
}

/** The webview's end, with the conversation that it would show. */
function connect(sessions, panel = 'chat') {
  const view = { posted: [], opened: [] }
  const link = new Link(message => setImmediate(() => view.bridge.receive(cross(message))))
  const take = message => {
    view.posted.push(message)
    if (message.type === 'reply') link.settle(message)
    if (message.type === 'event') view.remote.take(message.event)
    if (message.type !== 'session') return
    view.follower?.stop()
    view.remote = new Remote(link, message)
    view.follower = follow(view.remote, () => {})
  }
  const editor = { absence: () => ({ text: 'None' }), openLink: ({ url }) => view.opened.push(url) }
  view.bridge = new Bridge(panel, sessions, editor, message => take(cross(message)))
  view.reload = () => view.bridge.receive({ type: 'ready' })
  view.items = () =>
    view.follower.state.items.map(item => item.text ?? `${item.name} ${item.status}`)
  view.reload()
  return view
}

test('a session that is left in mid-turn goes on, and shows nothing in the other', async () => {
  const { sessions, cwd, first } = await start([{ text: 'Writing.', ...write() }, 'Written.'])
  const view = connect(sessions)
  const left = view.remote
  const turn = left.send('one')
  const { id } = await nextEvent(first.session, 'approval.requested')
  const queued = left.send('two')
  await nextEvent(first.session, 'input.queued')

  await sessions.show({ cwd })
  await view.follower.ready
  expect(view.follower.state).toMatchObject({ items: [], requests: [], queued: [] })
  await expect(
    view.remote.call('approval.respond', { id, decision: 'once' }),
  ).rejects.toMatchObject({
    code: 'unknown_approval',
  })

  await sessions.show({ id: first.session.id, cwd })
  await view.follower.ready
  expect(view.items()).toEqual(['one', 'Writing.', 'Write waiting'])
  expect(view.follower.state).toMatchObject({ requests: [{ id }], queued: [{}] })

  await sessions.show({ cwd })
  await view.follower.ready
  const before = view.posted.length
  await first.session.call('approval.respond', { id, decision: 'once' })
  expect([(await turn).text, (await queued).text]).toEqual(['Written.', 'Written.'])
  expect(view.posted.slice(before).filter(({ type }) => type === 'event')).toEqual([])
  await until(() => expect(sessions.open.size).toBe(1))
})

test('a session that is left stays open while a plugin waits outside a turn', async () => {
  const uis = []
  const asker = declarePlugin({
    name: 'asker',
    needs: [Ui],
    apply: it => void uis.push(it.use(Ui)),
  })
  const { sessions, cwd, first } = await start([], [asker])
  const view = connect(sessions)
  uis[0].status('Waiting')
  const answer = uis[0].confirm('Now?')
  const second = await sessions.show({ cwd })
  await sessions.show({ id: first.session.id, cwd })
  await view.follower.ready
  const { requests, statuses } = view.follower.state
  expect([requests, statuses]).toMatchObject([[{ message: 'Now?' }], [{ text: 'Waiting' }]])

  await sessions.show({ id: second.session.id, cwd })
  await first.session.call('ui.respond', { id: requests[0].id, value: true })
  expect(await answer).toBe(true)
  await until(() => expect(sessions.open.has(first.session.id)).toBe(false))
})

test('a reloaded view shows what the live one did', async () => {
  const steps = ['First.', call('Glob', { pattern: '*' }), { text: 'So.', ...write() }, 'Done.']
  const { sessions, first } = await start(steps)
  const view = connect(sessions)
  await view.follower.ready
  await view.remote.send('one')
  const turn = view.remote.send('two')
  const { id } = await nextEvent(first.session, 'approval.requested')
  for (const end of [['Write waiting'], ['Write ok', 'Done.']]) {
    const expected = ['one', 'First.', 'two', 'Glob ok', 'So.', ...end]
    expect(view.items()).toEqual(expected)
    view.reload()
    await view.follower.ready
    expect(view.items()).toEqual(expected)
    expect(Boolean(view.follower.state.turn)).toBe(end.length === 1)
    if (end.length === 1) await view.remote.call('approval.respond', { id, decision: 'once' })
    await turn
  }
})

test('input that its session hands back out of sight, or never gets, comes back when it is next shown', async () => {
  const { sessions, cwd, first } = await start([write()])
  const view = connect(sessions)
  const left = view.remote
  void left.send('one')
  await nextEvent(first.session, 'approval.requested')
  void left.send('two')
  await nextEvent(first.session, 'input.queued')
  await sessions.show({ cwd })
  await first.session.interrupt()
  await until(() => expect(sessions.open.size).toBe(1))
  await expect(left.send('three')).rejects.toMatchObject({ code: 'session_closed' })

  await sessions.show({ id: first.session.id, cwd })
  await view.follower.ready
  expect(view.posted.findLast(({ type }) => type === 'session').draft).toBe('three')
  expect(view.follower.state.returned).toEqual([[{ type: 'text', text: 'two' }]])
})

test('new settings wait for the end of the turn', async () => {
  const { sessions, first } = await start([write(), 'Done.'])
  const turn = first.session.send('one')
  const { id } = await nextEvent(first.session, 'approval.requested')
  await sessions.refresh()
  expect(sessions.current).toBe(first)
  await first.session.call('approval.respond', { id, decision: 'once' })
  expect((await turn).status).toBe('done')
  await until(() => expect(sessions.current).not.toBe(first))
  expect(sessions.current.session.messages).toEqual(first.session.messages)
})

test('input that is sent while a session opens anew reaches it', async () => {
  const { sessions, first } = await start(['Here.'])
  const { remote } = connect(sessions)
  const { close } = first
  let turn
  first.close = () => {
    turn = remote.send('one')
    return close()
  }
  await sessions.refresh()
  expect((await turn).text).toBe('Here.')
})

test('a session that cannot open leaves the shown one in place', async () => {
  const { sessions, cwd, first } = await start(['Here.'])
  await expect(sessions.show({ cwd: `${cwd}/missing` })).rejects.toThrow()
  expect(sessions.current).toBe(first)
  expect((await first.session.send('one')).text).toBe('Here.')
})

test('a webview gets only what its panel needs, and only in the right form', async () => {
  const { sessions } = await start([])
  const [chat, tasks] = [connect(sessions), connect(sessions, 'tasks')]
  const refused = [
    [chat, 'call', { action: 'mcp.add', args: { name: 'x', server: { command: 'true' } } }],
    [chat, 'call', { action: 'checkpoint.rewind', args: { id: 'x', force: true } }],
    [chat, 'call', { action: 'package.install', args: { spec: 'review' } }],
    [chat, 'openLink', { url: 'command:taploop.addModel' }],
    [chat, 'send', { content: [{ type: 'call' }] }],
    [chat, 'send', { content: [{ type: 'text', text: 'x'.repeat(2_000_001) }] }],
    [chat, 'constructor', {}],
    [chat, 'absence', {}],
    [chat, 'showDiff', null],
    [tasks, 'send', { content: [{ type: 'text', text: 'hello' }] }],
    [tasks, 'call', { action: 'mode.set', args: { mode: 'bypass' } }],
  ]
  for (const [view, method, args] of refused)
    await expect(view.remote.ask(method, args)).rejects.toMatchObject({ code: 'invalid_request' })
  for (const junk of [null, 7, 'ready', [], { type: 'request' }]) await chat.bridge.receive(junk)

  await chat.remote.ask('openLink', { url: 'http://127.0.0.1/' })
  expect(chat.opened).toEqual(['http://127.0.0.1/'])
  expect(await tasks.remote.call('task.list')).toEqual([])
})
