import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { batch, call, collectEvents, resultsOf } from 'taploop/testing'
import { beforeEach, expect, test, vi } from 'vitest'
import { mountConversation } from '../../../clients/common/view/index.ts'
import { armingMs } from '../../../clients/common/wording/index.ts'
import { patchOf } from '../../plugins/tools/files/batches.ts'
import { chat, page, remote, stopClock } from './page.ts'

beforeEach(stopClock)

const write = name => call('Write', { file_path: name, content: 'new\n' })
const decisions = events =>
  events.filter(({ type }) => type === 'approval.resolved').map(({ decision }) => decision)

function asked(input, fields, sessionFields) {
  const answers = []
  const call = async (action, args) =>
    action === 'approval.respond' ? answers.push(args) : Promise.reject({ code: 'unknown_action' })
  const session = remote({ call, ...sessionFields })
  const it = page(mountConversation, session)
  const request = { id: 'r', revision: 0, call: { id: 'c', ...input }, asks: [{}], grants: [] }
  const raise = more =>
    session.emit({ type: 'approval.requested', ...request, decisions: ['once', 'reject'], ...more })
  raise(fields)
  return { ...it, answers, raise }
}
const bash = command => ({ name: 'Bash', input: { command } })

test('an edit shows its diff, and the host can open it', async () => {
  const host = { showDiff: vi.fn(), openFile: vi.fn() }
  const edit = call('Edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' })
  const it = await chat([call('Read', { file_path: 'a.txt' }), edit, 'Finished.'], { host })
  await it.say('Change it')
  await it.click('Open diff')
  expect(it.texts('.tl-card .tl-line')).toEqual(['1−one', '1+two'])
  expect(it.texts('.tl-card-notes')[0]).toMatch(/“Always” allows edits to .*, for this session/)
  const [request] = await it.session.call('approval.list')
  expect(host.showDiff.mock.lastCall).toMatchObject([{ approvalId: request.id }])

  await it.answer('Allow once')
  await it.shows('Finished.')
  await it.click('Open a.txt')
  await it.click('Diff a.txt')
  const [{ id }] = await it.session.call('checkpoint.list')
  expect(host.showDiff.mock.lastCall).toEqual([
    { turnId: id, path: host.openFile.mock.lastCall[0] },
  ])
})

test('a turn lists its changes, and takes back what it shows and no more', async () => {
  const write = (file_path, content) => call('Write', { file_path, content })
  const steps = [write('b.txt', '1'), write('b.txt', '2'), write('c.txt', 'c'), 'First.']
  const settings = { permissions: { mode: 'accept-edits' } }
  const it = await chat([...steps, write('d.txt', 'd'), 'Second.'], { settings })
  const files = () => readdirSync(it.cwd).join()
  const rows = (...expected) =>
    it.wait(() => `${it.texts('.tl-changes .tl-fold small')}` === `${expected}` && !it.session.busy)
  await it.say('One')
  await rows('created', 'created')
  await it.say('Two')
  await rows('created', 'created', 'created')
  await it.click('b.txtcreated')
  await it.wait(() => it.texts('.tl-changes .tl-line').includes('1+2'))

  writeFileSync(join(it.cwd, 'c.txt'), 'mine')
  await it.click('Revert all')
  await it.shows('Nothing was reverted.')
  expect(files()).toBe('a.txt,b.txt,c.txt,d.txt')
  await it.click('Revert anyway')
  await rows('reverted', 'reverted', 'created')
  expect(files()).toBe('a.txt,d.txt')
  await it.click('Redo b.txt')
  await rows('created', 'reverted', 'created')
  expect(readFileSync(join(it.cwd, 'b.txt'), 'utf8')).toBe('2')
  await it.click('Revert b.txt')
  await rows('reverted', 'reverted', 'created')
  expect(files()).toBe('a.txt,d.txt')
})

test('a patch shows the diff of each file, and each can be reverted', async () => {
  const host = { openFile: vi.fn() }
  const rows = ['*** Update File: a.txt', '-one', '+two', '*** Add File: b.txt', '+new']
  const it = await chat([call('apply_patch', patchOf(...rows)), 'Finished.'], { host })
  await it.say('Change them')
  await it.answer('Allow once')
  await it.shows('Finished.')
  expect(it.texts('.tl-tool .tl-file')).toEqual(['a.txt', 'b.txt'])
  await it.click('Revert b.txt')
  await it.find('b.txtreverted')
  expect(existsSync(join(it.cwd, 'b.txt'))).toBe(false)
  expect(readFileSync(join(it.cwd, 'a.txt'), 'utf8')).toBe('two\n')
})

test('an approval can be redirected, rejected, or allowed always', async () => {
  const it = await chat([write('b'), write('c'), batch(write('d'), write('e')), 'Finished.'])
  const events = collectEvents(it.session)
  await it.say('Go')
  await it.arm('Reject')
  it.press(await it.type('Or say what', 'Use c'), 'Enter')
  await it.shows('Create c')
  await it.answer('Reject')
  await it.shows('Stopped.')
  await it.say('Again')
  await it.answer('Always allow')
  await it.shows('Finished.')
  expect(decisions(events)).toEqual(['redirect', 'reject', 'always'])
  expect(resultsOf(it.session)[0].content[0].text).toContain('Use c')
})

test('an approval shows all of a command, and spells out what cannot be seen', async () => {
  const long = `echo ${'x'.repeat(30_000)}`
  const it = asked(bash(`${long}\n\u202erm\u00a0a\u200b\r`), { warning: 'Odd\nAllow once' })
  await it.find('Allow once')
  expect(it.texts('.tl-quote')).toEqual([`${long}\n\\u{202e}rm\\u{a0}a\\u{200b}\\u{d}`])
  expect(it.texts('.tl-card-notes')).toEqual(['Odd\\nAllow once'])
  expect(it.named('Always')).toBeUndefined()
})

test('a command shows its tabs, and a space that ends a line', async () => {
  const it = asked(bash('echo a \\ \n\trm b'))
  await it.find('Allow once')
  expect(it.texts('.tl-quote')).toEqual(['echo a \\\\u{20}\n⇥rm b'])
})

test('an edit whose diff is cut, or a tool that is not known, shows its whole input', async () => {
  const diff = '@@ -0,0 +1,9 @@\n+a\n[… 5 characters left out …]\n+z'
  const asks = [{ operation: { kind: 'edit', path: '/a', realPath: '/b', diff } }]
  const it = asked({ name: 'Write', input: { content: 'a to z', more: [1] } }, { asks })
  await it.shows('Edit /a, which leads to /b')
  expect(it.texts('.tl-quote')).toEqual(['a to z', '[\n  1\n]'])
})

test('a new approval takes no click while the person still types, nor does a changed one', async () => {
  const it = asked(bash('a'))
  await it.click('Allow once')
  vi.advanceTimersByTime(armingMs - 1)
  it.press(await it.find('Message'), 'y')
  vi.advanceTimersByTime(armingMs - 1)
  await it.click('Allow once')
  vi.advanceTimersByTime(1)
  it.raise({ type: 'approval.updated', revision: 1, warning: 'Careful' })
  await it.shows('Careful')
  await it.click('Allow once')
  expect(it.answers).toEqual([])
  await it.answer('Allow once')
  expect(it.answers).toEqual([{ id: 'r', decision: 'once', revision: 1 }])
})

test('an answer that is refused says why, and leaves the request open', async () => {
  const call = () => Promise.reject({ code: 'access_denied', message: 'Not for you.' })
  const it = asked(bash('a'), {}, { call })
  await it.answer('Allow once')
  await it.shows('Not for you.')
  expect(it.texts('.tl-items .tl-notice')).toEqual([])
  await it.wait(() => it.named('Reject').getAttribute('aria-disabled') === 'false')
})

test('questions take choices and own words, and need an answer each', async () => {
  const options = names => names.map(label => ({ label }))
  const questions = [
    { question: 'Which?', options: options(['Red', 'Blue', 'Green']), multiSelect: true },
    { question: 'When?', options: options(['Now', 'Later']) },
  ]
  const it = await chat([call('AskUserQuestion', { questions }), 'Finished.'])
  const events = collectEvents(it.session)
  await it.say('Ask')
  for (const name of ['Red', 'Green']) await it.click(name)
  await it.type('Your own words', 'and pink')
  await it.answer('Answer')
  for (const name of ['Now', 'Later', 'Answer']) await it.click(name)
  await it.shows('Finished.')
  expect(events.find(({ type }) => type === 'ui.resolved').value).toMatchObject([
    { selected: ['Red', 'Green'], text: 'and pink' },
    { selected: ['Later'] },
  ])
})

test('a plan can be revised and accepted, and stays to be read', async () => {
  const plans = ['# First', '# Second'].map(plan => call('ExitPlanMode', { plan }))
  const it = await chat([...plans, 'Finished.'])
  await it.say('/plan Do it')
  await it.arm('Accept')
  await it.type('Or say what', 'Shorter')
  await it.click('Tell it')
  await it.shows('Second')
  await it.answer('Accept with edits')
  await it.find('Mode: Accept edits')
  await it.shows('Finished.')
  it.all('.tl-tool button').at(-1).click()
  await it.wait(() => it.texts('.tl-tool h1').includes('Second'))
  expect(resultsOf(it.session)[0].content[0].text).toContain('Shorter')
})

test('a command that offers the sandbox has a button for it, and one that leaves it says so', async () => {
  const it = asked(bash('make'), { mode: 'sandboxed' })
  await it.answer('Allow, then sandbox')
  expect(it.answers).toEqual([{ id: 'r', revision: 0, decision: 'once', mode: 'sandboxed' }])

  const input = { command: 'make', dangerouslyDisableSandbox: true }
  it.raise({ id: 's', call: { id: 'd', name: 'Bash', input } })
  it.raise({ type: 'approval.resolved', decision: 'once' })
  await it.shows('Run a command, outside the sandbox')
})
