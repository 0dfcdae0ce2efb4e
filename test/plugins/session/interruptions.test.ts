import { getEventListeners } from 'node:events'
import { textOf } from 'taploop'
import { Commands, defaultPlugins } from 'taploop/plugins'
import { call, scriptedModel } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { deferred, never, tempFolder, testEngine } from '../../support/fixtures.ts'

async function opened(steps, { home, settings, plugins = [] } = {}) {
  const model = scriptedModel(steps)
  const engine = await testEngine([...defaultPlugins({ home, ...settings }), model, ...plugins])
  const session = await engine.openSession({ id: 'one', cwd: home ?? tempFolder() })
  const told = () =>
    model.requests.at(-1).messages.map(each => (each.role === 'tool' ? '' : textOf(each)))
  return { engine, session, model, told }
}

/** A step that never answers, and a promise that it was asked. */
function silence(words) {
  const { promise: asked, resolve } = deferred()
  const step = request => {
    if (words) request.onDelta({ type: 'text', text: words })
    resolve()
    return never()
  }
  return { asked, step }
}

const cancelled = expect.stringContaining('cancelled')

describe('the model is told that a request is cancelled', () => {
  test.each([
    ['before any reply', undefined, ['Remove it', cancelled, 'What time is it?']],
    ['during the reply', 'I will', ['Remove it', 'I will', cancelled, 'What time is it?']],
  ])('after an interrupt %s, also after a resume', async (_when, words, expected) => {
    const home = tempFolder()
    const { asked, step } = silence(words)
    const first = await opened([step], { home })
    const sent = first.session.send('Remove it')
    await asked
    await first.session.interrupt()
    expect((await sent).status).toBe('interrupted')
    await first.engine.close()

    const { session, told } = await opened(['Noon.'], { home })
    await session.send('What time is it?')
    expect(told()).toEqual(expected)
  })

  test('when the session closed before any reply, and the person moves on', async () => {
    const home = tempFolder()
    const { asked, step } = silence()
    const first = await opened([step], { home })
    void first.session.send('Remove it')
    await asked
    await first.engine.close()

    const { session, told } = await opened(['Noon.', 'Yes.'], { home })
    await session.send('/help')
    await session.send('What time is it?')
    await session.send('Sure?')
    expect(told()).toEqual(['Remove it', 'What time is it?', cancelled, 'Noon.', 'Sure?'])
  })

  test('when its turn failed before any reply', async () => {
    const { session, told } = await opened([() => JSON.parse('{'), 'Noon.'])
    expect((await session.send('Remove it')).status).toBe('failed')
    await session.send('What time is it?')
    expect(told()).toEqual(['Remove it', 'What time is it?', cancelled])
    expect(told()[2]).toContain('new message starts at "What time is it?"')
  })

  test('but not of messages that one turn took in together', async () => {
    const { session, told } = await opened([call('Glob', { pattern: '*' }), 'Both.', 'Yes.'])
    await Promise.all([session.send('One'), session.send('Two')])
    await session.send('Sure?')
    expect(told().join()).not.toContain('cancelled')
  })
})

describe.each([
  ['with a queue', {}],
  ['without a queue', { queue: false }],
])('the signal of a send, %s,', (_name, settings) => {
  test('interrupts its turn, and is not stored', async () => {
    const { asked, step } = silence()
    const { session } = await opened([step], { settings })
    const controller = new AbortController()
    const sent = session.send('Remove it', { signal: controller.signal })
    await asked
    controller.abort()
    expect((await sent).status).toBe('interrupted')
    expect(session.busy).toBe(false)
    expect(session.messages[0]).not.toHaveProperty('options')
  })

  test('interrupts its command', async () => {
    const { asked, step } = silence()
    const slow = {
      name: 'slow',
      needs: [Commands],
      apply: ({ use }) => void use(Commands).register({ name: 'slow', description: '', run: step }),
    }
    const { session } = await opened([], { settings, plugins: [slow] })
    const controller = new AbortController()
    const sent = session.send('/slow', { signal: controller.signal })
    await asked
    controller.abort()
    expect((await sent).status).toBe('interrupted')
    expect([session.busy, session.messages.length]).toEqual([false, 0])
  })

  test('sends nothing if it has aborted already', async () => {
    const { session } = await opened([], { settings })
    expect(await session.send('Remove it', { signal: AbortSignal.abort() })).toMatchObject({
      status: 'interrupted',
      returned: [{ text: 'Remove it' }],
    })
    expect(session.messages).toEqual([])
  })

  test('does not reach a later turn', async () => {
    const controller = new AbortController()
    const { session } = await opened(['One.', () => controller.abort() ?? 'Two.'], { settings })
    await session.send('First', { signal: controller.signal })
    expect(getEventListeners(controller.signal, 'abort')).toEqual([])
    expect((await session.send('Second')).status).toBe('done')
  })
})

test('the signal of input that waits takes only that input back', async () => {
  const [asked, reply] = [deferred(), deferred()]
  const { session, told } = await opened([() => asked.resolve() ?? reply.promise, 'Three.'])
  const first = session.send('First')
  await asked.promise
  const controller = new AbortController()
  const second = session.send('Second', { signal: controller.signal })
  const third = session.send('Third')
  await expect.poll(() => session.call('queue.list')).toHaveLength(2)
  controller.abort()
  expect(await second).toMatchObject({ status: 'interrupted', returned: [{ text: 'Second' }] })
  reply.resolve('One.')
  expect([(await first).status, (await third).status]).toEqual(['done', 'done'])
  expect(told()).toEqual(['First', 'One.', 'Third'])
})

test("input that waits goes on when another's signal ends the turn", async () => {
  const { asked, step } = silence()
  const { session, told } = await opened([step, 'Two.'])
  const controller = new AbortController()
  const first = session.send('First', { signal: controller.signal })
  await asked
  const second = session.send('Second')
  await expect.poll(() => session.call('queue.list')).toHaveLength(1)
  controller.abort()
  expect([(await first).status, (await second).status]).toEqual(['interrupted', 'done'])
  expect(told()).toEqual(['First', cancelled, 'Second'])
})

test('a signal that is none is refused', async () => {
  const { session } = await opened([])
  const sent = session.send('Hello', { signal: new AbortController() })
  await expect(sent).rejects.toMatchObject({ code: 'invalid_options' })
})
