import { textOf, textOutput } from 'taploop'
import { batch, call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { deferred, tapping, testSession } from '../support/fixtures.ts'

const echo = tapping('echo', hooks =>
  hooks.tool.tap({ name: 'echo', stage: 'provide' }, () => c => textOutput('ok', `ran ${c.name}`)),
)
const note = text => ({
  type: 'message',
  message: { role: 'user', content: [{ type: 'text', text }], source: 'test' },
})

describe('a turn', () => {
  test('runs steps until the model stops calling, and sums their usage', async () => {
    const model = scriptedModel([
      { ...call('A'), usage: { inputTokens: 10, outputTokens: 1 } },
      { text: 'All done', reasoning: 'Hm', usage: { inputTokens: 5, cacheReadTokens: 11 } },
    ])
    const session = await testSession([model, echo], { id: 's' })
    const events = collectEvents(session)
    expect(await session.send('go')).toEqual({
      status: 'done',
      text: 'All done',
      usage: { inputTokens: 15, outputTokens: 1, cacheReadTokens: 11, cacheWriteTokens: 0 },
    })
    expect(session.messages.map(m => m.role)).toEqual(['user', 'assistant', 'tool', 'assistant'])
    expect(events.map(e => e.type).join(' ')).toBe(
      'turn.started usage tool.started tool.ended thinking.delta text.delta text.delta usage turn.ended',
    )
    events.forEach((event, index) => {
      expect(event).toMatchObject({ seq: index + 1, sessionId: 's', agentId: 'main' })
    })
    expect(JSON.parse(JSON.stringify(events))).toEqual(events)
  })

  test('extends each request with the very same frozen messages', async () => {
    const model = scriptedModel([call('A', { deep: { list: [1] } }), 'ok'])
    await (await testSession([model, echo])).send('go')
    const [first, second] = model.requests
    expect(second.messages[0]).toBe(first.messages[0])
    expect(first.messages).toHaveLength(1)
    expect(Object.isFrozen(second.messages[1].content[0].input.deep.list)).toBe(true)
  })

  test('is refused while another runs, and the first is unharmed', async () => {
    const session = await testSession([scriptedModel(['one'])])
    const first = session.send('a')
    await expect(session.send('b')).rejects.toMatchObject({ code: 'session_busy' })
    expect((await first).text).toBe('one')
    expect(session.messages).toHaveLength(2)
  })

  test.each([[''], [' \n'], [[]], [42], [[{ type: 'text' }]]])('refuses input %j', async input => {
    const session = await testSession([scriptedModel()])
    await expect(session.send(input)).rejects.toMatchObject({ code: 'invalid_input' })
    expect(session.messages).toEqual([])
  })

  test('fails with a code when no plugin is a model, and no wrapper is blamed', async () => {
    const wrapper = tapping('retry', hooks => hooks.model.tap('retry', next => r => next(r)))
    const { status, error } = await (await testSession([wrapper])).send('go')
    expect(status).toBe('failed')
    expect(error).toMatchObject({ code: 'no_model', plugin: 'kernel' })
  })

  test('withdraws half a reply that failed, stores none of it, and can go on', async () => {
    const model = scriptedModel([
      request => {
        request.onDelta({ type: 'text', text: 'Half an' })
        throw new Error('cut')
      },
      'Whole',
    ])
    const session = await testSession([model])
    const events = collectEvents(session)
    expect(await session.send('a')).toMatchObject({ status: 'failed', text: '' })
    expect(events.map(e => e.type)).toContain('reply.withdrawn')
    expect(await session.send('b')).toMatchObject({ status: 'done', text: 'Whole' })
    expect(JSON.stringify(session.messages)).not.toContain('Half')
  })

  test('is not done when the reply was cut off', async () => {
    const session = await testSession([scriptedModel([{ text: 'Half', stop: 'length' }])])
    expect(await session.send('a')).toMatchObject({
      status: 'limit',
      text: 'Half',
      error: { code: 'output_limit' },
    })
  })

  test('runs no call of a reply that the model broke off as a refusal', async () => {
    const session = await testSession([scriptedModel([{ ...call('A'), stop: 'refusal' }]), echo])
    expect(await session.send('a')).toMatchObject({ status: 'refused' })
    expect(resultsOf(session).map(r => r.status)).toEqual(['cancelled'])
  })

  test('goes on when stopping has more to do, and not when it adds nothing', async () => {
    const answers = ['Run the tests too.', true]
    const nag = tapping('nag', hooks => hooks.stopping.tap('nag', () => answers.shift()))
    const model = scriptedModel(['one', 'two'])
    expect((await (await testSession([model, nag])).send('go')).text).toBe('two')
    expect(textOf(model.requests[1].messages.at(-1))).toBe('Run the tests too.')
    expect(model.requests).toHaveLength(2)
  })

  test('ends as a plugin says', async () => {
    const budget = tapping('budget', hooks =>
      hooks.beforeStep.tap('budget', agent => agent.end({ status: 'limit' })),
    )
    const model = scriptedModel()
    expect((await (await testSession([model, budget])).send('go')).status).toBe('limit')
    expect(model.requests).toEqual([])
  })

  test('is released before turn.ended and idle, so either can start the next', async () => {
    const second = deferred()
    const waker = tapping('waker', hooks =>
      hooks.idle.tap('waker', (agent, { text }) => {
        if (text === 'one') second.resolve(agent.claim(active => active.append(note('wake'))))
      }),
    )
    await (await testSession([scriptedModel(['one', 'two']), waker])).send('go')
    expect((await second.promise).text).toBe('two')
  })
})

describe('a batch', () => {
  test('gets unique ids where the server repeats or omits them', async () => {
    const calls = [
      { id: 'x', name: 'A' },
      { id: 'x', name: 'B' },
      { id: '', name: 'C' },
    ]
    const session = await testSession([scriptedModel([{ calls }, { calls }, 'ok']), echo])
    expect((await session.send('go')).status).toBe('done')
    expect(new Set(resultsOf(session).map(r => r.callId)).size).toBe(6)
    expect(resultsOf(session).map(textOf).join()).toBe('ran A,ran B,ran C,ran A,ran B,ran C')
  })

  test('stores results as they finish, and shows them in the order of the calls', async () => {
    const stored = []
    const backwards = tapping('backwards', hooks => {
      hooks.dispatch.tap('backwards', next => calls => next(calls.toReversed()))
      hooks.record.tap('spy', e => void (e.type === 'result' && stored.push(textOf(e.result))))
    })
    const model = scriptedModel([batch(call('A'), call('B')), 'ok'])
    const session = await testSession([model, echo, backwards])
    await session.send('go')
    expect(stored).toEqual(['ran B', 'ran A'])
    expect(resultsOf(session).map(textOf)).toEqual(['ran A', 'ran B'])
  })

  test('has one result a call although a scheduler drops, repeats and invents calls', async () => {
    const sloppy = tapping('sloppy', hooks =>
      hooks.dispatch.tap('sloppy', next => async ([first]) => {
        await next([{ ...first }, first, { id: 'new', name: 'Z', input: {} }])
      }),
    )
    const model = scriptedModel([batch(call('A'), call('B')), 'ok'])
    const session = await testSession([model, echo, sloppy])
    await session.send('go')
    expect(resultsOf(session).map(textOf)).toEqual(['ran A', 'Not run: it was never scheduled.'])
  })

  test('keeps a message that comes during it until after the results', async () => {
    const noter = tapping('noter', hooks =>
      hooks.guard.tap('noter', async (_call, agent) => void (await agent.append(note('psst')))),
    )
    const session = await testSession([scriptedModel([call('A'), 'ok']), echo, noter])
    await session.send('go')
    expect(session.messages.map(m => m.role).join()).toBe('user,assistant,tool,user,assistant')
  })

  test('answers output that is not JSON with an error', async () => {
    const big = tapping('big', hooks =>
      hooks.tool.tap('big', () => () => ({ ...textOutput('ok', ''), details: { n: 1n } })),
    )
    const session = await testSession([scriptedModel([call('A'), 'ok']), big])
    expect((await session.send('go')).status).toBe('done')
    expect(textOf(resultsOf(session)[0])).toContain('not JSON')
  })
})

describe('the verbs', () => {
  test('a side request is counted, and leaves no message or delta', async () => {
    const asker = tapping('asker', hooks =>
      hooks.beforeStep.tap('asker', async agent => {
        await agent.ask({ system: [], tools: [], messages: [note('sum up').message] }, 'summary')
      }),
    )
    const model = scriptedModel([{ text: 'aside', usage: { outputTokens: 7 } }, 'main'])
    const session = await testSession([model, asker])
    const events = collectEvents(session)
    expect((await session.send('go')).usage.outputTokens).toBe(7)
    expect(model.requests.map(r => r.purpose)).toEqual(['summary', 'step'])
    expect(JSON.stringify([session.messages, events])).not.toContain('aside')
  })

  test('a side call passes the guards, and stays out of the history', async () => {
    const results = []
    const side = tapping('side', hooks => {
      hooks.guard.tap('side', c => (c.name === 'B' ? { deny: 'Not B.' } : undefined))
      hooks.beforeStep.tap('side', async agent => {
        for (const name of 'AB') results.push(textOf(await agent.run({ name, input: {} })))
      })
    })
    const session = await testSession([scriptedModel(['ok']), echo, side])
    await session.send('go')
    expect(results).toEqual(['ran A', 'Not B.'])
    expect(resultsOf(session)).toEqual([])
  })

  test('a spawned agent has its own history, state and id, and adds to its parent', async () => {
    const counter = () => ({ steps: 0 })
    const seen = []
    const delegate = tapping('delegate', hooks => {
      hooks.beforeStep.tap('count', agent => void seen.push(++agent.state(counter).steps))
      hooks.tool.tap('delegate', (_next, agent) => async () => {
        const child = agent.spawn({ tools: [] })
        const { text } = await child.claim(active => active.append(note('subtask')))
        await child.close()
        expect(child.claim(() => {})).toBeUndefined()
        return textOutput('ok', text)
      })
    })
    const model = scriptedModel([call('Agent'), { text: 'found', usage: { inputTokens: 9 } }, 'ok'])
    const session = await testSession([model, delegate])
    const events = collectEvents(session)
    expect((await session.send('go')).usage.inputTokens).toBe(9)
    expect(model.requests[1].messages.map(textOf)).toEqual(['subtask'])
    expect(resultsOf(session).map(textOf)).toEqual(['found'])
    expect(seen).toEqual([1, 1, 2])
    expect(events.find(e => e.text === 'found').agentId).toMatch(/^agent-/)
  })

  test('only the running turn may add messages', async () => {
    let main
    const turns = []
    const keeper = tapping('keeper', (hooks, { agent }) => {
      main = agent
      hooks.beforeStep.tap('keeper', active => void turns.push(active))
    })
    const reply = deferred()
    const session = await testSession([scriptedModel(['one', () => reply.promise]), keeper])
    await session.send('a')
    const second = session.send('b')
    await expect(turns[0].append(note('late'))).rejects.toMatchObject({ code: 'turn_ended' })
    await expect(turns[0].run({ name: 'A', input: {} })).rejects.toThrow('has ended')
    await expect(main.append(note('outside'))).rejects.toMatchObject({ code: 'agent_busy' })
    await expect(main.append({ type: 'own.entry' })).resolves.toMatchObject({ agentId: 'main' })
    reply.resolve('two')
    await second
    expect(session.messages.map(textOf)).toEqual(['a', 'one', 'b', 'two'])
  })

  test('a command can claim a turn that never asks the model', async () => {
    const command = tapping('command', hooks =>
      hooks.input.tap('command', (_input, agent) =>
        agent.claim(active => active.end({ status: 'done', text: 'Help text' })),
      ),
    )
    const session = await testSession([command])
    expect(await session.send('/help')).toMatchObject({ status: 'done', text: 'Help text' })
    expect(session.messages).toEqual([])
  })
})
