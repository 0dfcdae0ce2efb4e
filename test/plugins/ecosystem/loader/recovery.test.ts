import { call, collectEvents, resultsOf } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { deferred } from '../../../support/fixtures.ts'
import { loaded, versionTool, write } from './support.ts'

const user = { 'plugins/v.ts': versionTool("'one'") }
const hanging = 'globalThis.reached?.(); await new Promise(() => {}); export default {}'

test('a plugin that never finishes loading is given up on', async () => {
  const opening = loaded({ user: { 'plugins/v.ts': hanging }, options: { timeoutMs: 20 } })
  await expect(opening).rejects.toThrow(/v\.ts: it took over 20 ms/)
})

test('an interrupt ends the wait for a reload, and a repair frees every session', async () => {
  const options = { timeoutMs: 3_600_000 }
  const { home, cwd, engine, session, version, said } = await loaded({ user, options })
  const other = await engine.openSession({ cwd })
  const reached = deferred()
  vi.stubGlobal('reached', reached.resolve)
  onTestFinished(() => void vi.unstubAllGlobals())
  write(home, 'plugins/v.ts', hanging)
  const [turn, listing] = [session.send('go'), other.call('plugin.list')]
  await reached.promise
  await session.interrupt()
  expect((await turn).status).toBe('interrupted')
  write(home, 'plugins/v.ts', versionTool("'two'"))
  expect([await version(), said()]).toEqual(['two', []])
  expect((await listing).at(-1)).toMatchObject({ name: 'tool-Version', state: 'active' })
})

test.each(['setup', 'apply'])('the old version outlives one that fails in %s', async phase => {
  const { home, cwd, engine, session, version } = await loaded({ user })
  write(home, 'plugins/v.ts', `export default { name: 'x', ${phase}() { throw new Error('no') } }`)
  await expect(session.call('plugin.reload', { name: 'v' })).rejects.toThrow('v.ts:1')
  await session.call('plugin.disable', { name: 'v' })
  const second = await engine.openSession({ cwd })
  expect(collectEvents(second)).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining('old version') }),
  )
  expect((await second.call('plugin.list')).at(-1)).toMatchObject({ name: 'tool-Version' })
  await session.call('plugin.enable', { name: 'v' })
  expect(await version()).toBe('one')
})

test("a typo in a bundle's hook keeps its guard, and an entry that never worked does not", async () => {
  const path = 'plugins/b/hooks/hooks.json'
  const hooks = handler =>
    JSON.stringify({
      hooks: {
        PreToolUse: [{ hooks: [{ type: 'command', ...handler }] }],
        Stop: [{ hooks: [{ type: 'command' }] }],
      },
    })
  const { home, cwd, engine, session, model } = await loaded({
    user: { [path]: hooks({ command: 'exit 2' }) },
  })
  const status = async each => {
    model.add(call('Bash', { command: 'echo hi' }), 'ok')
    await each.send('go')
    return resultsOf(each).at(-1).status
  }
  write(home, path, hooks({ comand: 'exit 2' }))
  const second = await engine.openSession({ cwd })
  expect([await status(second), await status(session)]).toEqual(['denied', 'denied'])
  write(home, path, hooks({ command: 'exit 0' }))
  expect(await status(session)).toBe('ok')
})

test("a typo in a bundle's server keeps the old entry", async () => {
  const path = 'plugins/b/.mcp.json'
  const servers = s => JSON.stringify({ s, never: {} })
  const { home, cwd, engine, session } = await loaded({
    user: { [path]: servers({ command: './absent' }) },
  })
  const reload = () => session.call('plugin.reload', { name: 'b' })
  await reload()
  write(home, path, servers({ comand: './absent' }))
  const second = await engine.openSession({ cwd })
  await expect(reload()).rejects.toThrow('plugin_b_s')
  for (const each of [session, second])
    expect((await each.call('mcp.list', { wait: true }))[0]).toMatchObject({
      name: 'plugin_b_s',
      state: 'failed',
    })
})

test('plugins that are added together load, whichever needs the other', async () => {
  const { home, listed, said } = await loaded()
  const plugin = body => `const S = { name: 's' }; export default { ${body} }`
  write(home, 'plugins/a.js', plugin("name: 'a', needs: [S]"))
  write(home, 'plugins/b.js', plugin("name: 'b', provides: [S], apply: c => c.provide(S, {})"))
  expect([await listed(), said()]).toMatchObject([[{ state: 'active' }, { state: 'active' }], []])
})
