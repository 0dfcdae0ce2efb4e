import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createEngine, historyProblem, messagesOf, textOf } from 'taploop'
import { defaultPlugins, memoryStore, storePlugin } from 'taploop/plugins'
import { batch, call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../../support/fixtures.ts'

const todos = (first, second) =>
  call('TodoWrite', {
    todos: [
      { id: '1', content: 'Change the greeting', status: first },
      { id: '2', content: 'Build', status: second },
    ],
  })
const explore = prompt => call('Agent', { description: prompt, prompt, subagent_type: 'Explore' })
/** Outlives its timeout, and ends only once the test lets it. */
const build = 'echo run >> runs; until [ -e go ]; do sleep 0.02; done; echo built'

const steps = [
  call('ExitPlanMode', { plan: 'PLAN: change the greeting, then build.' }),
  todos('in_progress', 'pending'),
  batch(explore('first'), explore('second')),
  call('Edit', { file_path: 'a.txt', old_string: 'hello', new_string: 'goodbye' }),
  todos('completed', 'in_progress'),
  // What this reply says that it has used makes the next step compact first.
  { ...call('Bash', { command: build, timeout: 1 }), usage: { inputTokens: 30_000 } },
  'Building.',
  todos('completed', 'completed'),
  'Built.',
]

/** Runs the task to its end, or interrupts it at an event. Then has the session answer once more. */
async function play(interruptAt) {
  const cwd = tempFolder({ 'a.txt': `hello\n${'filler line\n'.repeat(150)}` })
  const left = [...steps]
  const model = scriptedModel(({ purpose, messages }, agent) => {
    if (purpose !== 'step') return 'Summary.'
    if (!agent.parentId) return left.shift() ?? 'Fine.'
    return messages.some(({ role }) => role === 'tool')
      ? 'found-'.repeat(1500)
      : call('Read', { file_path: 'a.txt' })
  })
  const store = memoryStore()
  const options = { permissions: { mode: 'plan' }, compaction: { contextWindow: 32_000 } }
  const own = { ...storePlugin(() => store), name: 'own-store', replaces: 'store' }
  const engine = await createEngine({ plugins: [...defaultPlugins(options), own, model] })
  const session = await engine.openSession({ id: 's', cwd, interactive: true })
  const events = collectEvents(session)
  let counted = 0
  let interrupted
  session.on(event => {
    // How many of these come depends on how far the build has got.
    const varies = event.type.endsWith('.output') || event.type === 'checkpoint.updated'
    if (!varies && counted++ === interruptAt) {
      left.length = 0
      interrupted = session.interrupt()
    } else if (event.type === 'plan.proposed')
      session
        .call('plan.respond', { id: event.id, decision: 'accept', mode: 'accept-edits' })
        .catch(() => {})
    else if (event.type === 'approval.requested')
      session.call('approval.respond', { id: event.id, decision: 'once' }).catch(() => {})
  })

  await session.send('Change the greeting and build')
  writeFileSync(join(cwd, 'go'), '')
  await session.call('task.settle')
  await interrupted
  const [total, wasInterrupted] = [counted, interrupted !== undefined]
  counted = Number.NaN
  const after = await session.send('And now?')
  await engine.close()
  return {
    cwd,
    model,
    session,
    events,
    total,
    wasInterrupted,
    after,
    entries: await store.read('s'),
  }
}

function expectValid({ cwd, model, session, events, after, entries }, where) {
  expect([after.status, after.error], where).toEqual(['done', undefined])
  expect(
    events.filter(event => event.status === 'failed'),
    where,
  ).toEqual([])
  for (const { messages } of model.requests) expect(historyProblem(messages), where).toBeUndefined()
  for (const agentId of new Set(entries.map(entry => entry.agentId)))
    expect(historyProblem(messagesOf(entries, agentId)), where).toBeUndefined()
  expect(messagesOf(entries), where).toEqual(session.messages)
  const runs = join(cwd, 'runs')
  expect(existsSync(runs) ? readFileSync(runs, 'utf8') : '', where).toMatch(/^(run\n?)?$/)
}

test('a task through a plan, todos, sub-agents, a build and a compaction, interrupted at every event', async () => {
  const whole = await play(-1)
  expectValid(whole, 'without an interrupt')
  const of = type => whole.events.filter(event => event.type === type)
  expect(readFileSync(join(whole.cwd, 'a.txt'), 'utf8')).toMatch(/^goodbye\n/)
  expect(of('subagent.ended').map(event => event.status)).toEqual(['done', 'done'])
  expect(of('task.updated').map(event => event.task.status)).toEqual(['running', 'completed'])
  expect(of('compaction.ended').map(event => event.method)).toEqual(['summary'])
  const mainTurns = of('turn.ended').filter(event => event.agentId === 'main')
  expect(mainTurns.map(event => event.text)).toEqual(['Building.', 'Built.', 'Fine.'])
  expect(resultsOf(whole.session).every(result => result.status === 'ok')).toBe(true)
  const told = whole.session.messages
    .filter(message => message.role === 'user')
    .map(textOf)
    .join()
  for (const kept of ['Change the greeting and build', 'PLAN:', 'task-1', 'built'])
    expect(told).toContain(kept)
  const restored = whole.session.messages.filter(message => message.source === 'todos')
  expect(restored.map(textOf)).toEqual([expect.stringContaining('Change the greeting')])

  for (let at = 0; at < whole.total; at++) {
    const cut = await play(at)
    expect(cut.wasInterrupted).toBe(true)
    expectValid(cut, `interrupted at event ${at}`)
  }
}, 300_000)
