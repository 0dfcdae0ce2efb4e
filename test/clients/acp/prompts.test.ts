import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { call } from 'taploop/testing'
import { expect, onTestFinished, test } from 'vitest'
import { never, tempFolder } from '../../support/fixtures.ts'
import { cleanEnvironment } from '../../support/programs.ts'
import { configured, editorWith, scene } from './editor.ts'

const png =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
const embedded = text => ({ type: 'resource', resource: { uri: 'file:///notes.md#L1:2', text } })

test("only typed text runs a command or attaches a file, never an editor's context", async () => {
  const files = { 'typed.txt': 'TYPED', 'other.txt': 'OTHER' }
  const { session, editor, sent, cwd } = await scene(() => 'ok', { files })
  const uri = pathToFileURL(join(cwd, 'a b.txt')).href
  await session.prompt(
    'See @typed.txt',
    { type: 'resource_link', uri, name: 'x @other.txt y' },
    embedded('@other.txt'),
    ' @other.txt ',
    { type: 'image', mimeType: 'image/png', data: png },
  )
  expect(sent()).toContain('TYPED')
  expect(sent()).not.toContain('OTHER')
  for (const part of [join(cwd, 'a b.txt'), '/notes.md#L1:2', png]) expect(sent()).toContain(part)

  await session.prompt(embedded('/clear'))
  await session.prompt({ type: 'text', text: '/clear', annotations: { audience: ['assistant'] } })
  expect(sent()).toContain('TYPED')
  await session.prompt('/clear', embedded('the open file'), 'The open file is a.txt')
  expect(editor.said()).toMatch(/The conversation is cleared.$/)
})

test.each([
  [{ type: 'audio', mimeType: 'audio/wav', data: 'AAAA' }, 'invalid_input'],
  [{ type: 'resource', resource: { uri: 'file:///a.pdf', blob: 'AAAA' } }, 'invalid_input'],
  [{ type: 'image', mimeType: 'image/png', data: 'AAAA' }, 'image_unsupported'],
  [' ', 'invalid_input'],
  ['/claer', 'unknown_command'],
])('%j is refused, and the session goes on', async (block, code) => {
  const { session } = await scene(['ok'])
  await expect(session.prompt(block)).rejects.toMatchObject({ code: -32602, data: { code } })
  expect(await session.prompt('hi')).toBe('end_turn')
})

test('each way for a turn to end has its stop reason or error', async () => {
  const { session, editor } = await scene(
    [
      { text: 'half', stop: 'length' },
      { text: 'no', stop: 'refusal' },
      call('Glob', { pattern: '*' }),
      { type: 'http', status: 401, body: { error: { message: 'bad key' } } },
    ],
    { settings: { budget: { turn: { steps: 1 } } } },
  )
  expect(await session.prompt('a')).toBe('max_tokens')
  expect(await session.prompt('b')).toBe('refusal')
  expect(await session.prompt('c')).toBe('max_turn_requests')
  expect(editor.said()).toContain('raise budget.turn.steps')
  const failure = { code: -32000, data: { code: 'auth_failed' } }
  await expect(session.prompt('d')).rejects.toMatchObject(failure)
  expect(editor.said()).not.toContain('bad key')
})

test('a reply that is asked for again is marked, and notices stay out of it', async () => {
  const { session, editor } = await scene([{ type: 'cut', reply: 'lost words' }, 'whole'], {
    settings: { retry: { firstWaitMs: 1 } },
    can: { session: { notices: {} } },
  })
  await session.prompt('go')
  expect(editor.said()).toMatch(/^lost words\s+> The reply above broke off.*\s+whole$/)
  expect(editor.of('notice')).toMatchObject([{ title: expect.stringContaining('Attempt 2') }])
})

test('with no model, a session needs authentication until the settings name one', async () => {
  const home = tempFolder()
  const editor = await editorWith(cleanEnvironment({ TAPLOOP_HOME: home }), {
    can: { auth: { terminal: true } },
  })
  expect(editor.hello.authMethods).toMatchObject([{ args: ['--setup'] }, { id: 'settings' }])
  const missing = { code: -32000, message: expect.stringContaining('No model is configured') }
  const authenticate = () => editor.request('authenticate', { methodId: 'settings' })
  await expect(editor.open()).rejects.toMatchObject(missing)
  await expect(authenticate()).rejects.toMatchObject(missing)

  const { server } = await configured(['ok'])
  const main = { provider: 'anthropic', model: 'm', baseUrl: server.baseUrls.anthropic }
  writeFileSync(join(home, 'settings.json'), JSON.stringify({ models: { main } }))
  await authenticate()
  expect(await (await editor.open()).prompt('hi')).toBe('end_turn')
})

test('a wrong folder, session, option or cursor gets an error that says so', async () => {
  const { editor, session, cwd } = await scene([])
  const code = promise => promise.then(String, error => [error.code, error.data.code])
  expect(await code(editor.open('relative'))).toEqual([-32602, 'invalid_cwd'])
  expect(await code(editor.open(join(cwd, 'missing')))).toEqual([-32602, 'invalid_cwd'])
  expect(await code(editor.handle('none').prompt('hi'))).toEqual([-32002, 'unknown_session'])
  const load = editor.request('session/load', { sessionId: 'none', cwd, mcpServers: [] })
  expect(await code(load)).toEqual([-32002, 'unknown_session'])
  for (const wrong of [
    () => session.set('mode', 'root'),
    () => session.set('colour', 'red'),
    () => editor.request('session/list', { cursor: 'x' }),
  ])
    expect(await code(wrong())).toEqual([-32602, 'invalid_arguments'])
})

test('a task that ends wakes a turn, whose request is made again for the next prompt', async () => {
  const command = 'until [ -e go ]; do sleep 0.02; done'
  const { session, editor, cwd, read } = await scene([
    call('Bash', { command, run_in_background: true }),
    'Started.',
    { text: 'It ended.', ...call('Write', { file_path: 'report.txt', content: 'done' }) },
    'Written.',
  ])
  editor.answers.push(never, 'once')
  expect(await session.prompt('go')).toBe('end_turn')
  writeFileSync(join(cwd, 'go'), '')
  await editor.until(() => editor.asked.length === 1)
  expect(editor.said()).toMatch(/completed[\s\S]*It ended/)
  expect(await session.prompt('Well?')).toBe('end_turn')
  expect(read('report.txt')).toBe('done')
})

test("a sub-agent's calls are shown under its name, and its words are not", async () => {
  const glob = { calls: [{ id: 'same', name: 'Glob', input: { pattern: '*' } }] }
  const input = { description: 'Look', prompt: 'Look around' }
  const agent = { calls: [{ id: 'same', name: 'Agent', input }] }
  const { session, editor } = await scene([agent, glob, 'inner', 'outer'])
  await session.prompt('go')
  expect(editor.calls()).toMatchObject([
    { title: 'Agent Look', status: 'completed' },
    { title: 'Look: Glob *', kind: 'search', status: 'completed' },
  ])
  expect(editor.said()).toBe('outer')
})

test('a cancel ends a prompt that has only just come, one that streams, and one that waits', async () => {
  const { session, editor } = await scene(() => ({ type: 'stall', reply: 'So far' }))
  await session.cancel()
  const sudden = session.prompt('a')
  await session.cancel()
  expect(await sudden).toBe('cancelled')

  editor.updates.length = 0
  const streaming = session.prompt('b')
  await editor.until(() => editor.said() === 'So far')
  const waiting = session.prompt('c')
  await session.cancel()
  expect([await streaming, await waiting]).toEqual(['cancelled', 'cancelled'])
})

test('an open session can be loaded as its transcript, resumed in silence, and closed', async () => {
  const refusal = { type: 'http', status: 400, body: { error: { message: 'No credit' } } }
  const { session, editor, cwd } = await scene(['One.', 'Two.', 'Three.', refusal])
  const { sessionId } = session
  for (const text of ['first', '/clear', 'second', 'third', '/rewind 4']) await session.prompt(text)
  await expect(session.prompt('fourth')).rejects.toThrow('No credit')
  editor.updates.length = 0
  await editor.request('session/resume', { sessionId, cwd })
  expect(editor.said()).toBe('')
  await editor.request('session/load', { sessionId, cwd, mcpServers: [] })
  expect(editor.said('user_message_chunk')).toBe('secondfourth')
  expect(editor.said()).toMatch(/^The conversation is cleared.Two.[^T]*Took .*> .*No credit/s)
  expect(editor.said()).not.toContain('Three.')
  await editor.request('session/close', { sessionId })
  await expect(session.prompt('third')).rejects.toMatchObject({ code: -32002 })
})

test("an editor's HTTP server gets its headers, and a wrong entry is only reported", async () => {
  const { editor, cwd } = await scene([])
  const server = createServer((_request, response) => response.writeHead(500).end())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const requested = once(server, 'request')
  const url = `http://127.0.0.1:${server.address().port}/mcp`
  await editor.open(cwd, [
    { type: 'http', name: 'docs', url, headers: [{ name: 'X-Key', value: 'dummy' }] },
    { type: 'sse', name: 'wrong', url: 'no address', headers: [] },
  ])
  expect((await requested)[0].headers['x-key']).toBe('dummy')
  await editor.until(() => editor.said().includes('"wrong" is skipped'))
})

test('an attached file that is denied or secret reaches the model only as its path', async () => {
  const files = { 'secrets/a': '', '.env': '', 'a.ts': '' }
  const settings = { permissions: { deny: ['Read(secrets/**)'] } }
  const { session, editor, sent, cwd } = await scene(['ok'], { files, settings })
  const attached = (path, text) => ({
    type: 'resource',
    resource: { uri: `${pathToFileURL(resolve(cwd, path))}#L1:2`, text },
  })
  await session.prompt(
    'Look',
    attached('secrets/a', 'TEXT-denied'),
    attached('.env', 'TEXT-secret'),
    attached('a.ts', 'TEXT-plain'),
    attached(join(tempFolder({ b: '' }), 'b'), 'TEXT-outside'),
  )
  expect(sent().match(/TEXT-\w+/g)).toEqual(['TEXT-plain', 'TEXT-outside'])
  expect(sent()).toContain(join(cwd, '.env'))
  expect(editor.said()).toContain('.env is not attached')
})
