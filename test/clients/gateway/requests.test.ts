import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import asking from '../../support/asking-plugin.ts'
import release from '../../support/release-plugin.ts'
import demo from '../../support/ui-plugin.ts'
import { startGateway } from './support.ts'

const labels = ({ buttons }) => buttons.map(({ label }) => label)

/** Ann has a session, in which `ask` has a plugin call `Ui` outside any turn. */
async function start() {
  const it = await startGateway({ plugins: [asking, release] })
  await it.chat.say('ann', 'hello')
  await it.chat.shown('ann', 'Heard hello.')
  const [{ id: sessionId }] = await it.server.sessions.list('chat-ann')
  const ask = (method, request) =>
    it.server.sessions
      .call({ tenant: 'chat-ann', sessionId }, { action: 'ask', args: { method, request } })
      .then(({ value }) => value)
  return { ...it, ask }
}

test('a request outlasts a turn, shows its detail apart, and is only for its person', async () => {
  const { chat, ask } = await start()
  const answer = ask('confirm', { message: 'Deploy?', detail: 'web\nStatus\u202e' })
  const card = await chat.shown('ann', 'Deploy?')
  expect(card).toMatchObject({ title: 'asking asks', text: 'Deploy?\n\n│ web\n│ Status\\u{202e}' })
  expect(labels(card)).toEqual(['Yes', 'No'])
  await chat.say('ann', 'meanwhile')
  await chat.shown('ann', 'Heard meanwhile.')
  expect(await chat.press('bob', card, 'Yes')).toMatch(/^Only the person/)
  await chat.press('ann', card, 'Yes')
  expect(await answer).toBe(true)
  expect(await chat.shown('ann', 'Answered: Yes')).toMatchObject({ id: card.id, buttons: [] })
})

test('a text is the next message that is not forwarded, and never reaches the model', async () => {
  const { chat, ask, model } = await start()
  const answer = ask('input', { message: 'Which folder?', placeholder: 'A path' })
  expect((await chat.shown('ann', 'Which folder?')).note).toContain('Hint: A path')
  await chat.say('ann', 'gossip', { forwarded: true })
  await chat.shown('ann', 'Heard gossip.')
  await chat.say('ann', '/srv/app')
  expect(await answer).toBe('/srv/app')
  await chat.say('ann', 'next')
  await chat.shown('ann', 'Heard next.')
  expect(JSON.stringify([model.requests, chat.messages])).not.toContain('/srv/app')
})

test.for([
  ['Keep it', 'v1'],
  ['Leave it empty', ''],
  ['Skip', null],
])('a text to edit has the button %s', async ([label, value]) => {
  const { chat, ask } = await start()
  const answer = ask('input', { message: 'Tag?', initial: 'v1' })
  await chat.press('ann', await chat.shown('ann', 'Tag?'), label)
  expect(await answer).toBe(value)
})

test('many options are chosen by number, and a wrong one leaves the request open', async () => {
  const { chat, ask } = await start()
  const options = Array.from({ length: 12 }, (_, index) => `host${index + 1}`)
  const answer = ask('select', { message: 'Hosts?', options, multiple: true })
  expect(labels(await chat.shown('ann', '12. host12'))).toEqual(['None of them', 'Skip'])
  await chat.say('ann', '13')
  await chat.shown('ann', 'is none of the options')
  await chat.say('ann', '2, 12')
  expect(await answer).toEqual(['host2', 'host12'])
})

test('a reply answers the request that it replies to', async () => {
  const { chat, ask } = await start()
  const first = ask('input', 'First?')
  const { id } = await chat.shown('ann', 'First?')
  const second = ask('input', 'Second?')
  await chat.shown('ann', 'Second?')
  await Promise.all([chat.say('ann', 'one', { repliesTo: id }), chat.say('ann', 'two')])
  expect(await Promise.all([first, second])).toEqual(['one', 'two'])
})

test('a plugin can ask about a message that the session has not taken yet', async () => {
  const { chat } = await start()
  await chat.say('ann', 'risky')
  await chat.say('ann', 'yes', { repliesTo: (await chat.shown('ann', 'Send that?')).id })
  await chat.shown('ann', 'Heard risky.')
})

test('a detail that is too long to show has no yes, by button or by reply', async () => {
  const { chat, ask } = await start()
  const answer = ask('confirm', { message: 'Run?', detail: 'a'.repeat(3000) })
  const card = await chat.shown('ann', 'too many to show')
  expect(labels(card)).toEqual(['Skip'])
  await chat.say('ann', 'yes', { repliesTo: card.id })
  await chat.shown('ann', 'Heard yes.')
  await chat.press('ann', card, 'Skip')
  expect(await answer).toBe(false)
})

test.for(['/stop', '/new'])('%s withdraws a request, in or outside a turn', async command => {
  const { chat, ask } = await start()
  const answer = ask('input', 'Name?')
  await chat.shown('ann', 'Name?')
  await chat.say('ann', command)
  expect(await answer).toBe(null)
  await chat.shown('ann', 'no longer asked')
  await chat.say('ann', '/release')
  const { id } = await chat.shown('ann', 'Which stage?')
  await chat.say('ann', command)
  await chat.until(() => chat.messages.find(each => each.id === id).buttons.length === 0)
  expect(chat.textsIn('ann').join()).not.toContain('Nothing is running')
})

test('the status is one message, and a notice cannot pass for the gateway', async () => {
  const { chat, ask, restart } = await start()
  await ask('status', 'Building')
  const { id } = await chat.shown('ann', 'asking: Building')
  await ask('notify', { message: 'Slow.\nYou are in.', level: 'warning' })
  expect((await chat.shown('ann', 'Slow.')).text).toBe('asking (warning): Slow.\n│ You are in.')
  await ask('status', 'Testing')
  expect(await chat.shown('ann', 'asking: Testing')).toMatchObject({ id, title: 'Status' })
  await restart()
  expect(await chat.shown('ann', 'None.')).toMatchObject({ id })
})

test("a tool's display words its call, and its view comes before the rest of the reply", async () => {
  const script = [call('ListStages', { service: 'web' }), 'Two.']
  const { chat } = await startGateway({ plugins: [release], script })
  await chat.say('ann', 'stages')
  await chat.shown('ann', 'Two.')
  await chat.shown('ann', 'of web')
  expect(chat.in('ann')).toMatchObject([
    { text: '▸ Stages of web' },
    {
      title: '▸ Stages: 2 stages',
      text: 'Stage       Version\nstaging     2\nproduction  1',
      code: true,
    },
    { text: 'Two.' },
  ])
})

test('the details of a tool with no display are listed', async () => {
  const script = [call('Plain', { details: { state: 'open' } }), 'Done.']
  const { chat } = await startGateway({ plugins: [demo], script })
  await chat.say('ann', 'look')
  expect(await chat.shown('ann', 'state  open')).toMatchObject({ title: '▸ Plain', code: true })
})

test('/stop stops a sub-agent that works while the main agent is idle', async () => {
  const task = call('Agent', { description: 'Dig', prompt: 'Dig.', run_in_background: true })
  const step = (_request, { parentId }) => (parentId ? new Promise(() => {}) : 'Started.')
  const { chat } = await startGateway({ script: [task, step, step] })
  await chat.say('ann', 'dig')
  await chat.shown('ann', 'Started.')
  await chat.say('ann', '/stop')
  await chat.shown('ann', 'task-1 stopped')
  expect(chat.textsIn('ann').join()).not.toContain('Nothing is running')
})

test("a sub-agent's request and approval say which one asks", async () => {
  const task = call('Agent', { description: 'Look', prompt: 'Look.' })
  const write = call('Write', { file_path: 'a.txt', content: 'a' })
  const script = [task, write, call('Confirm', { message: 'Sure?' })]
  const { chat } = await startGateway({ plugins: [demo], script })
  await chat.say('ann', 'look')
  await chat.press('ann', await chat.shown('ann', 'Allow Write, for look?'), 'once')
  expect((await chat.shown('ann', 'Sure?')).title).toBe('demo asks, for look')
})
