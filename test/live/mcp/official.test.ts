import { fork } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { textOf } from 'taploop'
import { expect, onTestFinished, test } from 'vitest'
import { withServers } from '../../plugins/ecosystem/mcp/fixtures.ts'
import { tempFolder } from '../../support/fixtures.ts'

const official = name => resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`)

async function listening(transport, type, path) {
  const execArgv = ['--import', new URL('loopback.mjs', import.meta.url).href]
  const child = fork(official('everything'), [transport], { execArgv, env: {}, stdio: 'ignore' })
  onTestFinished(() => void child.kill('SIGKILL'))
  const [{ address, port }] = await once(child, 'message')
  expect(address).toBe('127.0.0.1')
  return { type, url: `http://${address}:${port}${path}` }
}

test.each([
  ['stdio', () => ({ command: process.execPath, args: [official('everything'), 'stdio'] })],
  ['streamable HTTP', () => listening('streamableHttp', 'http', '/mcp')],
  ['SSE', () => listening('sse', 'sse', '/sse')],
])('server-everything works over %s', async (_transport, entry) => {
  const { use, list, session, events } = await withServers(
    { all: await entry() },
    {
      permissions: { allow: ['mcp__all'], deny: ['mcp__all__get-sum'] },
      open: { interactive: true },
    },
  )
  const [{ state, errors }] = await list()
  expect(state).toBe('connected')
  expect(errors.filter(error => !error.includes('only as an MCP task'))).toEqual([])
  expect((await use('mcp__all__echo', { message: 'héllo' })).text).toContain('héllo')
  expect((await use('mcp__all__get-sum', { a: 1, b: 2 })).status).toBe('denied')
  expect((await use('mcp__all__get-tiny-image')).content.at(-1).type).toBe('image')
  await use('mcp__all__trigger-long-running-operation', { duration: 1, steps: 4 })
  expect(events.find(event => event.type === 'tool.output').text).toBe('1/4\n')
  const [{ uri }] = JSON.parse((await use('ListMcpResources')).text).resources
  expect((await use('ReadMcpResource', { server: 'all', uri })).text).toContain(`[${uri}]\n#`)
  session.on(({ type, id }) => {
    if (type === 'ui.requested') session.call('ui.respond', { id, value: 'Decline' })
  })
  expect((await use('mcp__all__trigger-elicitation-request')).text).toContain('declined')
  await session.send('/mcp__all__args-prompt Oslo')
  expect(textOf(session.messages.at(-2))).toContain('Oslo')
})

test('server-filesystem sees an untrusted project, and writes once a person approves', async () => {
  const cwd = tempFolder()
  const { use, session } = await withServers(
    { files: { command: process.execPath, args: [official('filesystem'), '.'] } },
    { permissions: {}, open: { cwd, interactive: true } },
  )
  const decisions = ['reject', 'once', 'once']
  session.on(({ type, id }) => {
    if (type === 'approval.requested')
      session.call('approval.respond', { id, decision: decisions.shift() })
  })
  const path = join(cwd, 'a.txt')
  expect((await use('mcp__files__write_file', { path, content: 'one' })).status).toBe('denied')
  expect(existsSync(path)).toBe(false)
  await use('mcp__files__write_file', { path, content: 'two' })
  expect(readFileSync(path, 'utf8')).toBe('two')
  expect((await use('mcp__files__read_text_file', { path })).text).toBe('two')
  expect(decisions).toEqual([])
})

test('server-filesystem takes the project as its root, unless it is given folders', async () => {
  const notes = tempFolder()
  const files = (...args) => ({
    command: process.execPath,
    args: [official('filesystem'), ...args],
  })
  const { use, cwd } = await withServers({ bare: files(), given: files(notes) })
  const allowed = async name => (await use(`mcp__${name}__list_allowed_directories`)).text
  await expect.poll(() => allowed('bare'), { timeout: 30_000 }).toContain(cwd)
  expect(await allowed('given')).toBe(`Allowed directories:\n${notes}`)
})
