import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { call } from 'taploop/testing'
import { expect, test, vi } from 'vitest'
import { deferred, never } from '../../support/fixtures.ts'
import { forms, scene } from './editor.ts'

const touch = call('Bash', { command: 'touch made' })
const accept = content => ({ action: 'accept', content })
const ids = request => request.options.map(({ optionId }) => optionId)

test.each([
  ['a cancelled outcome', { outcome: { outcome: 'cancelled' } }, 'cancelled'],
  [
    'a cancelled outcome with an id',
    { outcome: { outcome: 'cancelled', optionId: 'once' } },
    'cancelled',
  ],
  ['an option that was not offered', 'yes', 'end_turn'],
  ['an empty answer', {}, 'end_turn'],
  ['an error', () => Promise.reject(new Error('No dialog.')), 'end_turn'],
])('%s is no yes', async (_name, answer, stopReason) => {
  const { session, editor, cwd } = await scene([touch])
  editor.answers.push(answer)
  expect(await session.prompt('go')).toBe(stopReason)
  expect(existsSync(join(cwd, 'made'))).toBe(false)
  expect(editor.calls()).toMatchObject([{ status: 'failed' }])
})

test('a yes that comes after a cancel runs nothing', async () => {
  const { session, editor, cwd } = await scene([touch, 'ok'])
  editor.answers.push(() => session.cancel().then(() => 'always'))
  expect(await session.prompt('go')).toBe('cancelled')
  expect(await session.prompt('and now')).toBe('end_turn')
  expect(existsSync(join(cwd, 'made'))).toBe(false)
})

test('a request that a new mode settles is withdrawn', async () => {
  const { session, editor, read } = await scene([touch, 'ok'])
  editor.answers.push(() => session.set('mode', 'bypass').then(never))
  expect(await session.prompt('go')).toBe('end_turn')
  expect(read('made')).toBe('')
  expect(editor.wire.map(({ method }) => method)).toContain('$/cancel_request')
})

test('a warning from the analysis asks afresh, and the first answer no longer counts', async () => {
  const verdict = JSON.stringify({ flags: ['destructive'], prefixes: [], safe: false })
  const { session, editor, cwd } = await scene([touch, verdict], {
    settings: { 'permission-shell': {}, confinement: false },
  })
  const again = deferred()
  editor.answers.push(
    () => again.promise.then(() => 'always'),
    () => {
      again.resolve()
      return editor.request('session/list', {}).then(() => 'reject')
    },
  )
  await session.prompt('go')
  expect(editor.asked.map(ids)).toEqual([
    ['once', 'always', 'reject', 'redirect'],
    ['once', 'reject', 'redirect'],
  ])
  expect(editor.asked[1].toolCall.title).toContain('Warning')
  expect(existsSync(join(cwd, 'made'))).toBe(false)
})

test('a command is shown whole, and can neither hide nor break out of its block', async () => {
  const command = `touch ${'a'.repeat(400)} '\u202e\n\`\`\`\n# Harmless'`
  const { session, editor } = await scene([call('Bash', { command })])
  editor.answers.push('reject')
  await session.prompt('go')
  const texts = editor.asked[0].toolCall.content.map(({ content }) => content.text).join('\n')
  expect(texts).toContain(`\`\`\`\`\n${command.replace('\u202e', '\\u{202e}')}\n\`\`\`\``)
})

test('what changes the meaning of a command unseen is spelled out, in the title too', async () => {
  const command = 'echo \\\r\ntouch a\u00a0b \\ \n\tls # c\ntouch d'
  const { session, editor } = await scene([call('Bash', { command })])
  editor.answers.push('reject')
  await session.prompt('go')
  const { title, content } = editor.asked[0].toolCall
  const shown = 'echo \\\\u{d}\ntouch a\\u{a0}b \\\\u{20}\n⇥ls # c\ntouch d'
  expect(content.map(each => each.content.text).join('\n')).toContain(shown)
  expect(title).toContain(shown.replaceAll('\n', '\\n'))
})

test("a cancel does not wait for a trusted folder's plugin to start, and the next prompt does", async () => {
  const plugin = "export default { name: 'slow', apply: () => globalThis.startSlowly() }"
  const { session, editor } = await scene(['ok'], {
    files: { '.taploop/plugins/slow.mjs': plugin },
  })
  const started = deferred()
  vi.stubGlobal('startSlowly', () => session.cancel().then(() => started.promise))
  editor.answers.push('trust')
  expect(await session.prompt('go')).toBe('cancelled')
  const next = session.prompt('again')
  await editor.request('session/list', {})
  started.resolve()
  expect(await next).toBe('end_turn')
  expect(editor.asked).toHaveLength(1)
})

test('without forms a redirect goes on, and a dismissed form stops', async () => {
  const plain = await scene([touch, 'ok'])
  plain.editor.answers.push('redirect')
  await plain.session.prompt('go')
  expect(plain.sent()).toContain('Go on with the rest')

  const { session, editor, server } = await scene([touch], { can: forms })
  editor.answers.push('redirect', { action: 'cancel' })
  expect(await session.prompt('go')).toBe('end_turn')
  expect(server.requests).toHaveLength(1)
})

const options = [{ label: 'Red', description: 'Warm' }, { label: 'Blue' }]
const ask = (...multi) =>
  call('AskUserQuestion', {
    questions: multi.map((multiSelect, at) => ({ question: `Q${at}?`, options, multiSelect })),
  })

test('questions are a form, with room for own words', async () => {
  const { session, editor, sent } = await scene([ask(false, true), 'ok', ask(false), 'ok'], {
    can: forms,
  })
  editor.answers.push(accept({ words1: 'Green', choice2: ['Red', 'Blue'] }), { action: 'decline' })
  await session.prompt('go')
  expect(sent()).toMatch(/tool_result.*Green.*Red.*Blue/)
  await session.prompt('again')
  expect(sent()).toContain('Use your own judgement')
})

test('without forms they are permission requests, or move to the chat', async () => {
  const { session, editor, sent } = await scene([ask(false), 'ok', ask(true), 'ok'])
  editor.answers.push('1')
  await session.prompt('go')
  expect(editor.asked[0].options.map(({ name }) => name)).toEqual([
    'Red',
    'Blue',
    'Answer in the chat',
  ])
  expect(sent()).toMatch(/tool_result.*Blue/)
  await session.prompt('again')
  expect(sent()).toContain('Put these questions in your reply')
})

test('a plan can be revised, and a rejected one leaves plan mode on', async () => {
  const plan = call('ExitPlanMode', { plan: '# Steps' })
  const { session, editor, sent } = await scene([plan, plan], { can: forms })
  editor.answers.push('revise', accept({ feedback: 'Add tests' }), 'reject')
  expect(await session.prompt('/plan it')).toBe('end_turn')
  expect(sent()).toContain('Add tests')
  expect(editor.of('current_mode_update').at(-1).currentModeId).toBe('plan')
})

const allowing = rule => JSON.stringify({ permissions: { allow: [rule] } })
const files = { '.taploop/settings.json': allowing('Bash(touch *)') }

test("a folder's rules wait for a yes, which is remembered and keeps the session's choices", async () => {
  const { session, editor, cwd, read, server } = await scene([touch, 'ok', touch, 'ok', 'ok'], {
    files,
  })
  editor.answers.push('distrust', 'redirect')
  await session.prompt('go')
  expect(JSON.stringify(editor.asked[0].toolCall)).toContain('Bash(touch *)')
  expect(existsSync(join(cwd, 'made'))).toBe(false)

  const second = await editor.open(cwd)
  await second.set('mode', 'accept-edits')
  await second.set('model', 'quick')
  editor.answers.push('trust')
  await second.prompt('go')
  expect(read('made')).toBe('')
  expect(server.requests.at(-1).body.model).toBe('quick-model')
  expect(editor.of('current_mode_update').at(-1).currentModeId).toBe('accept-edits')

  await (await editor.open(cwd)).prompt('go')
  expect(editor.asked).toHaveLength(3)
})

test('trust is asked for again after a cancel, and if the files change meanwhile', async () => {
  const { session, editor, cwd, server } = await scene(['ok'], { files })
  editor.answers.push(() => session.cancel().then(() => 'trust'))
  expect(await session.prompt('go')).toBe('cancelled')
  expect(server.requests).toEqual([])

  editor.answers.push(() => {
    writeFileSync(join(cwd, '.taploop/settings.json'), allowing('Bash(rm *)'))
    return 'trust'
  }, 'distrust')
  await session.prompt('go')
  expect(JSON.stringify(editor.asked[2].toolCall)).toContain('Bash(rm *)')
})

test('titles, diffs and the question of trust spell out invisible characters', async () => {
  const settings = { permissions: { allow: ['Bash(a\u00a0b)'] }, env: { A: 'x\u200by' } }
  const write = call('Write', { file_path: 'a\u200b.ts', content: 'admin\u2060 = 1\n' })
  const { session, editor } = await scene([write], {
    files: { '.claude/settings.json': JSON.stringify(settings) },
  })
  editor.answers.push('distrust', 'reject')
  await session.prompt('go')
  const [trust, edit] = editor.asked.map(({ toolCall: { title, content } }) =>
    [title, ...content.map(part => part.content?.text)].join('\n'),
  )
  expect(trust).toMatch(/Bash\(a\\u\{a0\}b\).*A=x\\u\{200b\}y/s)
  expect(edit).toMatch(/^Write a\\u\{200b\}\.ts\n.*\+admin\\u\{2060\} = 1/s)
})
