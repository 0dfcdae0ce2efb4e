import { resolve } from 'node:path'
import { defaultPlugins, toolPlugin } from 'taploop/plugins'
import { call, nextEvent, scriptedModel } from 'taploop/testing'
import { expect, onTestFinished, test } from 'vitest'
import { follow } from '../../../clients/common/conversation/index.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'
import release from '../../support/release-plugin.ts'

async function following(session) {
  const follower = follow(session, () => {})
  onTestFinished(follower.stop)
  await follower.ready
  return follower
}

async function open(steps, plugins = [], options = {}) {
  const all = [...defaultPlugins(options), scriptedModel(steps), release, ...plugins]
  const cwd = tempFolder({ 'a.txt': 'one\n' })
  const session = await testSession(all, { cwd, interactive: true })
  return { session, follower: await following(session) }
}
const tool = (name, fields) =>
  toolPlugin({
    name,
    description: name,
    inputSchema: { type: 'object' },
    readOnly: true,
    operations: () => [],
    ...fields,
  })
const calls = ({ items }) => items.filter(({ type }) => type === 'tool')

test('a request and the status reach a client that joins late, and a notice names its plugin', async () => {
  const { session, follower } = await open([])
  const asked = nextEvent(session, 'ui.requested')
  const sent = session.send('/release')
  const { id } = await asked
  const both = [follower, await following(session)]
  for (const { state } of both)
    expect(state).toMatchObject({
      requests: [{ type: 'ui', id, kind: 'select' }],
      statuses: [{ plugin: 'release', text: 'Preparing a release' }],
    })
  const next = nextEvent(session, 'ui.requested')
  await session.call('ui.respond', { id, value: 'staging' })
  await session.call('ui.respond', { id: (await next).id, value: true })
  await sent
  for (const { state } of both) {
    expect(state).toMatchObject({ requests: [], statuses: [{ text: 'Released to staging' }] })
    expect(state.items.map(({ text }) => text)).toContain('release: The release is out.')
  }
})

test('a refresh keeps requests in their order, and drops and adds those that it missed', async () => {
  const lists = { 'ui.list': [{ id: 'a' }, { id: 'd' }], 'approval.list': [{ id: 'c' }] }
  const call = async action => lists[action] ?? Promise.reject({ code: 'unknown_action' })
  const follower = await following({ on: () => () => {}, call })
  const requests = Object.entries({ a: 'ui', b: 'ui', c: 'approval' })
  const fields = { requests: requests.map(([id, type]) => ({ id, type })) }
  follower.apply({ type: 'client.refreshed', fields })
  await follower.refresh()
  expect(follower.state.requests.map(({ id }) => id)).toEqual(['a', 'c', 'd'])
})

test('a display and plain details are the same live and after a resume', async () => {
  const plain = tool('Plain', { run: () => ({ status: 'ok', content: [], details: { id: 7 } }) })
  const failing = tool('Failing', {
    run: () => Promise.reject(new Error('Down.')),
    display: { title: 'Ping', subject: () => 'web' },
  })
  const steps = [call('ListStages', { service: 'web' }), call('Plain'), call('Failing'), 'Done.']
  const { session, follower } = await open(steps, [plain, failing])
  await session.send('Go')
  for (const state of [follower.state, (await following(session)).state])
    expect(calls(state)).toMatchObject([
      { title: 'Stages', kind: 'fetch', summary: 'of web', view: { summary: '2 stages' } },
      { name: 'Plain', details: { rows: [['id', '7']] } },
      { title: 'Ping', summary: 'web', status: 'error', output: 'Down.' },
    ])
})

test("a sub-agent's diff is shown, whichever tool made it", async () => {
  const view = { type: 'diff', diff: '-a\n+b' }
  const patch = tool('Patch', { run: () => 'ok', display: { result: () => view } })
  const agent = call('Agent', { description: 'Mend', prompt: 'Mend it' })
  const { session, follower } = await open([agent, call('Patch'), 'Mended.', 'Done.'], [patch])
  await session.send('Go')
  expect(calls(follower.state)).toMatchObject([{ name: 'Agent' }, { agent: 'Mend', view }])
})

test('built-in and MCP tools list no details', async () => {
  const server = resolve('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js')
  const mcp = { servers: { fs: { command: process.execPath, args: [server, '.'] } } }
  const task = () => ({ task_id: calls(follower.state).find(({ taskId }) => taskId).taskId })
  const steps = [
    call('Read', { file_path: 'a.txt' }),
    call('Write', { file_path: 'a.txt', content: 'two' }),
    call('Bash', { command: 'ls' }),
    call('Bash', { command: 'sleep 600', run_in_background: true }),
    () => call('TaskStop', task()),
    () => call('TaskOutput', task()),
    call('mcp__fs__list_directory', { path: '.' }),
    'Done.',
  ]
  const { session, follower } = await open(steps, [], { mcp, permissions: { mode: 'bypass' } })
  await session.send('Go')
  const shown = calls(follower.state).map(({ status, details }) => details ?? status)
  expect(shown).toEqual(Array(7).fill('ok'))
})
