import { setImmediate } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import fc from 'fast-check'
import { modelAdapter, models } from 'taploop/plugins'
import { expect, test, vi } from 'vitest'
import { messagesFormat } from '../../../plugins/models/anthropic/request.ts'
import { Transcript } from '../../../plugins/models/lib/transcript.ts'
import { testEngine } from '../../support/fixtures.ts'
import { text } from './setup.ts'

const endpoint = { provider: 'anthropic', model: 'm', baseUrl: 'http://127.0.0.1' }
const format = messagesFormat(endpoint)
const tools = Object.freeze([])
const said = (role, words) => ({ role, content: [text(words)] })

function outcome(transcript, request) {
  try {
    const { head, bytes, turns, origin } = transcript.encode(request)
    return { head, bytes, turns: [...turns], origin }
  } catch (error) {
    return { code: error.code }
  }
}

test('however a history changes, its bytes are those of a fresh start, and earlier ones stay', () => {
  const words = fc.constantFrom('', 'a', 'b', 'é'.repeat(5000))
  const change = fc.record({
    kind: fc.constantFrom('add', 'add', 'add', 'insert', 'remove', 'mutate', 'system'),
    role: fc.constantFrom('user', 'assistant', 'tool'),
    frozen: fc.boolean(),
    at: fc.nat(8),
    words,
  })
  const holds = fc.property(fc.array(change, { maxLength: 25, size: 'max' }), changes => {
    const transcript = new Transcript(endpoint, format)
    const request = { system: [], tools, messages: [], conversation: {} }
    const { messages } = request
    const sent = []
    for (const { kind, role, frozen, at, words } of changes) {
      const thought = { type: 'reasoning', text: 'Hm.', native: { signature: 'signed' } }
      const made = {
        user: said('user', words),
        assistant: { role, content: [thought, text(words)], origin: sent.at(-1)?.got.origin },
        tool: { role, results: [{ callId: 'c', status: 'ok', content: [text(words)] }] },
      }[role]
      const message = frozen ? Object.freeze(made) : made
      if (kind === 'add') messages.push(message)
      if (kind === 'insert') messages.splice(at, 0, message)
      if (kind === 'remove') messages.splice(at, 1)
      if (kind === 'system') request.system[0] = words
      if (kind === 'mutate' && !Object.isFrozen(messages[at]))
        messages[at].content?.push(text(words))
      const fresh = outcome(new Transcript(endpoint, format), request)
      sent.push({ got: outcome(transcript, request), fresh })
    }
    const readable = ({ head, bytes, ...rest }) => ({ ...rest, body: `${head}${bytes}` })
    for (const { got, fresh } of sent) expect(readable(got)).toEqual(readable(fresh))
  })
  fc.assert(holds, { seed: 1, numRuns: 100 })
})

test('each message is written once, even behind one that a plugin makes anew for each step', () => {
  const spied = { head: vi.fn(format.head), input: vi.fn(format.input), reply: vi.fn(format.reply) }
  const transcript = new Transcript(endpoint, spied)
  const [history, conversation] = [[], {}]
  for (let step = 0; step < 20; step++) {
    history.push(Object.freeze(said('assistant', 'Yes?')), Object.freeze(said('user', 'More.')))
    const messages = [said('user', 'A preamble.'), ...history]
    transcript.encode({ system: ['Be brief.'], tools, messages, conversation })
  }
  expect(Object.values(spied).map(({ mock }) => mock.calls.length)).toEqual([1, 21, 20])
})

test('the fingerprint in stored replies stays what it is', () => {
  const messages = [said('user', 'é'), said('assistant', 'Two'), said('user', 'Three')]
  const { origin } = new Transcript(endpoint, format).encode({ system: ['S'], tools, messages })
  expect(origin.prefix).toBe('csiQtp0FyjriKNd_gPpZEg')
})

test('the steps of an agent share a conversation, which an idle session does not keep alive', async () => {
  const seen = []
  const connect = () => async request => {
    const calls = seen.push(new WeakRef(request.conversation)) === 1
    const part = calls ? { type: 'call', id: 'c', name: 'None', input: {} } : text('Done.')
    return { role: 'assistant', content: [part], stop: 'end' }
  }
  const main = { provider: 'own', model: 'm' }
  const engine = await testEngine([models({ main }), modelAdapter({ provider: 'own', connect })])
  const session = await engine.openSession()
  await session.send('One')
  await session.send('Two')
  expect([seen.length, new Set(seen.map(each => each.deref())).size]).toEqual([3, 1])
  await setImmediate()
  setFlagsFromString('--expose-gc')
  runInNewContext('gc')()
  expect(seen[0].deref()).toBeUndefined()
})

test("a tool's schema that is changed in place is sent from the next input on", () => {
  const inputSchema = { type: 'object', description: 'old' }
  const request = {
    system: [],
    tools: Object.freeze([Object.freeze({ name: 'A', description: '', inputSchema })]),
    messages: [said('user', 'Go.')],
    conversation: {},
  }
  const transcript = new Transcript(endpoint, format)
  transcript.encode(request)
  for (const [at, conversation] of [request.conversation, {}].entries()) {
    inputSchema.description = `new ${at}`
    expect(`${transcript.encode({ ...request, conversation }).head}`).toContain(`new ${at}`)
  }
})

test('a request that cannot be written leaves no trace in the next', () => {
  const transcript = new Transcript(endpoint, format)
  const request = { system: [], tools, conversation: {} }
  const encode = (...messages) => `${transcript.encode({ ...request, messages }).bytes}`
  const second = Object.freeze(said('user', 'Second.'))
  encode(said('user', 'First.'))
  expect(() => encode(second, { ...said('user', 'Odd.'), size: 1n })).toThrow(TypeError)
  expect(encode(second)).toContain('Second.')
})
