import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { stripVTControlCharacters } from 'node:util'
import { textOf } from 'taploop'
import { call, nextEvent } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { png } from '../../support/documents.ts'
import { chatting } from './chat.ts'

const [esc, up, ctrlB, ctrlC, ctrlD, ctrlV] = ['\x1b', '\x1b[A', '\x02', '\x03', '\x04', '\x16']
const sent = ({ session }) => session.messages.filter(each => each.role === 'user' && !each.source)
const image = { type: 'image', mediaType: 'image/png', data: png().toString('base64') }

test('a pasted tab stays a tab, also when the message is recalled', async () => {
  const t = await chatting(['One.', 'Two.'])
  t.paste('\tall:\r\n\tmake')
  expect(t.view()).toMatch(/› ⇥all: *\n {2}⇥make/)
  t.type('\r')
  await t.printed('One.')
  t.terminal.press(up)
  t.type('\r')
  await t.printed('Two.')
  expect(sent(t).map(textOf)).toEqual(['\tall:\n\tmake', '\tall:\n\tmake'])
})

test.each([
  ['as it is', path => path],
  ['in quotes', path => `'${path}' `],
  ['with a backslash', path => path.replace(' ', '\\ ')],
  ['as a URL', path => `file://${encodeURI(path)}`],
])('an image that is dropped %s is attached, and its path stays', async (_, typed) => {
  const t = await chatting(['Seen.'], { files: { 'my shot.png': png() } })
  t.paste(typed(join(t.cwd, 'my shot.png')))
  t.type('\r')
  await t.printed('Seen.')
  expect(sent(t)[0].content).toEqual([{ type: 'text', text: expect.stringMatching('shot') }, image])
})

test('an image that is refused comes back with its words', async () => {
  const t = await chatting([], { files: { 'a.png': 'No picture.' } })
  t.paste(join(t.cwd, 'a.png'))
  t.type(' what?\r')
  await t.sees(/a\.png\s+\[image #2\]\s+what\?/)
  await t.printed('Image 1 is refused')
})

test('Ctrl-V attaches the image in the clipboard, or says what it needs', async () => {
  const t = await chatting(['Seen.'], { files: { 'shot.png': png() } })
  onTestFinished(() => void vi.unstubAllEnvs())
  vi.stubEnv('PATH', t.cwd)
  t.type(ctrlV)
  await t.printed('Pasting an image needs')
  for (const name of ['wl-paste', 'osascript'])
    writeFileSync(join(t.cwd, name), `#!/bin/sh\n/bin/cat ${t.cwd}/shot.png`, { mode: 0o755 })
  t.type(ctrlV)
  await t.sees('[image #1]')
  t.type('\r')
  await t.printed('Seen.')
  expect(sent(t)[0].content).toEqual([image])
})

test('Esc keeps the words in an approval, and in all questions of a request', async () => {
  const options = [{ label: 'A' }, { label: 'B' }]
  const questions = ['One?', 'Two?'].map(question => ({ question, header: 'Q', options }))
  const t = await chatting([
    call('Bash', { command: 'touch a' }),
    call('AskUserQuestion', { questions }),
    'Fine.',
  ])
  t.type('Go\r')
  await t.sees('Choose, or say')
  const ended = nextEvent(t.session, 'turn.ended')
  t.type(`use another name${esc}`)
  await ended
  await t.sees(/› use another name *\n─+\n {2}default mode/)
  t.type('\r')
  await t.sees('use your own words')
  t.type(`first words\rsecond words${esc}`)
  await t.sees(/› first words *\n {2}second words/)
})

test('an approval shows a command once, wrapped between words, with what the agent says', async () => {
  const command = `touch ${Array.from({ length: 12 }, (_, n) => `new-file-${n}`).join(' ')}`
  const t = await chatting([call('Bash', { command, description: 'Make\nthe files' })])
  t.type('Go\r')
  await t.sees('Choose, or say')
  expect(t.view().match(/new-file-\d+/g)).toEqual(command.match(/new-file-\d+/g))
  expect(t.view()).toContain('The agent says: Make the files')
})

test('!command prints all of its output and asks no model, unless a space is first', async () => {
  const t = await chatting(['Seen.', 'Again.'])
  t.type('!seq 101 120; touch a')
  expect(t.view()).toContain('Enter runs this in the shell')
  t.type('\r')
  await t.printed(/› !seq 101 120; touch a\s+101\s+102[\s\d]+120/)
  expect(t.model.requests).toEqual([])
  t.type(' !important\r')
  await t.printed('Seen.')
  expect(t.model.requests[0].messages.map(textOf).join()).toMatch(/\n120\n[\s\S]*,!important/)
  t.terminal.press(up)
  t.type('\r')
  await t.printed('Again.')
})

test('Ctrl-B moves a command to the background, and quitting then says what it stops', async () => {
  const t = await chatting([call('Bash', { command: 'echo begun; sleep 600' }), 'Later.'], {
    options: { permissions: { mode: 'bypass' } },
  })
  t.type('Go\r')
  await t.sees(/ {2}begun[\s\S]*Ctrl-B/)
  t.type(ctrlB)
  await t.printed(/goes on as[\s\S]*Later\./)
  t.type(ctrlC)
  expect(t.view()).toContain('again to quit. Leaving stops 1 background task.')
  t.type(`${ctrlD}\r`)
  t.type('/exit\r')
  await t.sees('Leave, and stop echo begun; sleep 600')
  expect(t.quit).not.toHaveBeenCalled()
  t.type('leave\r')
  await expect.poll(() => t.quit).toHaveBeenCalledWith(0)
})

test('/compact tells its result once', async () => {
  const t = await chatting(['Word. '.repeat(200), 'More.', 'A summary.'])
  await t.session.send('Talk.')
  await t.session.send('Go on.')
  t.type('/compact \r')
  await t.printed('Summarised the conversation')
  expect(stripVTControlCharacters(t.terminal.written)).not.toContain('Compacted by')
})

test('a plan is accepted without the edits that were allowed before it', async () => {
  const t = await chatting([call('ExitPlanMode', { plan: 'Edit it.' }), 'Going.'], {
    options: { permissions: { mode: 'accept-edits' } },
  })
  t.type('/plan Think\r')
  await t.sees(/a {2}Yes, but ask before edits[\s\S]*Choose, or say/)
  t.type('a\r')
  await t.printed('Going.')
  expect(await t.session.call('mode.get')).toEqual({ mode: 'default' })
})
