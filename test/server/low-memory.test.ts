import { expect, onTestFinished, test, vi } from 'vitest'
import { Memory } from '../../server/local/memory.ts'
import { never } from '../support/fixtures.ts'
import { startServer } from '../support/server.ts'
import { connect, eventually, logged, withSession } from './wire.ts'

// The row `leak` of the live suite `neighbours` fills a real heap.
test("idle sessions go first, then the heaviest tenant's work, and nobody else's", async () => {
  const fit = vi.spyOn(Memory.prototype, 'fit')
  onTestFinished(() => fit.mockRestore())
  const it = await startServer()
  const [alice, bob] = [await withSession(it), await connect(it, it.bob.key)]
  vi.useFakeTimers({ toFake: ['Date'] })
  onTestFinished(() => vi.useRealTimers())
  for (const id of ['busy', 'idle']) await bob.request('openSession', { id })
  vi.setSystemTime(Date.now() + 6000)
  await bob.request('openSession', { id: 'in-use' })
  let answer
  it.alice.model.add(never)
  it.bob.model.add(() => new Promise(resolve => (answer = resolve)))
  const [heavy, light] = [alice.send('one', 'x'.repeat(10_000)), bob.send('busy', 'Hi')]
  await eventually(() => answer && it.alice.model.requests.length > 0)
  const [memory] = fit.mock.contexts
  const unloaded = () => logged(it, 'session.unloaded').map(({ sessionId }) => sessionId)

  memory.relieve({ share: 0.5, since: performance.now() })
  expect(logged(it, 'memory.low')).toEqual([])
  const before = performance.now()
  memory.relieve({ share: 0.75, since: before })
  await eventually(() => unloaded().length > 0)
  // That collection began before the idle session had gone.
  memory.relieve({ share: 0.75, since: before })
  expect(logged(it, 'memory.low')).toHaveLength(1)
  expect(unloaded()).toEqual(['idle'])

  memory.relieve({ share: 0.75, since: performance.now() })
  expect(await heavy).toMatchObject({
    status: 'limit',
    error: { code: 'limit_reached', message: expect.stringContaining('short of memory') },
  })
  answer('Done.')
  expect(await light).toMatchObject({ status: 'done' })
  expect(unloaded()).not.toContain('in-use')
  it.alice.model.add('Back.')
  expect(await alice.send('one', 'Again')).toMatchObject({ text: 'Back.' })
})
