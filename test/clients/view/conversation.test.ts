import { defaultPlugins } from 'taploop/plugins'
import { call, scriptedModel } from 'taploop/testing'
import { expect, test, vi } from 'vitest'
import { mountConversation } from '../../../clients/common/view/index.ts'
import { never, tempFolder, testSession } from '../../support/fixtures.ts'
import { chat, page, remote } from './page.ts'

test('context goes as literal text, and it and thinking are folded', async () => {
  const it = await chat([{ reasoning: 'Hmm.', text: 'Because.' }])
  it.view.addContext({ id: 'selection', label: 'old', text: 'old' })
  it.view.addContext({ id: 'selection', label: 'a.txt:1', text: '@a.txt' })
  it.view.addContext({ label: 'spare', text: 'spare' })
  await it.click('Remove spare')
  await it.say('/help')
  await it.shows('/compact')
  await it.say('Why?')
  await it.shows('Because.')
  expect(it.session.messages[0].content).toEqual([
    { type: 'text', text: 'Why?' },
    { type: 'text', text: '@a.txt', literal: true },
  ])
  expect(it.root.textContent).not.toMatch(/Hmm|a\.txt/)
  await it.click('Thought')
  await it.click('Show context')
  expect(it.root.textContent).toMatch(/@a\.txt.*Hmm/)
})

test('queued input comes back when it is taken back, or Esc stops the turn', async () => {
  const onDraft = vi.fn()
  const it = await chat([never], { host: { onDraft } })
  await it.say('Start')
  await it.find('Stop')
  await it.say('First')
  it.view.addContext({ label: 'log', text: '/clear' })
  await it.say('Second')
  await it.click('Take back: Second')
  const input = await it.find('Message')
  await it.wait(() => input.value === 'Second' && it.named('Remove log'))
  it.press(input, 'Escape')
  await it.shows('Interrupted.')
  await it.wait(() => input.value === 'First\n\nSecond')
  expect(onDraft.mock.lastCall).toEqual([input.value])
})

test('commands complete by keyboard, and Esc closes only their list', async () => {
  const it = await chat([never])
  await it.say('Start')
  await it.find('Stop')
  const input = await it.type('Message', '/cl')
  await it.find('/clear')
  it.press(input, 'Escape')
  await it.wait(() => !it.named('/clear'))
  await it.type('Message', '/us')
  it.press(input, 'Tab')
  await it.wait(() => input.value === '/usage ')
  expect(it.root.textContent).not.toContain('Interrupted')
  await it.click('Stop')
  await it.shows('Interrupted.')
})

test('the menu has only the modes that the session may choose', async () => {
  const it = await chat([], { settings: { access: { max: 'use' } } })
  await it.click('Mode: Ask first')
  await it.find('Plan')
  expect(it.texts('[role=menuitemradio] b')).toEqual(['Ask first', 'Plan'])
  await it.click('Plan')
  await it.find('Mode: Plan')
  expect(it.texts('[role=alert]')).toEqual([''])
})

test('the model can be switched', async () => {
  const main = {
    provider: 'anthropic',
    model: 'big',
    apiKey: 'dummy',
    baseUrl: 'http://127.0.0.1:1',
  }
  const models = { main, small: { ...main, model: 'little' } }
  const it = page(
    mountConversation,
    await testSession(defaultPlugins({ models }), { cwd: tempFolder() }),
  )
  await it.click('Model: big')
  await it.click('little')
  await it.find('Model: little')
  expect(await it.session.call('model.get')).toMatchObject({ name: 'small' })
})

test("a sub-agent's work is shown while it runs", async () => {
  const task = call('Agent', { description: 'Survey', prompt: 'Look' })
  const it = await chat([task, call('Read', { file_path: 'a.txt' }), never])
  await it.say('Go')
  await it.wait(() => it.texts('.tl-agent').includes('Survey1 callRead a.txt'))
  await it.click('Stop')
  await it.wait(() => it.all('.tl-agent').length === 0)
})

test('with no plugin but a model there is a conversation, and nothing else', async () => {
  const it = page(mountConversation, await testSession([scriptedModel(['Hello.'])]))
  await it.say('Hi')
  await it.wait(() => it.texts('[role=status]')[0] === 'Hello.')
  expect(it.all('button').map(each => each.getAttribute('aria-label'))).toEqual([
    'Attach images',
    'Send',
  ])
  expect(it.all('.tl-notice')).toEqual([])
})

test('a lost connection loses no input, and a reset shows the history afresh', async () => {
  const send = () => Promise.reject({ code: 'connection_lost', message: 'Gave up.' })
  const session = remote({ text: 'Old', send })
  const it = page(mountConversation, session)
  it.view.setConnection({ type: 'reconnecting' })
  await it.shows('Reconnecting')
  await it.say('Keep me')
  await it.shows('Gave up.')
  expect(it.named('Message').value).toBe('Keep me')

  Object.assign(session, { text: 'New', busy: true })
  session.emit({ type: 'stream.reset' })
  it.view.setConnection({ type: 'connected' })
  await it.find('Stop')
  expect(it.texts('.tl-markdown, [role=alert]')).toEqual(['New', ''])
  it.view.dispose()
  expect([it.root.innerHTML, session.listeners.size]).toEqual(['', 0])
})
