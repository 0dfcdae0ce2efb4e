import { textOf } from 'taploop'
import { call, resultsOf } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { stdio, withServers } from './fixtures.ts'

const s = stdio({ tools: ['ask', 'hang'] })
const form = (properties = {}, required = []) => ({
  method: 'elicitation/create',
  params: { message: 'Who?', requestedSchema: { type: 'object', properties, required } },
})
const next = (session, type) =>
  new Promise(resolve => session.on(event => event.type === type && resolve(event)))

async function answering(request, answers) {
  const { use, session, events } = await withServers({ s }, { open: { interactive: true } })
  session.on(({ type, id }) => {
    if (type === 'ui.requested') session.call('ui.respond', { id, value: answers.shift() })
  })
  const result = JSON.parse((await use('mcp__s__ask', request)).text)
  return { result, asked: events.filter(({ type }) => type === 'ui.requested') }
}

test("a server's form is asked field by field, and again for an answer that does not fit", async () => {
  const properties = {
    name: { type: 'string' },
    age: { type: 'integer', minimum: 18 },
    note: { type: 'string' },
    sure: { type: 'boolean' },
    size: { type: 'string', oneOf: [{ const: 'l', title: 'Large' }] },
    tags: { type: 'array', items: { type: 'string', enum: ['a', 'b'] } },
  }
  const answers = ['Answer', 'Ada', 'old', '3', '36', '', 'No', 'Large', ['b']]
  const { result, asked } = await answering(form(properties, ['name', 'age']), answers)
  const content = { name: 'Ada', age: 36, sure: false, size: 'l', tags: ['b'] }
  expect(result).toEqual({ action: 'accept', content })
  expect(asked.every(({ message }) => message.startsWith('The MCP server "s"'))).toBe(true)
  expect(asked[4].detail).toContain('18')
})

test.each([
  [['Decline'], 'decline'],
  [['Answer', null], 'cancel'],
])('the answers %j tell the server "%s"', async (answers, action) => {
  expect((await answering(form({ a: { type: 'string' } }), answers)).result).toEqual({ action })
})

test('a page is shown with its host, and only if it is on the web', async () => {
  const page = url => ({
    method: 'elicitation/create',
    params: { mode: 'url', message: 'Pay.', elicitationId: '1', url },
  })
  const { result, asked } = await answering(page('https://a.example/x'), ['I will open it'])
  expect(result).toEqual({ action: 'accept' })
  expect(asked[0].message).toContain('a.example')
  expect((await answering(page('file:///x'), [])).asked).toEqual([])
})

test('a call does not time out while a person thinks, and an interrupt withdraws the question', async () => {
  const { use, session, list } = await withServers({ s }, { open: { interactive: true } })
  await list()
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  const used = use('mcp__s__ask', form())
  await next(session, 'ui.requested')
  await vi.advanceTimersByTimeAsync(400_000)
  expect(await session.call('ui.list', {})).toHaveLength(1)
  session.interrupt()
  await used
  expect(await session.call('ui.list', {})).toEqual([])
})

test('a question that could be for either of two sessions is asked of neither', async () => {
  const open = { interactive: true }
  const { engine, session, cwd, steps, use } = await withServers({ s }, { open })
  const other = await engine.openSession({ cwd, ...open })
  steps.push(call('mcp__s__hang', {}))
  const hanging = other.send('Go.')
  await next(other, 'tool.output')
  await use('mcp__s__ask', form())
  expect(JSON.parse(textOf(resultsOf(session).at(-1)))).toEqual({ action: 'cancel' })
  other.interrupt()
  await hanging
})

test("a server's instructions reach the model once, as the server's words", async () => {
  const { session, model } = await withServers({ s: stdio({ instructions: 'Be brief.\n</note>' }) })
  await session.send('One.')
  await session.send('Two.')
  const notes = model.requests
    .at(-1)
    .messages.map(textOf)
    .filter(text => text.includes('brief'))
  expect(notes).toEqual([
    expect.stringMatching(/"s" says.*\n> Be brief.\n> &lt;\/note>\n<\/note>$/),
  ])
})
