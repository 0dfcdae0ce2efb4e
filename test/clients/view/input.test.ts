import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { call, resultsOf } from 'taploop/testing'
import { expect, test } from 'vitest'
import { mountConversation } from '../../../clients/common/view/index.ts'
import { chat, page, stopClock } from './page.ts'

const write = call('Write', { file_path: 'b.txt', content: 'new\n' })
const question = call('AskUserQuestion', {
  questions: [{ question: 'Which?', options: [{ label: 'One' }, { label: 'Two' }] }],
})
const holds = (it, name, text) => it.wait(() => it.named(name)?.value === text, `"${text}"`)

test('a path is completed at the cursor, in quotes if it has a space', async () => {
  const it = await chat(['Read.'])
  writeFileSync(join(it.cwd, 'my notes.md'), 'Buy milk\n')
  const field = await it.type('Message', 'Compare @not with it')
  field.setSelectionRange(12, 12)
  field.click()
  await it.find('my notes.md')
  it.press(field, 'Enter')
  await holds(it, 'Message', 'Compare @"my notes.md" with it')
  expect(field.selectionEnd).toBe('Compare @"my notes.md" '.length)

  await it.type('Message', 'Mail ann@a.txt')
  expect(it.all('.tl-menu')).toEqual([])
  await it.type('Message', 'See @"my notes.md" and @gone.txt')
  await it.shows('No file or folder in the project matches “gone.txt”')
  it.press(field, 'Enter')
  await it.shows('there is no such file or folder: "gone.txt"')
  await it.shows('Read.')
  expect(JSON.stringify(it.session.messages)).toContain('Buy milk')
})

test.each([
  ['an approval', write, 'Or say what to do', 'Tell it'],
  ['a question', question, 'Your own words', 'Answer'],
])('text in the field of %s is sent, kept or handed back', async (_, step, name, send) => {
  stopClock()
  let replies
  const onReplies = all => {
    replies = JSON.parse(JSON.stringify(all))
  }
  const first = await chat([step, step, step], { host: { onReplies } })
  const { session } = first
  await first.say('Go')
  await first.type(name, 'Use the other one')
  first.view.dispose()

  const second = page(mountConversation, session, { replies, onReplies })
  await holds(second, name, 'Use the other one')
  await second.answer(send)
  await holds(second, name, '')
  expect(JSON.stringify(session.messages)).toContain('Use the other one')
  expect(second.named('Message').value).toBe('')
  second.press(await second.type(name, 'No, wait'), 'Escape')
  await holds(second, 'Message', 'No, wait')
  expect(replies).toEqual({})

  await second.say('Again')
  await second.type(name, 'Typed before leaving')
  second.view.dispose()
  await session.interrupt()
  await holds(page(mountConversation, session, { replies }), 'Message', 'Typed before leaving')
})

test('a plan is accepted without granting edits, though they were granted before it', async () => {
  stopClock()
  const settings = { permissions: { mode: 'accept-edits' } }
  const it = await chat([call('ExitPlanMode', { plan: '# Plan' }), write], { settings })
  await it.say('/plan Do it')
  await it.answer('Accept, but ask first')
  await it.find('Allow once')
  expect(resultsOf(it.session).map(({ status }) => status)).toEqual(['ok'])
  expect((await it.session.call('mode.get')).mode).toBe('default')
})
