import { setImmediate } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { historyProblem, TaploopError } from 'taploop'
import { Agents } from 'taploop/kit'
import { batch, call, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { defaultPlugins } from '../../../../plugins/preset.ts'
import { never, tapping, testSession } from '../../../support/fixtures.ts'
import { project } from '../../permissions/gated.ts'
import { delegate, explore, meeting, team } from './setup.ts'

const read = call('Read', { file_path: 'README.md' })

test('only the answer returns, and the usage is added to the turn', async () => {
  const { session, results, requests, events } = await team({
    main: [{ ...delegate('look'), usage: { inputTokens: 1 } }],
    look: [
      { ...read, text: 'Reading.', usage: { inputTokens: 10 } },
      { text: 'It greets.', usage: { inputTokens: 100 } },
    ],
  })
  const turn = await session.send('A secret of the main agent.')
  expect(turn).toMatchObject({ status: 'done', usage: { inputTokens: 111 } })
  const [result] = results()
  const report = { status: 'done', steps: 2, usage: { inputTokens: 110 } }
  expect(result).toMatchObject({ status: 'ok', text: 'It greets.', details: report })
  expect(result.details.timeMs).toBeTypeOf('number')
  expect(JSON.stringify(session.messages)).not.toMatch(/Reading|hello/)
  expect(JSON.stringify(requests.look)).not.toContain('secret of the main')

  const own = events.filter(event => event.agentId === result.details.agentId)
  const tie = { callId: result.callId, description: 'Do look', agentType: 'general-purpose' }
  expect(own[0]).toMatchObject({ type: 'subagent.started', ...tie })
  expect(own.at(-1)).toMatchObject({ type: 'subagent.ended', ...tie, ...report })
  expect(own.map(event => event.type)).toEqual(expect.arrayContaining(['text.delta', 'tool.ended']))
})

test('a sub-agent cannot delegate or leave plan mode', async () => {
  const { session, results, toolsOf } = await team({
    main: [delegate('child')],
    child: [delegate('grandchild'), call('ExitPlanMode', { plan: 'Go.' })],
  })
  await session.send('Go.')
  const mainOnly = ['Agent', 'ExitPlanMode']
  expect(toolsOf('main')).toEqual(expect.arrayContaining(mainOnly))
  expect(toolsOf('child').filter(name => mainOnly.includes(name))).toEqual([])
  for (const { text } of results('child')) expect(text).toContain('No tool is named')
})

test('read-only ones run side by side up to the cap, and others in order', async () => {
  const tasks = ['a', 'b', 'c', 'd', 'e']
  const meet = meeting(2)
  const { session, results } = await team(
    {
      main: [batch(...tasks.map(explore)), batch(delegate('f'), explore('g'))],
      a: [meet],
      b: [meet],
    },
    { subagents: { maxRunning: 2 } },
  )
  let running = 0
  const atStart = []
  session.on(({ type, description }) => {
    if (type === 'subagent.started') atStart.push([description.at(-1), ++running])
    if (type === 'subagent.ended') running--
  })
  await session.send('Go.')
  expect(results().map(result => result.status)).toEqual(Array(7).fill('ok'))
  expect(atStart.map(([task]) => task).join('')).toBe('abcdefg')
  expect(Math.max(...atStart.map(([, count]) => count))).toBe(2)
  expect(atStart.at(-1)).toEqual(['g', 1])
})

test.each([
  ['says nothing', [read, ' '], 'done', /without an answer\. What its calls did has not been/],
  [
    'fails',
    [{ ...read, text: 'So far.' }, () => Promise.reject(new TaploopError('down', 'No server.'))],
    'failed',
    /failed\. No server\..*last words:\nSo far\./s,
  ],
  ['is cut off', [{ text: 'Half', stop: 'length' }], 'limit', /reached a limit.*Half/s],
  ['is declined', [{ text: 'No.', stop: 'refusal' }], 'refused', /model declined/],
  ['runs out of steps', [read, read, read, read], 'limit', /used its 3 steps/],
])('one that %s gives an error, and the main agent goes on', async (_, job, status, text) => {
  const scripts = { main: [delegate('job')], job }
  const { session, results } = await team(scripts, { subagents: { maxSteps: 3 } })
  expect(await session.send('Go.')).toMatchObject({ status: 'done', text: 'Done.' })
  expect(results()).toMatchObject([
    { status: 'error', text: expect.stringMatching(text), details: { status } },
  ])
})

test('it is told of its last step, and can still answer', async () => {
  const scripts = { main: [delegate('job')], job: [read, 'Half of it.'] }
  const { session, results, requests } = await team(scripts, { subagents: { maxSteps: 2 } })
  await session.send('Go.')
  const told = requests.job.map(({ messages }) => JSON.stringify(messages).includes('last step'))
  expect(told).toEqual([false, true])
  expect(results()).toMatchObject([{ status: 'ok', text: 'Half of it.' }])
})

test("the turn's budget holds for its sub-agents", async () => {
  const scripts = { main: [delegate('job')], job: [read, read, read] }
  const { session, requests } = await team(scripts, { budget: { turn: { steps: 2 } } })
  expect(await session.send('Go.')).toMatchObject({ error: { code: 'step_limit' } })
  expect(requests.job).toHaveLength(1)
})

test('an interrupt at any event ends every sub-agent, and leaves a valid history', async () => {
  const cwd = project()
  const scripts = { main: [batch(explore('a'), explore('b'))], a: [read], b: [read] }
  const options = { subagents: { maxRunning: 1 } }
  for (let at = 1, status = ''; status !== 'done'; at++) {
    const { session, engine, ofType } = await team(scripts, options, { cwd })
    let seen = 0
    session.on(() => ++seen === at && session.interrupt())
    status = (await session.send('Go.')).status
    expect(status === 'interrupted' || at > 20).toBe(true)
    expect(historyProblem(session.messages)).toBeUndefined()
    expect(await session.call('subagent.list')).toEqual([])
    expect(ofType('subagent.ended')).toHaveLength(ofType('subagent.started').length)
    await engine.close()
  }
})

test('a client can list those at work, and closing the session ends them', async () => {
  let listed
  const hang = async () => {
    listed = await session.call('subagent.list')
    void session.close()
    return never()
  }
  const { session, results } = await team({ main: [explore('job')], job: [hang] })
  expect((await session.send('Go.')).status).toBe('interrupted')
  const [{ callId, status, details }] = results()
  expect(status).toBe('cancelled')
  const { agentId } = details
  expect(listed).toEqual([
    { agentId, callId, name: 'do-job', description: 'Do job', agentType: 'Explore' },
  ])
})

test('nothing is kept of 24 sub-agents, in the foreground or the background', async () => {
  const kept = []
  const ballast = () => ({})
  const watcher = tapping('watcher', hooks =>
    hooks.beforeStep.tap('watch', agent => {
      if (agent.parentId) kept.push(...[agent, agent.state(ballast)].map(each => new WeakRef(each)))
    }),
  )
  const room = { maxRunning: 24 }
  let left = 24
  const model = scriptedModel(({ messages }, agent) => {
    // A request holds its turn's signal, and so would count as a leak.
    model.requests.length = 0
    if (agent.parentId) return messages.length === 1 ? read : 'Seen.'
    if (left === 0) return 'Done.'
    return delegate(`task ${left--}`, { run_in_background: left % 4 === 0 })
  })
  const session = await testSession(
    [...defaultPlugins({ background: room, subagents: room }), model, watcher],
    { cwd: project() },
  )
  await session.send('Go.')
  await session.call('task.settle')
  expect(kept).toHaveLength(24 * 2 * 2)
  await session.send('Go on.')

  setFlagsFromString('--expose-gc')
  await setImmediate()
  runInNewContext('gc')()
  expect(kept.filter(each => each.deref())).toHaveLength(0)
})

test('a plugin prepares its traits and adds to its outcome, and one that fails costs no answer', async () => {
  const plugin = {
    name: 'around',
    needs: [Agents],
    apply({ use }) {
      const { beforeStart, afterEnd } = use(Agents).hooks
      beforeStart.tap('around', (traits, { description }) => ({ ...traits, prompt: description }))
      afterEnd.tap('around', (output, { traits }) => {
        if (traits.prompt === 'Do other') throw new Error('No luck.')
        return { ...output, content: [...output.content, { type: 'text', text: traits.prompt }] }
      })
    },
  }
  const scripts = { main: [delegate('job'), delegate('other')] }
  const { session, results } = await team(scripts, {}, { plugins: [plugin] })
  await session.send('Go.')
  expect(results().map(({ text }) => text)).toEqual([
    expect.stringMatching(/^Done\.\s*Do job$/),
    expect.stringMatching(/^Done\..*No luck\./s),
  ])
})
