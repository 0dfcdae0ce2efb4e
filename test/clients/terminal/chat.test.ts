import { permissionLayer } from 'taploop/plugins'
import { call, collectEvents, nextEvent, resultsOf } from 'taploop/testing'
import { expect, test } from 'vitest'
import { deferred, never } from '../../support/fixtures.ts'
import { chatting } from './chat.ts'

const [up, down, shiftTab] = ['\x1b[A', '\x1b[B', '\x1b[Z']
const touch = call('Bash', { command: 'touch a' })
const decisions = events =>
  events.filter(({ type }) => type === 'approval.resolved').map(event => event.decision)

test('keys that were on their way before the terminal showed an approval do not answer it', async () => {
  const t = await chatting([touch, 'Done.'])
  const events = collectEvents(t.session)
  t.terminal.reports = false
  t.type('Go\r')
  await expect.poll(() => t.terminal.written, { timeout: 30_000 }).toContain('\x1b[6n')
  t.type('y\r\ra\r')
  t.terminal.press(shiftTab)
  t.terminal.report()
  await t.sees('Choose, or say')
  t.type('\ryes please\r')
  await t.sees('Type y, a, n')
  expect(await t.session.call('approval.list')).toHaveLength(1)
  expect(await t.session.call('queue.list')).toEqual([])
  expect(await t.session.call('mode.get')).toEqual({ mode: 'default' })
  expect(t.view()).toContain('Always allow the command touch a, for this project')
  t.type('\x15a\r')
  await t.printed('Done.')
  expect(decisions(events)).toEqual(['always'])
})

test('a choice is forgotten when a review changes what it means', async () => {
  const review = deferred()
  const grant = subject => [{ kind: 'shell', subject, scope: 'session' }]
  const layer = permissionLayer({
    name: 'slow',
    replaces: 'permission-shell',
    kind: 'shell',
    judge: () => ({ outcome: 'ask', grants: grant('narrow') }),
    review: () => review.promise,
  })
  const t = await chatting([touch], { plugins: [layer] })
  const events = collectEvents(t.session)
  t.type('Go\r')
  await t.sees('Choose, or say')
  t.type('a')
  const updated = nextEvent(t.session, 'approval.updated')
  review.resolve({ grants: grant('wide') })
  await updated
  t.type('\r')
  await t.sees('the command wide')
  t.terminal.press('\x1b')
  await t.printed('Stopped.')
  expect(decisions(events)).toEqual(['reject'])
})

test('questions take arrows, several numbers or words, and a plan chooses the mode', async () => {
  const options = [{ label: 'Red' }, { label: 'Green' }, { label: 'Blue' }]
  const questions = [
    { question: 'One?', options },
    { question: 'Many?', options, multiSelect: true },
    { question: 'Other?', options },
  ]
  const t = await chatting([
    call('AskUserQuestion', { questions }),
    call('ExitPlanMode', { plan: '# Paint it' }),
    'Done.',
  ])
  t.type('/plan Paint\r')
  await t.sees(/One\? \(1 of 3\)[\s\S]*Enter confirms/)
  for (const key of [down, down, up, down]) t.terminal.press(key)
  t.type('\r1 3\r7\r\x15Pink\r')
  await t.sees(/Carry out this plan\?[\s\S]*Enter confirms/)
  await t.printed('Paint it')
  t.type('e\r')
  await t.sees('accept-edits mode')
  expect(resultsOf(t.session)[0].details.answers).toEqual([
    { selected: ['Green'] },
    { selected: ['Red', 'Blue'] },
    { text: 'Pink' },
  ])
})

test('a long paste is sent as it was and attaches nothing, also after it was taken back', async () => {
  const t = await chatting(never, { files: { 'a.txt': 'Private' } })
  const pasted = '\tsee @a.txt\n'.repeat(20)
  const content = [
    { type: 'text', text: 'Why\n' },
    { type: 'text', text: pasted, literal: true },
  ]
  t.type('First\r')
  await t.sees('Working')
  t.type('Why\n')
  t.terminal.press(`\x1b[200~${pasted.replaceAll('\n', '\r')}\x1b[201~`)
  for (const _ of [1, 2]) {
    await t.sees('[paste #1 +21 lines]')
    const queued = nextEvent(t.session, 'input.queued')
    t.type('\r')
    expect((await queued).content).toEqual(content)
    t.terminal.press(up)
  }
})

test('the mode and the model are switched by key and by picker', async () => {
  const main = {
    provider: 'openai-compatible',
    model: 'big',
    baseUrl: 'http://127.0.0.1:1',
    contextWindow: 9000,
  }
  const t = await chatting([], {
    options: { models: { main, quick: { ...main, model: 'small' } } },
  })
  await t.sees(/default mode +big/)
  t.terminal.press(shiftTab)
  await t.sees('accept-edits mode')
  for (const [command, filter, footer] of [
    ['/mode', 'auto', 'auto mode'],
    ['/model', 'qu', 'small · '],
  ]) {
    t.type(`${command}\r`)
    await t.sees('Type to filter')
    t.type(`${filter}\r`)
    await t.sees(footer)
  }
  t.type('/mode wild\r')
  await t.printed('The modes are:')
  expect(t.model.requests).toEqual([])
})

test('Esc stops a sub-agent that works while the main agent is idle', async () => {
  const agent = call('Agent', { description: 'Dig', prompt: 'Dig.', run_in_background: true })
  const step = (_request, { parentId }) => (parentId ? new Promise(() => {}) : 'Started.')
  const t = await chatting([agent, step, step])
  t.type('Go\r')
  await t.sees('Esc stops the sub-agents')
  t.type('\x1b')
  await t.printed('task-1 stopped')
})

test('a background task is listed, read and stopped', async () => {
  const task = call('Bash', { command: 'echo "up $((1 + 1))"; sleep 600', run_in_background: true })
  const t = await chatting([task, 'Started.', 'Gone.'], {
    options: { permissions: { mode: 'bypass' } },
  })
  const output = nextEvent(t.session, 'task.output')
  t.type('Serve\r')
  await output
  await t.sees('◆ task-1')
  for (const [step, words] of [
    ['Show', 'up 2'],
    ['Stop', 'task-1 stopped'],
  ]) {
    t.type('/tasks\r')
    await t.sees('Background tasks')
    t.type('\r')
    await t.sees('Stop it')
    t.type(`${step}\r`)
    await t.printed(words)
  }
})

test('a key redraws none of what is finished', async () => {
  const t = await chatting(['Old words.\n\n'.repeat(500)])
  const ended = nextEvent(t.session, 'turn.ended')
  t.type('Go\r')
  await ended
  t.screen.render()
  expect(t.terminal.written.match(/Old words/g).length).toBeGreaterThanOrEqual(500)
  t.terminal.written = ''
  t.type('x')
  t.screen.render()
  expect(t.terminal.written).toContain('x')
  expect(t.terminal.written.length).toBeLessThan(300)
})

test('the key for modes does not approve an edit', async () => {
  const t = await chatting([call('Write', { file_path: 'a', content: 'x' })])
  const events = collectEvents(t.session)
  t.type('Go\r')
  await t.sees('Choose, or say')
  t.terminal.press(shiftTab)
  expect(await t.session.call('mode.get')).toEqual({ mode: 'default' })
  t.type('n\r')
  await t.printed('Stopped.')
  expect(decisions(events)).toEqual(['reject'])
})

test('words for a request take several lines, and outlive it unless they were sent', async () => {
  const t = await chatting([touch, touch])
  t.type('Go\r')
  await t.sees('Choose, or say')
  t.type('Not here,\\\rbut there\r')
  await t.sees('Choose, or say')
  expect(resultsOf(t.session)[0].content[0].text).toContain('Not here,\nbut there')
  t.type('Try the oth')
  await t.session.interrupt()
  await t.sees(/› Try the oth *\n─+\n +default mode/)
})

test('output that is expanded does not stand between a printed request and its choices', async () => {
  const t = await chatting(
    [call('Bash', { command: 'cat a.txt' }), call('Bash', { command: 'touch 宽' })],
    { files: { 'a.txt': `${'line\n'.repeat(9)}Run a command\n│ ls\n` } },
  )
  t.type('Go\r')
  await t.sees('Choose, or say')
  t.terminal.written = ''
  t.terminal.press('\x0f')
  await t.printed(/│ ls[\s\S]*│ touch 宽/)
})

test('a paste that was deleted does not undo a completion', async () => {
  const t = await chatting([])
  t.terminal.press(`\x1b[200~${'x'.repeat(2000)}\x1b[201~`)
  t.type('\x15/tas')
  await t.sees('Look at a background task')
  t.type('\r')
  await t.printed('There are no background tasks.')
})
