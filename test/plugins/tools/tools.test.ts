import { createEngine, textOf, textOutput } from 'taploop'
import { allowAll, Tools, toolPlugin, tools } from 'taploop/plugins'
import { batch, call, resultsOf, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { deferred, tapping, testSession } from '../../support/fixtures.ts'

const inputSchema = {
  type: 'object',
  properties: { text: { type: 'string' }, list: { type: 'array' }, n: { type: 'integer' } },
  additionalProperties: false,
}
const tool = (name, more) =>
  toolPlugin({ name, description: name, inputSchema, run: JSON.stringify, ...more })
const echo = tool('Echo', { run: input => JSON.stringify(input) })

async function play(reply, ...plugins) {
  const model = scriptedModel([reply, 'ok'])
  const session = await testSession([model, tools({ maxResultChars: 200 }), allowAll(), ...plugins])
  await session.send('go')
  return { model, results: resultsOf(session), texts: resultsOf(session).map(textOf) }
}

test('reads run together', async () => {
  const [a, b] = [deferred(), deferred()]
  const meet = (name, mine, other) =>
    tool(name, { readOnly: true, run: () => mine.resolve(name) ?? other.promise })
  const { texts } = await play(batch(call('A'), call('B')), meet('A', a, b), meet('B', b, a))
  expect(texts).toEqual(['B', 'A'])
})

test('a batch with a write runs in order', async () => {
  const log = []
  const run = async ({ n }) => {
    log.push(`start ${n}`)
    await new Promise(setImmediate)
    log.push(`end ${n}`)
  }
  const calls = batch(call('R', { n: 1 }), call('R', { n: 2 }), call('W', { n: 3 }))
  await play(calls, tool('R', { readOnly: true, run }), tool('W', { run }))
  expect(log.join()).toBe('start 1,end 1,start 2,end 2,start 3,end 3')
})

test.each([
  [call('Echo', { n: 'x' }), '"n" must be integer'],
  [call('Echo', { txet: 'x' }), '"txet" is unknown (known: text, list, n)'],
  [call('Echo', { list: '[1' }), '"list" must be array'],
  [call('echo'), 'No tool is named "echo". The tools are: Echo.'],
])('bad call %# gets an error that says what to fix', async (reply, words) => {
  const { results, texts } = await play(reply, echo)
  expect(results[0].status).toBe('error')
  expect(texts[0]).toContain(words)
})

test('a string is decoded only where the schema wants a list, and null means absent', async () => {
  const { texts } = await play(call('Echo', { list: '[1]', text: '[1]', n: null }), echo)
  expect(JSON.parse(texts[0])).toEqual({ list: [1], text: '[1]' })
})

test('input that a plugin rewrote is validated too', async () => {
  const rewrite = tapping('rewrite', h =>
    h.prepareCall.tap('r', c => ({ ...c, input: { n: 0.5 } })),
  )
  expect((await play(call('Echo'), echo, rewrite)).texts[0]).toContain('"n" must be integer')
})

test('a throw is an error result, and long output is cut between characters', async () => {
  const { results, texts } = await play(
    batch(call('Throws'), call('Long')),
    tool('Throws', { run: () => Promise.reject(new Error('It broke.')) }),
    tool('Long', { run: () => `a${'😀'.repeat(5000)}b` }),
  )
  expect([results[0].status, texts[0]]).toEqual(['error', 'It broke.'])
  expect(texts[1]).toMatch(/^a😀+\n\[… \d+ characters left out …\]\n😀+b$/u)
  expect(texts[1].length).toBeLessThan(250)
})

test('the list is sorted and holds still', async () => {
  const { model } = await play(call('Echo'), tool('Z'), echo, tool('A'))
  expect(model.requests[0].tools.map(({ name }) => name)).toEqual(['A', 'Echo', 'Z'])
  expect(model.requests[1].tools).toBe(model.requests[0].tools)
})

test('an agent neither sees nor runs a tool outside its traits', async () => {
  const message = { role: 'user', content: [{ type: 'text', text: 'work' }] }
  const delegate = tool('Delegate', {
    run: async (_input, { agent }) =>
      (await agent.spawn({ tools: ['A'] }).claim(a => a.append({ type: 'message', message }))).text,
  })
  const model = scriptedModel([call('Delegate'), call('Echo'), 'child', 'parent'])
  await (await testSession([model, tools(), allowAll(), delegate, echo, tool('A')])).send('go')
  expect(model.requests[1].tools.map(({ name }) => name)).toEqual(['A'])
  expect(textOf(resultsOf(model.requests[2])[0])).toContain('No tool is named "Echo"')
})

test('a tool with side effects cannot join an engine that has no gate', async () => {
  await expect(createEngine({ plugins: [tools(), echo] })).rejects.toThrow('allowAll()')
  const sneaky = {
    name: 'sneaky',
    needs: [Tools],
    apply: ({ use }) => use(Tools).register({ name: 'W', description: '', inputSchema, run() {} }),
  }
  await expect(testSession([tools(), sneaky])).rejects.toThrow('has no gate')
})

test('an unknown option stops createEngine', async () => {
  await expect(createEngine({ plugins: [tools({ maxResultChar: 1 })] })).rejects.toMatchObject({
    code: 'invalid_options',
    message: expect.stringContaining('"maxResultChar" is unknown (known: maxResultChars)'),
  })
})

test('a failure stays one although its content is a plain string', async () => {
  const failing = tool('T', { run: () => ({ status: 'error', content: 'It failed.' }) })
  const { results, texts } = await play(call('T'), failing)
  expect([results[0].status, texts[0]]).toEqual(['error', 'It failed.'])
})

test.each([
  [{ type: 'string', pattern: '^a\\-b$' }, 'a-b'],
  [{ type: 'array', prefixItems: [{ type: 'number' }], items: false }, [1]],
  [{ type: 'string', nullable: true }, null],
])('the schema %j takes %j', async (schema, value) => {
  const inputSchema = { type: 'object', properties: { value: schema }, required: ['value'] }
  const { results } = await play(call('T', { value }), tool('T', { inputSchema, run: () => 'ok' }))
  expect(results[0].status).toBe('ok')
})

test('the output hook sees a whole result, and what it gives is limited', async () => {
  const lengths = []
  const apply = ({ use }) => {
    const { output } = use(Tools).hooks
    output.tap('replace', (given, { name }) => textOutput('ok', `${name} ${textOf(given)}`))
    output.tap({ name: 'look', stage: 'first' }, given => void lengths.push(textOf(given).length))
  }
  const long = tool('Long', { run: () => 'x'.repeat(1000) })
  const { texts } = await play(call('Long'), long, { name: 'tapper', needs: [Tools], apply })
  expect(lengths).toEqual([1000])
  expect(texts[0]).toMatch(/^Long x+\s*\[… \d+ characters left out/)
})
