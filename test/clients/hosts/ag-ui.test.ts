import { readdirSync } from 'node:fs'
import { HttpAgent } from '@ag-ui/client'
import { agUiHandler } from 'taploop/ag-ui'
import { connect } from 'taploop/client'
import { Ui } from 'taploop/plugins'
import { call, nextEvent } from 'taploop/testing'
import { expect, test } from 'vitest'
import { startServer } from '../../support/server.ts'
import demo from '../../support/ui-plugin.ts'
import {
  asking,
  breakingOff,
  delegating,
  hanging,
  hosted,
  planning,
  url,
  write,
} from './support.ts'

/** AG-UI's own client, which checks each event and their order. */
function pageOn({ fetch }) {
  const agent = new HttpAgent({ url, fetch, threadId: 'chat' })
  const events = []
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) })
  return {
    agent,
    events,
    shown: () =>
      agent.messages.flatMap(({ role, content }) => (content ? `${role}: ${content}` : [])),
    send(content) {
      agent.addMessage({ id: crypto.randomUUID(), role: 'user', content })
      return agent.runAgent()
    },
    respond(payload, status = 'resolved') {
      const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status, payload }))
      return agent.runAgent({ resume })
    },
  }
}

async function page(steps, options) {
  const host = await hosted(agUiHandler, steps, options)
  return { ...host, ...pageOn(host) }
}

test('shows reasoning, calls and text', async () => {
  const it = await page([{ reasoning: 'Hm.', ...call('Glob', { pattern: '*' }) }, 'It is empty.'])
  await it.send('What is here?')
  expect(it.shown()).toEqual([
    'user: What is here?',
    'reasoning: Hm.',
    expect.stringMatching(/^tool: /),
    'assistant: It is empty.',
  ])
  expect(it.events.at(-1)).toMatchObject({ type: 'RUN_FINISHED', outcome: { type: 'success' } })
})

test('an approval is an interrupt, and only a plain yes runs the call', async () => {
  const it = await page([write('a'), 'Written.'])
  await it.send('Write')
  expect(it.agent.pendingInterrupts).toMatchObject([{ reason: 'tool_call', toolCallId: 'call_1' }])
  for (const payload of [{ approved: 'yes' }, { approved: true, editedArgs: {} }]) {
    await it.respond(payload)
    expect(it.events.at(-1)).toMatchObject({ type: 'RUN_ERROR', code: 'invalid_arguments' })
  }
  expect(readdirSync(it.cwd)).toEqual([])
  await it.respond({ approved: true })
  expect([readdirSync(it.cwd), it.shown().at(-1)]).toEqual([['a'], 'assistant: Written.'])
})

test.each([
  [{ approved: false }, 'resolved'],
  [undefined, 'cancelled'],
])('the answer %j, %s, refuses the call and ends the turn', async (payload, status) => {
  const it = await page([write('a')])
  await it.send('Write')
  await it.respond(payload, status)
  expect(it.agent.messages.at(-1)).toMatchObject({ role: 'tool', metadata: { status: 'denied' } })
  expect([readdirSync(it.cwd), it.agent.pendingInterrupts]).toEqual([[], []])
})

test('a reloaded page gets the history, and can answer what waits', async () => {
  const first = await page([{ text: 'I will.', ...write('a') }, 'Written.'])
  await first.send('Write')
  const second = pageOn(first)
  await second.agent.runAgent()
  expect(second.shown()).toEqual(['user: Write', 'assistant: I will.'])
  await second.respond({ approved: true })
  await first.respond({ approved: true })
  expect([second.shown().at(-1), first.model.requests.length]).toEqual(['assistant: Written.', 2])
  expect(JSON.stringify(first.events)).toContain('no longer waits')
})

test("a plugin's requests are interrupts, and a wrong answer leaves one open", async () => {
  const plugin = asking(async ui => [
    await ui.confirm('Sure?'),
    await ui.select({ message: 'To?', options: ['a', 'b'] }),
    await ui.input('Name?'),
  ])
  const it = await page(['Done.'], { plugins: [plugin] })
  await it.send('Deploy')
  expect(it.agent.pendingInterrupts[0]).toMatchObject({ reason: 'confirmation' })
  expect(it.agent.pendingInterrupts[0].message).toContain('Sure?')
  await it.respond({ approved: true })
  expect(it.agent.pendingInterrupts[0].responseSchema.enum).toEqual(['a', 'b'])
  await it.respond('c')
  expect(it.events.at(-1)).toMatchObject({ type: 'RUN_ERROR', code: 'invalid_answer' })
  await it.respond('b')
  await it.respond('Ada')
  expect([plugin.answers, it.shown().at(-1)]).toEqual([[[true, 'b', 'Ada']], 'assistant: Done.'])
})

test("answers questions, and a sub-agent's approval and request, also after a reload", async () => {
  const host = await page(delegating, { plugins: [demo] })
  await host.send('Paint')
  const messages = []
  for (const payload of [[{ selected: ['Blue'] }], { approved: true }, { approved: true }]) {
    const reloaded = pageOn(host)
    await reloaded.agent.runAgent()
    messages.push(reloaded.agent.pendingInterrupts[0].message.split('\n')[0])
    await reloaded.respond(payload)
  }
  expect(messages).toEqual(['Question:', 'The sub-agent paint asks', 'demo asks, for paint:'])
  expect(JSON.stringify(host.model.requests[1].messages.at(-1))).toContain('Blue')
  expect(JSON.stringify(host.model.requests[4].messages)).toContain('Confirmed: true')
  expect([readdirSync(host.cwd), host.model.requests.length]).toEqual([['a'], 6])
})

test('a plan is sent back with a reason, and then accepted', async () => {
  const it = await page(planning.steps, { settings: planning.settings })
  await it.send('Plan')
  await it.respond({ approved: false, reason: 'Shorter.' })
  expect(JSON.stringify(it.model.requests[1].messages)).toContain('Shorter.')
  expect(it.agent.pendingInterrupts[0].message).toContain('│ Two.')
  await it.respond({ approved: true })
  const session = await it.sessions.openSession({ id: 'chat' })
  expect((await session.call('mode.get')).mode).not.toBe('plan')
  expect(it.shown().at(-1)).toBe('assistant: Done.')
})

test('a page that loads gets the notices of the opening, and the status line', async () => {
  const apply = ({ hooks, use }) => {
    hooks.open.tap('warn', () => use(Ui).notify('No such preset.'))
    hooks.beforeStep.tap('show', () => use(Ui).status('On'))
  }
  const it = await page(['Hello.'], { plugins: [{ name: 'p', needs: [Ui], apply }] })
  const custom = ({ events }) => events.filter(({ type }) => type === 'CUSTOM').map(e => e.value)
  await it.agent.runAgent()
  expect(custom(it)).toContainEqual({ level: 'info', message: 'p: No such preset.' })
  await it.send('Hi')
  const reloaded = pageOn(it)
  await reloaded.agent.runAgent()
  expect(custom(reloaded)).toEqual([[{ plugin: 'p', text: 'On' }]])
})

test('a reply that is retried is taken away', async () => {
  const it = await page([breakingOff, 'Whole.'])
  await it.send('Hi')
  expect(it.shown()).toEqual(['user: Hi', 'assistant: Whole.'])
})

test('abortRun() interrupts the turn, and the chat goes on', async () => {
  const { step, asked, stopped } = hanging()
  const it = await page([step, 'Here.'])
  const sent = it.send('Wait')
  await asked
  it.agent.abortRun()
  await Promise.all([sent, stopped])
  await it.send('Hello?')
  expect(it.shown().at(-1)).toBe('assistant: Here.')
})

test('a turn that nobody answers is interrupted', async () => {
  const it = await page([write('a')], { answerMs: 0 })
  const session = await it.sessions.openSession({ id: 'chat', cwd: it.cwd, interactive: true })
  const ended = nextEvent(session, 'turn.ended')
  await it.send('Write')
  expect([(await ended).status, readdirSync(it.cwd)]).toEqual(['interrupted', []])
})

test('the sessions may be on a server', async () => {
  const { alice, url } = await startServer({ script: [write('a'), 'Written.'] })
  await using sessions = await connect({ url, key: alice.key })
  const it = await page([], { sessions, session: id => ({ id, cwd: '.' }) })
  await it.send('Write')
  await it.respond({ approved: true })
  expect([readdirSync(alice.root), it.shown().at(-1)]).toEqual([['a'], 'assistant: Written.'])
})
