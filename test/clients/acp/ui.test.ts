import { fileURLToPath } from 'node:url'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { never, tempFolder } from '../../support/fixtures.ts'
import { forms, scene } from './editor.ts'

const plugin = ['release', 'ui'].map(name =>
  fileURLToPath(new URL(`../../support/${name}-plugin.ts`, import.meta.url)),
)
const open = (steps = [], can = {}) => scene(steps, { can, flags: { plugin } })
const accept = content => ({ action: 'accept', content })
const ui = (method, request) => `/ui ${method} ${JSON.stringify(request)}`
const many = ui('select', { message: 'Which?', options: ['a', 'b', 'c'], multiple: true })
const input = ui('input', { message: 'Name?', initial: 'web', placeholder: 'A name' })
const texts = ({ content }) => content.map(part => part.content.text)

test('a plugin selects, confirms and shows a status through forms', async () => {
  const { session, editor } = await open([], forms)
  editor.answers.push(accept({ choice1: 'production' }), accept({ choice1: 'Yes' }))
  await session.prompt('/release')
  expect(editor.asked.map(({ message }) => message)).toEqual([
    'release asks: Which stage?',
    'release asks: Release to production?\n\n```\nweb\napi\n```',
  ])
  expect(editor.said()).toMatch(/> release: The release is out\..*Done: production/s)
  expect(editor.calls()).toMatchObject([{ title: 'release: Released to production' }])
})

test('and without forms through permission requests, whose calls end', async () => {
  const { session, editor } = await open()
  editor.answers.push('0', 'Yes')
  await session.prompt('/release')
  expect(editor.asked[1].options.map(({ kind }) => kind)).toEqual(['allow_once', 'reject_once'])
  expect(texts(editor.asked[1].toolCall)[0]).toContain('web\napi')
  expect(editor.said()).toContain('Done: staging.')
  expect(editor.calls().map(({ status, title }) => `${status} ${title}`)).toEqual([
    'completed release: Released to staging',
    'completed release asks: Which stage? staging',
    'completed release asks: Release to staging? Yes',
  ])
})

test.each([
  [many, forms, [accept({ choice1: ['a', 'c'] })], 'Got ["a","c"]'],
  [many, forms, [accept({})], 'Got []'],
  [many, forms, [accept({ choice1: ['z'] })], 'Got undefined'],
  [many, {}, ['2', '0', 'done'], 'Got ["c","a"]'],
  [many, {}, ['2', 'dismiss'], 'Got undefined'],
  [input, forms, [accept({ words1: ' a\nb' })], 'Got " a\\nb"'],
  [input, forms, [{ action: 'decline' }], 'Got undefined'],
  [input, {}, [], 'no form for: Name? It gets no answer.'],
  [ui('confirm', 'Sure?'), forms, [accept({})], 'Got false'],
  [ui('confirm', 'Sure?'), forms, [() => Promise.reject(new Error('No dialog.'))], 'Got false'],
  [ui('notify', '![a](//b) <img>'), {}, [], '> demo: !\\[a\\](//b) \\<img\\>'],
])('%s ends, whatever the editor can do (%#)', async (prompt, can, answers, said) => {
  const { session, editor } = await open([], can)
  editor.answers.push(...answers)
  expect(await session.prompt(prompt)).toBe('end_turn')
  expect(editor.said()).toContain(said)
})

test("a sub-agent's request reaches the editor", async () => {
  const agent = call('Agent', { description: 'Look', prompt: 'Look around' })
  const { session, editor } = await open([agent, call('Confirm', { message: 'Sure?' }), 'a', 'b'])
  editor.answers.push('Yes')
  expect(await session.prompt('go')).toBe('end_turn')
  expect(editor.asked[0].toolCall.title).toContain('demo asks, for look: Sure?')
  expect(JSON.stringify(editor.calls())).toContain('Confirmed: true')
})

test('a cancel withdraws a form, which has the initial text and the placeholder', async () => {
  const { session, editor } = await open([], forms)
  editor.answers.push(() => session.cancel().then(never))
  expect(await session.prompt(input)).toBe('cancelled')
  expect(editor.asked[0].requestedSchema.properties).toEqual({
    words1: { type: 'string', title: 'Name?', description: 'A name', default: 'web' },
  })
  await expect.poll(() => editor.wire.map(({ method }) => method)).toContain('$/cancel_request')
})

test('what a plugin asks and shows as the session opens waits until the editor knows of it', async () => {
  const early = `import { Ui } from 'taploop/plugins'
    export default { name: 'early', needs: [Ui], apply({ hooks, use }) {
      use(Ui).status('Ready')
      hooks.open.tap('early', () => use(Ui).notify('Hello'))
      hooks.open.intercept({ done: () => use(Ui).confirm('Go?').then(yes => use(Ui).notify('Got ' + yes)) })
    } }`
  const flags = { plugin: [`${tempFolder({ 'early.mjs': early })}/early.mjs`] }
  const { editor } = await scene([], { flags })
  await editor.until(() => editor.said().includes('Got false'))
  const order = editor.wire.map(({ method, result }) => method ?? (result.sessionId && 'opened'))
  expect(order.indexOf('session/request_permission')).toBeGreaterThan(order.indexOf('opened'))
  expect(editor.said()).toContain('early: Hello')
  expect(editor.calls().map(({ title }) => title)).toContain('early: Ready')
})

test("a tool's display is its call's kind, title and content, also in a replay", async () => {
  const { session, editor, cwd } = await open([
    call('ListStages', { service: 'web' }),
    call('Show', { view: { type: 'markdown', text: '**Well**' } }),
    call('Show', { view: { type: 'markdown', text: '![a](//b)' } }),
    call('Show', { status: 'error', view: { type: 'diff', diff: '-a\n+b' } }),
    call('Plain', { details: { ticket: 'a|*b*' } }),
    'Done.',
  ])
  await session.prompt('go')
  const live = editor.calls()
  expect(live[0]).toMatchObject({ kind: 'fetch', title: 'Stages of web · 2 stages' })
  expect(live.map(texts)).toEqual([
    ['| Stage | Version |\n| --- | --- |\n| staging | 2 |\n| production | 1 |'],
    ['**Well**'],
    ['```markdown\n![a](//b)\n```'],
    ['```\nRaw text\n```', '```diff\n-a\n+b\n```'],
    ['```\nRaw text\n```', '|  |  |\n| --- | --- |\n| ticket | a\\|\\*b\\* |'],
  ])
  editor.updates.length = 0
  await editor.request('session/load', { sessionId: session.sessionId, cwd, mcpServers: [] })
  const shown = ({ kind, title, content }) => ({ kind, title, content })
  expect(editor.calls().map(shown)).toEqual(live.map(shown))
})
