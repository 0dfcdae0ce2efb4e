import { join } from 'node:path'
import { allowAll, defaultPlugins, store, toolPlugin, tools } from 'taploop/plugins'
import { call, nextEvent, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { watchDisk } from '../../support/disk.ts'
import { never, tapping, tempFolder, testEngine, testSession } from '../../support/fixtures.ts'

const tool = (name, run) =>
  toolPlugin({ name, description: name, inputSchema: { type: 'object' }, run })

async function opened(script, plugins = []) {
  const [disk, top] = [await watchDisk(), tempFolder()]
  const home = join(top, 'home')
  const own = [store({ home }), tools(), allowAll(), tool('Quick', () => 'ok'), tool('Deaf', never)]
  const engine = await testEngine([scriptedModel(script), ...own, ...plugins], {
    interruptGraceMs: 200,
  })
  const session = await engine.openSession({ id: 's' })
  const paths = [top, home, join(home, 'sessions'), join(home, 'sessions/s.jsonl')]
  const missing = []
  session.on(({ type }) => type === 'turn.ended' && missing.push(paths.filter(p => !disk.holds(p))))
  return { disk, session, missing }
}

test('a turn, its log and the new folders are on disk when it ends, by one sync', async () => {
  const last = tapping('last', hooks =>
    hooks.turn.tap({ name: 'last', stage: -1e9 }, (next, agent) => async () => {
      const result = await next()
      await agent.append({ type: 'last.word' })
      return result
    }),
  )
  const { disk, session, missing } = await opened([call('Quick'), 'One.', 'Two.'], [last])
  await session.send('Go')
  await session.send('Again')
  await session.close()
  expect([missing, disk.datasyncs]).toEqual([[[], []], 2])
})

test('so is a turn that failed', async () => {
  const { session, missing } = await opened([])
  expect((await session.send('Go')).status).toBe('failed')
  expect(missing).toEqual([[]])
})

test('so is an interrupted turn whose tool uses up the grace', async () => {
  const { session, missing } = await opened([call('Deaf')])
  const started = nextEvent(session, 'tool.started')
  const turn = session.send('Go')
  await started
  await session.interrupt()
  expect((await turn).status).toBe('interrupted')
  expect(missing).toEqual([[]])
})

test('a sync that fails, fails the turn, and a later one does not cover it up', async () => {
  const { disk, session } = await opened(['One.', 'Two.'])
  const failed = { status: 'failed', error: { code: 'store_failed' } }
  disk.failure = { method: 'datasync' }
  expect(await session.send('Go')).toMatchObject({ ...failed, text: 'One.' })
  disk.failure = undefined
  expect(await session.send('Again')).toMatchObject(failed)
  await expect(session.close()).rejects.toThrow('EIO')
})

test("a folder's sync that fails, fails the turn, and is tried again", async () => {
  const { disk, session, missing } = await opened(['One.', 'Two.'])
  disk.failure = { method: 'sync' }
  expect((await session.send('Go')).error.code).toBe('store_failed')
  disk.failure = undefined
  expect((await session.send('Again')).status).toBe('done')
  expect(missing[1]).toEqual([])
})

test('a file that a tool wrote is on disk with its name and its new folders', async () => {
  const [disk, cwd] = [await watchDisk(), tempFolder()]
  const model = scriptedModel([call('Write', { file_path: 'a/b/f', content: 'text' }), 'Done.'])
  const plugins = [...defaultPlugins({ permissions: { mode: 'accept-edits' } }), model]
  await (await testSession(plugins, { cwd })).send('Go')
  expect(['.', 'a', 'a/b', 'a/b/f'].filter(path => !disk.holds(join(cwd, path)))).toEqual([])
})
