import { expect, test } from 'vitest'
import { isAlive } from '../../../support/alive.ts'
import { serverLog, stdio, withServers } from './fixtures.ts'

test('dead, missing and noisy servers cost only their own tools', async () => {
  const { list, use, session, warnings } = await withServers({
    dead: stdio({ quirk: 'exit' }),
    missing: { command: 'no-such-program' },
    noisy: stdio({ quirk: 'noisy' }),
  })
  expect((await use('mcp__noisy__echo')).status).toBe('ok')
  const [dead, missing, noisy] = await list()
  expect(dead).toMatchObject({ state: 'failed', errors: ['Its process ended with code 1.'] })
  expect(missing.errors[0]).toContain('installed')
  expect(noisy.stderr.length).toBeLessThanOrEqual(4000)
  expect(noisy.stderr).toContain('eeee')
  expect(warnings().map(({ code }) => code)).toEqual(['mcp_failed', 'mcp_failed'])
  expect((await session.send('/mcp')).text).toContain('dead: failed')
})

test('a line of output that is no message is noted, and the rest is read', async () => {
  const chatty = `console.log('Listening!'); await import(process.argv[1])`
  const args = ['--input-type=module', '-e', chatty, ...stdio().args]
  const { list, use } = await withServers({ s: { ...stdio(), args } })
  const content = [{ type: 'text', text: 'é\u2028😀' }]
  expect((await use('mcp__s__echo', { content })).text).toContain(content[0].text)
  expect((await list())[0].stderr).toContain('not an MCP message')
})

test('a server that never answers holds neither the session nor a turn', async () => {
  const mcp = { waitMs: 0, startTimeoutMs: 3_600_000 }
  const { session } = await withServers({ s: stdio({ quirk: 'mute' }) }, { mcp })
  expect((await session.send('Hello')).status).toBe('done')
  expect(await session.call('mcp.list', {})).toMatchObject([{ state: 'starting' }])
})

test('start-up is bounded', async () => {
  const mcp = { startTimeoutMs: 50 }
  const { list } = await withServers({ s: stdio({ quirk: 'mute' }) }, { mcp })
  expect((await list())[0].errors).toEqual(['It did not start in 50 ms (startTimeoutMs).'])
})

test('a call that loses its server or its time is not repeated, and the next one works', async () => {
  const { log, lines } = serverLog()
  const server = stdio({ tools: ['die', 'echo', 'hang'], log })
  const { use, session } = await withServers({ s: server })
  expect((await use('mcp__s__die')).status).toBe('unknown')
  expect((await use('mcp__s__echo')).status).toBe('ok')
  expect(lines('call')).toEqual(['die', 'echo'])
  await session.call('mcp.add', { name: 's', server: { ...server, timeout: 1000 } })
  expect(await use('mcp__s__hang')).toMatchObject({
    status: 'unknown',
    text: expect.stringContaining('no progress in 1000 ms ("timeout" in its entry)'),
  })
})

test('sessions share one process tree, which ends with the last; engines share none', async () => {
  const { log, lines } = serverLog()
  const { command, args } = stdio({ quirk: 'stubborn', log })
  const servers = { s: { command: 'sh', args: ['-c', '"$@"; sleep 600', 'sh', command, ...args] } }
  const { engine, session, cwd, list } = await withServers(servers)
  await list()
  for (let count = 0; count < 20; count++) {
    const other = await engine.openSession({ cwd })
    expect(await other.call('mcp.list', { wait: true })).toMatchObject([{ state: 'connected' }])
    await other.close()
  }
  expect(lines('pid').map(isAlive)).toEqual([true])
  await session.call('mcp.reconnect', { name: 's' })
  await (await withServers(servers, { open: { cwd } })).list()
  expect(lines('pid').map(isAlive)).toEqual([false, true, true])
  await session.close()
  expect(lines('pid').map(isAlive)).toEqual([false, false, true])
})
