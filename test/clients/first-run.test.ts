import { existsSync, lstatSync, readFileSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { expect, onTestFinished, test, vi } from 'vitest'
import { firstRun, setUp } from '../../clients/cli/first-run/index.ts'
import { atTerminal } from '../../clients/cli/first-run/prompter.ts'
import { remember } from '../../clients/cli/first-run/settings.ts'
import { loadOptions } from '../../clients/cli/setup/settings.ts'
import { readSettings } from '../../clients/common/setup/settings.ts'
import { deferred, tempFolder } from '../support/fixtures.ts'
import { behindProxy, loopbackProxy } from '../support/http-proxy.ts'
import { testServer } from '../support/sample-task.ts'

/** Gives these answers, of which one in a list is typed unseen, and then leaves. */
async function dialogue(answers, home = join(tempFolder(), 'home'), env = {}) {
  const shown = []
  const answer = secret => async prompt => {
    shown.push(prompt)
    const next = answers.shift()
    if (next !== undefined) expect(Array.isArray(next), prompt).toBe(secret)
    return secret ? next?.[0] : next
  }
  const prompter = { say: text => shown.push(text), ask: answer(false), askSecret: answer(true) }
  const done = await setUp(home, env, prompter)
  expect(answers).toEqual([])
  return { done, home, path: join(home, 'settings.json'), shown: shown.join('\n') }
}

const listing = (...ids) => ({
  lookUp: ({ path }) => (path === '/v1/models' ? { data: ids.map(id => ({ id })) } : undefined),
})

test('a refused key is explained, and the one that works is saved for its owner alone', async () => {
  const server = await testServer(['OK'], { apiKey: 'right-key' })
  const attempt = key => ['1', 'anthropic', server.baseUrls.anthropic, '', [key]]
  const { done, home, path, shown } = await dialogue([
    ...attempt('wrong-key'),
    ...attempt('right-key'),
  ])

  expect(done).toBe(true)
  expect(shown).toContain('refused the API key')
  expect(shown).not.toMatch(/wrong-key|right-key/)
  expect(server.requests.at(-1).body.max_tokens).toBe(16)
  expect((await loadOptions({}, { TAPLOOP_HOME: home })).models.main).toMatchObject({
    provider: 'anthropic',
    apiKey: 'right-key',
    baseUrl: server.baseUrls.anthropic,
  })
  expect([path, home].map(each => statSync(each).mode & 0o077)).toEqual([0, 0])
})

test("a server's models are listed harmlessly, and it never gets a provider's key", async () => {
  const server = await testServer(['OK'], listing('\x1b[2Jodd', 'coder'))
  const address = server.baseUrls['openai-compatible']
  const { home, shown } = await dialogue(['2', '4', 'localhost', address, '7', '2'])

  expect(shown).toContain('starts with http://')
  expect(shown).not.toContain('\x1b')
  expect(server.requests[0].body.model).toBe('coder')
  const { models } = await loadOptions({}, { TAPLOOP_HOME: home, OPENAI_API_KEY: 'dummy-key' })
  expect(models.main).toMatchObject({ model: 'coder', baseUrl: address, apiKey: 'none' })
})

test("a server's models are listed through the proxy in the variables", async () => {
  const [server, proxy] = [await testServer(['OK'], listing('coder')), await loopbackProxy()]
  const address = behindProxy(server.baseUrls['openai-compatible'])
  const { done } = await dialogue(['2', '4', address, '1'], undefined, { HTTP_PROXY: proxy.url })
  expect([done, server.requests[0].body.model]).toEqual([true, 'coder'])
})

test("Anthropic's variables reach the check, and a workspace is asked for if the key needs one", async () => {
  const message = 'anthropic-workspace-id is required when authenticating with this key'
  const body = { type: 'error', error: { type: 'invalid_request_error', message } }
  const server = await testServer([{ type: 'http', status: 400, body }, 'OK'])
  const env = { ANTHROPIC_BASE_URL: server.url, ANTHROPIC_CUSTOM_HEADERS: 'X-Team: red' }
  const { home } = await dialogue(['1', 'anthropic', '', '', ['a-key'], 'wrkspc_1'], undefined, env)
  const headers = { 'anthropic-workspace-id': 'wrkspc_1' }
  expect(server.requests.at(-1).headers).toMatchObject({ ...headers, 'x-team': 'red' })
  expect((await readSettings(home)).models.main.headers).toEqual(headers)
})

test('a server that is down and a missing file are explained, and leaving saves nothing', async () => {
  const server = await testServer([])
  await server.close()
  const missing = join(tempFolder(), 'none.gguf')
  const { done, path, shown } = await dialogue(['2', 'ollama', `${server.url}/v1`, '3', missing])
  expect(shown).toContain('Is the server running?')
  expect(shown).toContain(`There is no file ${missing}`)
  expect([done, existsSync(path)]).toEqual([false, false])
})

const chosen = { provider: 'ollama', model: 'coder' }

test.each([
  ['comments alone', '// mine'],
  ['a BOM and CRLF', '\ufeff{\r\n\t"budget": {}, // mine\r\n}'],
  ['one line', '{ /* mine */ "models": { "main": { "provider": "a", "model": "b" } } }'],
  [
    'another main model',
    '{ "models": {\n  "main": {\n    "provider": "a", // mine\n    "model": "b",\n    "headers": { "x": "y" }\n  },\n} }',
  ],
])('settings with %s lose nothing', async (_name, before) => {
  const home = tempFolder({ 'settings.json': before })
  const saved = (await readSettings(home)).models?.main
  const after = readFileSync(await remember(home, chosen, saved), 'utf8')
  expect((await readSettings(home)).models).toEqual({ main: chosen })
  for (const word of before.match(/[\w"]+/g)) expect(after).toContain(word)
  if (before.includes('\r')) expect(after).not.toMatch(/[^\r]\n/)
})

test('a model that lacked only its key keeps its settings, in a file that stays linked', async () => {
  const saved = { provider: 'anthropic', model: 'm', effort: 'low' }
  const dotfiles = tempFolder({ 'mine.json': JSON.stringify({ models: { main: saved } }) })
  const home = tempFolder()
  symlinkSync(join(dotfiles, 'mine.json'), join(home, 'settings.json'))
  await remember(home, { provider: 'anthropic', model: 'm', apiKey: 'k' }, saved)
  expect((await readSettings(home)).models.main).toEqual({ ...saved, apiKey: 'k' })
  expect(lstatSync(join(home, 'settings.json')).isSymbolicLink()).toBe(true)
})

test.each([
  ['sk-secrex\x7ft\r', 'sk-secret'],
  ['sk-\x03', undefined],
])('typing %j for a key shows nothing', async (typed, key) => {
  const seen = []
  const stdin = Object.assign(new PassThrough(), { setRawMode: raw => seen.push({ raw }) })
  onTestFinished(() => vi.restoreAllMocks())
  vi.spyOn(process, 'stdin', 'get').mockReturnValue(stdin)
  for (const stream of [process.stdout, process.stderr])
    vi.spyOn(stream, 'write').mockImplementation(text => seen.push(text))
  const answer = atTerminal.askSecret('Key: ')
  stdin.write(typed)
  expect(await answer).toBe(key)
  expect(seen).toEqual([{ raw: true }, 'Key: ', { raw: false }, '\n'])
})

test('the key is still asked for after Ctrl-Z and fg', async () => {
  const stdin = Object.assign(new PassThrough(), { setRawMode() {} })
  onTestFinished(() => vi.restoreAllMocks())
  vi.spyOn(process, 'stdin', 'get').mockReturnValue(stdin)
  vi.spyOn(process.stderr, 'write').mockReturnValue(true)
  const suspended = deferred()
  vi.spyOn(process, 'kill').mockImplementation(() => suspended.resolve())
  const answer = atTerminal.askSecret('Key: ')
  stdin.write('\x1a')
  // Windows has no job control, and ignores the key.
  if (process.platform !== 'win32') await suspended.promise
  process.emit('SIGCONT')
  stdin.write('sk-secret\r')
  expect(await answer).toBe('sk-secret')
  await new Promise(setImmediate)
})

test('a complete main model is not replaced because another model lacks its key', async () => {
  const models = {
    main: { provider: 'ollama', model: 'mine' },
    fast: { provider: 'anthropic', model: 'small' },
  }
  const home = tempFolder({ 'settings.json': JSON.stringify({ models }) })
  onTestFinished(() => vi.restoreAllMocks())
  const ask = vi.spyOn(atTerminal, 'ask').mockResolvedValue(undefined)
  expect(await firstRun(home, {})).toBe(false)
  expect(ask).not.toHaveBeenCalled()
})
