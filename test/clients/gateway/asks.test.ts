import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { startGateway } from './support.ts'

const write = call('Write', { file_path: 'a.txt', content: 'Hello.' })
const result = ({ messages }) =>
  `Got ${JSON.stringify(messages.findLast(({ role }) => role === 'tool').results[0].content)}`
const shell = { allow: { unconfinedShell: true } }
const labels = ({ buttons }) => buttons.map(({ label }) => label)
const stale = /answered already/

test('only the person who asked can approve, and only once', async () => {
  const { chat, roots } = await startGateway({ script: [write, 'Written.'] })
  await chat.say('ann', 'write', { chat: 'team', group: true, id: 'asking' })
  const card = await chat.shown('team', 'Yes, this once')
  expect(card).toMatchObject({ title: 'Allow Write?', replyTo: 'asking' })
  expect(card.text).toContain('+Hello.')
  for (const user of ['bob', 'stranger'])
    expect(await chat.press(user, card, 'Yes')).toMatch(/^Only the person/)
  expect(existsSync(join(roots, 'chat-ann/a.txt'))).toBe(false)
  const presses = await Promise.all([
    chat.press('ann', card, 'Yes'),
    chat.press('ann', card, 'No, and'),
  ])
  expect(presses).toEqual(['Noted.', expect.stringMatching(stale)])
  await chat.shown('team', 'Written.')
  expect(await chat.shown('team', 'Allowed once.')).toMatchObject({ id: card.id, buttons: [] })
  expect(await chat.press('ann', card, 'Yes')).toMatch(stale)
  expect(existsSync(join(roots, 'chat-ann/a.txt'))).toBe(true)
})

test('a plain tenant sees a grant, revokes it, and is asked again', async () => {
  const { chat } = await startGateway({
    script: [write, 'Written.', call('Write', { file_path: 'b.txt', content: 'Again.' })],
  })
  await chat.say('ann', 'write')
  const card = await chat.shown('ann', 'Yes, this once')
  await chat.press('ann', card, labels(card)[1])
  await chat.shown('ann', 'Written.')
  await chat.say('bob', '/permissions')
  await chat.shown('bob', 'Grants: none')
  await chat.say('ann', '/permissions')
  expect((await chat.shown('ann', 'Grants:')).text).toMatch(/Grants:\n {2}1\. /)
  await chat.say('ann', '/permissions revoke 1')
  expect((await chat.shown('ann', 'Revoked')).text).toContain('Grants: none')
  await chat.say('ann', 'again')
  expect(await chat.shown('ann', '+Again.')).toMatchObject({ title: 'Allow Write?' })
})

test('a button from before a restart says that it is stale', async () => {
  const it = await startGateway({ script: [write] })
  await it.chat.say('ann', 'write')
  const card = await it.chat.shown('ann', 'Yes, this once')
  await it.restart()
  expect(await it.chat.press('ann', card, 'Yes')).toMatch(stale)
  expect(await it.chat.shown('ann', 'no longer asked')).toMatchObject({ id: card.id, buttons: [] })
})

test('a long command is shown whole, with what is invisible spelled out, before its buttons', async () => {
  const command = `touch ${'a '.repeat(600)}b\u200b\u202e`
  const { chat } = await startGateway({ template: shell, script: [call('Bash', { command })] })
  await chat.say('ann', 'run')
  await chat.shown('ann', 'Yes, this once')
  expect(chat.textsIn('ann').join('')).toContain(`touch ${'a '.repeat(600)}b\\u{200b}\\u{202e}`)
  expect(chat.in('ann').map(({ buttons }) => !!buttons)).toEqual([false, false, true])
})

test('a command that is too long to show has no yes, not even a forged one', async () => {
  const script = [call('Bash', { command: `touch ${'a'.repeat(3000)}` }), result]
  const { chat } = await startGateway({ template: shell, script })
  await chat.say('ann', 'run')
  const card = await chat.shown('ann', 'too many to show')
  expect(labels(card)).toEqual(['No, and stop', 'No, and say what to do instead'])
  const forged = { label: 'Yes', data: card.buttons[0].data.replace('reject', 'once') }
  expect(await chat.press('ann', { ...card, buttons: [forged] }, 'Yes')).toMatch(stale)
  await chat.press('ann', card, 'say what')
  await chat.say('ann', 'Use a script.')
  expect((await chat.shown('ann', 'Use a script.')).text).toMatch(/^Got/)
})

test('if the platform refuses a part of a command, there is no yes', async () => {
  const script = [call('Bash', { command: `touch rude ${'a '.repeat(400)}` })]
  const { chat } = await startGateway({ template: shell, script })
  chat.refuse = ({ text }) => {
    if (text.includes('rude')) throw Object.assign(new Error('no'), { permanent: true })
  }
  await chat.say('ann', 'run')
  await chat.shown('ann', 'refused to show all')
  expect(JSON.stringify(chat.messages)).not.toContain('Yes')
})

test('questions are answered by a button, by ticks and in words', async () => {
  const options = ['Red', 'Green', 'Blue'].map(label => ({ label }))
  const questions = [
    { question: 'First?', options },
    { question: 'Second?', options, multiSelect: true },
    { question: 'Third?', options },
  ]
  const it = await startGateway({ script: [call('AskUserQuestion', { questions }), 'Thanks.'] })
  const { chat } = it
  const resolved = it.next('question.resolved')
  await chat.say('ann', 'ask')
  const first = await chat.shown('ann', 'First?')
  await chat.press('ann', first, 'Green')
  expect(await chat.press('ann', first, 'Red')).toMatch(stale)
  const second = await chat.shown('ann', 'Second?')
  for (const [label, id] of [
    ['Red', 'twice'],
    ['Red', 'twice'],
    ['Green'],
    ['Blue'],
    ['Green'],
    ['Done'],
  ])
    await chat.press('ann', second, label, id)
  await chat.press('ann', await chat.shown('ann', 'Third?'), 'type an answer')
  await chat.say('ann', 'Mauve')
  expect((await resolved)[0].answers).toMatchObject([
    { selected: ['Green'] },
    { selected: ['Red', 'Blue'] },
    { text: 'Mauve' },
  ])
  await chat.shown('ann', 'Thanks.')
})

test('a plan is sent back in words, and then accepted', async () => {
  const plan = text => call('ExitPlanMode', { plan: text })
  const { chat, model } = await startGateway({
    script: [plan('Plan A'), plan('Plan B'), 'Off I go.'],
  })
  await chat.say('ann', '/plan paint')
  await chat.press('ann', await chat.shown('ann', 'Plan A'), 'what to change')
  await chat.say('ann', 'Cheaper.')
  await chat.press('ann', await chat.shown('ann', 'Plan B'), 'Accept')
  await Promise.all([chat.shown('ann', 'Accepted.'), chat.shown('ann', 'Off I go.')])
  expect(result(model.requests[1])).toContain('Cheaper.')
})

test('a plan is accepted without the edits that were allowed before it', async () => {
  const { chat } = await startGateway({
    script: [
      call('ExitPlanMode', { plan: 'Plan A' }),
      call('Write', { file_path: 'a', content: '' }),
    ],
    template: { options: { permissions: { mode: 'accept-edits' } } },
  })
  await chat.say('ann', '/plan paint')
  await chat.press('ann', await chat.shown('ann', 'Plan A'), 'ask first')
  expect((await chat.shown('ann', 'No rule or grant allows this edit')).buttons).not.toEqual([])
})

test('a file whose diff comes without its middle has no yes, however much room there is', async () => {
  const content = `${'a\n'.repeat(100_000)}hidden\n${'b\n'.repeat(100_000)}`
  const { chat, restart } = await startGateway({
    script: [call('Write', { file_path: 'a', content })],
  })
  chat.channel.limits.maxChars = 100_000
  await restart()
  await chat.say('ann', 'write')
  expect((await chat.shown('ann', 'No, and stop')).text).toContain('too many to show')
})

test('a tab and a space at the end of a line are spelled out, and no line passes for a heading', async () => {
  const command = 'touch a \\ \n\tEOF\u030a\nEdit b.txt'
  const { chat } = await startGateway({ template: shell, script: [call('Bash', { command })] })
  await chat.say('ann', 'run')
  const { text } = await chat.shown('ann', 'Yes, this once')
  expect(text).toMatch(/^Run a command in .*chat-ann\n/)
  expect(text).toContain('│ touch a \\\\u{20}\n│ ⇥EOF\\u{30a}\n│ Edit b.txt')
})
