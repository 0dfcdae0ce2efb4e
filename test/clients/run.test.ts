import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { batch, call } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { isAlive } from '../support/alive.ts'
import { tempFolder } from '../support/fixtures.ts'
import { builtCli, cleanEnvironment, start, taploop } from '../support/programs.ts'
import { expectToFixSample, modelFlags, providers, testServer } from '../support/sample-task.ts'

const run = (server, args, options) =>
  taploop(['run', ...modelFlags(server), ...args], { cwd: tempFolder(), ...options })
const homeWith = settings =>
  cleanEnvironment({ TAPLOOP_HOME: tempFolder({ 'settings.json': settings }) })

test.each(providers)('fixes a failing test in a git repository over %s', async provider => {
  await expectToFixSample([process.execPath, builtCli], provider)
})

test('npm start with no model fixes the sample with a scripted one, and says so', async () => {
  const { code, stderr } = await start(process.execPath, ['scripts/start.mjs']).ended
  expect(code).toBe(0)
  expect(stderr).toMatch(/SCRIPTED model.*exit code 1.*exit code 0.*tests pass.*ANTHROPIC_API_KEY/s)
})

describe("a plugin's Ui with no terminal", () => {
  const plugin = fileURLToPath(new URL('../support/release-plugin.ts', import.meta.url))
  const release = async (args, steps = []) =>
    run(await testServer(steps), ['--plugin', plugin, ...args]).ended

  test('says what went unanswered', async () => {
    const ran = await release(['/release'])
    expect([ran.code, ran.stdout]).toEqual([0, 'Nothing was released.\n'])
    expect(ran.stderr).toMatch(/release: Preparing a release\n.*asked "Which stage\?"\. Nobody/)
  })

  test.each([
    ['json', text => JSON.parse(text).events],
    ['stream-json', text => text.match(/.+/g).map(line => JSON.parse(line))],
  ])('is in the events of %s', async (format, eventsIn) => {
    const events = eventsIn((await release(['--output', format, '/release'])).stdout)
    expect(events).toContainEqual(expect.objectContaining({ code: 'nobody_to_ask' }))
    expect(events.findLast(({ type }) => type === 'ui.status').statuses).toEqual([])
  })

  test("shows a tool's display in the progress", async () => {
    const { stderr } = await release(['go'], [call('ListStages', { service: 'web' }), 'Two.'])
    expect(stderr).toMatch(
      /• Stages of web\n {2}2 stages\n {2}│ Stage +Version\n {2}│ staging +2\n/,
    )
  })
})

describe('output', () => {
  test('is the answer alone on stdout, with harmless progress on stderr', async () => {
    const first = { text: 'Looking \x1b[2J', ...call('Read', { file_path: 'a.txt' }) }
    const cwd = tempFolder({ 'a.txt': 'one\ntwo\n' })
    const ran = await run(
      await testServer([first, 'Two lines.']),
      ['--context-window', '99000', 'go'],
      { cwd },
    ).ended
    expect([ran.code, ran.stdout]).toEqual([0, 'Two lines.\n'])
    expect(ran.stderr).toMatch(
      /^Looking \\u\{1b\}\[2J\n• Read a.txt\n {2}2 lines\ndone · \d+ tokens/,
    )
  })

  test('as JSON holds the result and an id that resumes', async () => {
    const server = await testServer(['Noted.', 'It is 7.'])
    const options = { env: cleanEnvironment(), cwd: tempFolder() }
    const first = await run(server, ['--output', 'json', 'The number is 7'], options).ended
    const { sessionId, ...result } = JSON.parse(first.stdout)
    expect(result).toMatchObject({ status: 'done', text: 'Noted.' })
    const elsewhere = { ...options, cwd: tempFolder() }
    const second = await run(server, ['--session', sessionId, 'Which number?'], elsewhere).ended
    expect(second.stderr).toContain(`Resuming session ${sessionId} in ${options.cwd}`)
    expect(server.requests[1].raw.toString()).toMatch(/The number is 7.*Noted.*Which number/)
  })

  test('of a reply that was cut off is no answer, and the exit code says so', async () => {
    const ran = await run(await testServer([{ text: 'Half', stop: 'length' }]), ['go']).ended
    expect([ran.code, ran.stdout]).toEqual([1, ''])
    expect(ran.stderr).toContain('cut off')
  })
})

test.each([
  [['Explain'], ['Explain', 'piped é @a.txt\n']],
  [[], ['piped é @a.txt\n']],
])('piped input joins the prompt %j', async (args, sent) => {
  const server = await testServer(['ok'])
  await run(server, args, { input: '\ufeffpiped é @a.txt\n', cwd: tempFolder({ 'a.txt': 'no' }) })
    .ended
  expect(server.requests[0].body.messages[0].content.map(part => part.text)).toEqual(sent)
})

describe('a pipe that stays open', () => {
  /** Runs behind `cat`, since Node itself would give the program a socket. */
  const piped = (server, ...args) => {
    const command = [process.execPath, builtCli, 'run', ...modelFlags(server), ...args]
    const options = { cwd: tempFolder(), stdio: 'pipe' }
    return start('bash', ['-c', 'exec "$@" < <(cat 2>&-)', '-', ...command], options)
  }

  test('is waited for aloud, and its slow input is sent', async () => {
    const server = await testServer(['ok'])
    const { child, printed, ended } = piped(server, 'Explain')
    await printed('< /dev/null')
    child.stdin.end('slow words')
    expect((await ended).code).toBe(0)
    expect(JSON.stringify(server.requests[0].body.messages)).toContain('slow words')
  })

  test('fails the run after --input-wait, and names the ways out', async () => {
    const server = await testServer([])
    const { code, stderr } = await piped(server, '--input-wait', '1', 'Explain').ended
    expect([code > 0, server.requests]).toEqual([true, []])
    expect(stderr).toMatch(/silent for 1 s.*< \/dev\/null.*--input-wait/)
  })
})

test('piped input that is not UTF-8 is refused before any request', async () => {
  const server = await testServer([])
  const input = Buffer.from('caf\xe9', 'latin1')
  const { code, stderr } = await run(server, ['Explain'], { input }).ended
  expect([code > 0, server.requests]).toEqual([true, []])
  expect(stderr).toContain('The piped input is not UTF-8 text')
})

test("the user's settings are refused by name if they are not UTF-8, or a pipe", async () => {
  const env = homeWith(Buffer.from('{} // caf\xe9', 'latin1'))
  const path = join(env.TAPLOOP_HOME, 'settings.json')
  const complaint = async () => (await run(await testServer([]), ['go'], { env }).ended).stderr
  expect(await complaint()).toContain(`${path} is not UTF-8 text`)
  rmSync(path)
  execFileSync('mkfifo', [path])
  expect(await complaint()).toContain(`${path}: it is a pipe`)
})

test("a parent's unused pipe does not hold the task up for ever", async () => {
  const { ended } = run(await testServer(['ok']), ['go'], { stdio: 'pipe' })
  expect(await ended).toMatchObject({ code: 0, stdout: 'ok\n' })
})

test('Ctrl-C ends the command that is running, and the session resumes', async () => {
  const command = 'echo "pid $$ up"; sleep 600'
  const server = await testServer([call('Bash', { command }), 'Back.'])
  const options = { env: cleanEnvironment(), cwd: tempFolder() }
  const flags = ['--session', 's', '--mode', 'bypass', '--output', 'stream-json']
  const { child, printed, ended } = run(server, [...flags, 'go'], options)
  await printed('"tool.output"')
  child.kill('SIGINT')
  const { code, stdout } = await ended
  expect(code).toBe(130)
  expect(isAlive(/pid (\d+)/.exec(stdout)[1])).toBe(false)
  expect((await run(server, [...flags, 'again'], options).ended).code).toBe(0)
  expect(server.requests[1].raw.toString()).toMatch(/pid \d+ up.*Interrupted/)
})

describe('permissions', () => {
  const touch = [call('Bash', { command: 'touch marker' }), 'ok']

  test('by default nothing is run or written, and the person is told what would allow it', async () => {
    const cwd = tempFolder()
    const reply = batch(touch[0], call('Write', { file_path: 'marker', content: 'x' }))
    const { stderr } = await run(await testServer([reply, 'ok']), ['go'], { cwd }).ended
    expect(existsSync(join(cwd, 'marker'))).toBe(false)
    expect(stderr).toMatch(/Bash\(touch marker\).*accept-edits/s)
  })

  test.each([
    [{ allow: ['Bash(touch *)'] }, [], false],
    [{ allow: ['Bash(touch *)'] }, ['--trust'], true],
    [{ mode: 'bypass' }, ['--trust'], false],
    [{ deny: ['Bash(touch *)'] }, ['--mode', 'bypass'], false],
    [{}, ['--allow', 'Bash(touch *)', '--deny', 'Bash(touch marker)'], false],
    [{ deny: ['Bash(rm *), Bash(touch *)'] }, ['--mode', 'bypass'], false],
    [{ deny: ['touch marker'] }, ['--mode', 'bypass'], false],
    [{ deny: ['bash'] }, ['--mode', 'bypass'], false],
  ])("a folder's %j with %j runs it: %s", async (permissions, flags, runs) => {
    const cwd = tempFolder({ '.taploop/settings.json': JSON.stringify({ permissions }) })
    const { code } = await run(await testServer(touch), [...flags, 'go'], { cwd }).ended
    expect([code, existsSync(join(cwd, 'marker'))]).toEqual([0, runs])
  })

  test("commands get the user's variables, but no key", async () => {
    const cwd = tempFolder()
    const env = cleanEnvironment({ ANTHROPIC_API_KEY: 'dummy-key', MINE: 'passed' })
    const server = await testServer([call('Bash', { command: 'env > seen' }), 'ok'])
    await run(server, ['--mode', 'bypass', 'go'], { cwd, env }).ended
    const seen = readFileSync(join(cwd, 'seen'), 'utf8')
    expect([seen.includes('MINE=passed'), seen.includes('dummy-key')]).toEqual([true, false])
  })
})

describe('settings', () => {
  const settingsFor = server => ({
    models: {
      main: { provider: 'anthropic', model: 'saved', baseUrl: server.url, apiKey: 'saved-key' },
    },
  })

  test('with a byte-order mark, CRLF and comments give the model', async () => {
    const server = await testServer(['ok'], { apiKey: 'saved-key', models: ['saved'] })
    const text = `\ufeff// mine\n${JSON.stringify(settingsFor(server), null, 2)}`
    const env = homeWith(text.replaceAll('\n', '\r\n'))
    expect((await taploop(['run', 'go'], { env, cwd: tempFolder() }).ended).stdout).toBe('ok\n')
  })

  test.each([
    ['the saved one', ['--provider', 'anthropic'], '', {}],
    ['any', ['--model', 'm'], '/v1', { ANTHROPIC_API_KEY: 'env-key', OPENAI_API_KEY: 'env-key' }],
  ])('a server that a flag names does not get %s of the keys', async (_name, flags, path, keys) => {
    const [saved, other] = [await testServer(), await testServer(['ok'])]
    const env = { ...homeWith(JSON.stringify(settingsFor(saved))), ...keys }
    const args = ['run', '--base-url', other.url + path, ...flags, 'go']
    expect((await taploop(args, { env, cwd: tempFolder() }).ended).stdout).toBe('ok\n')
    expect(JSON.stringify(other.requests[0].headers)).not.toMatch(/saved-key|env-key/)
  })

  test("a gateway with a key in its headers does not get the provider's too", async () => {
    const server = await testServer(['ok'])
    const headers = { 'x-api-key': 'gateway-key' }
    const main = { provider: 'anthropic', model: 'm', baseUrl: server.url, headers }
    const env = { ...homeWith(JSON.stringify({ models: { main } })), ANTHROPIC_API_KEY: 'env-key' }
    await taploop(['run', 'go'], { env, cwd: tempFolder() }).ended
    expect(JSON.stringify(server.requests[0].headers)).not.toContain('env-key')
  })
})

test('a command answers, and flags count for more than the model that it chose', async () => {
  const server = await testServer(['ok', 'ok'])
  const main = { provider: 'anthropic', model: 'first', baseUrl: server.url }
  const options = { env: homeWith(JSON.stringify({ models: { main } })), cwd: tempFolder() }
  const say = (...args) => taploop(['run', '--session', 's', ...args], options).ended
  expect((await say('/model second')).stdout).toContain('second')
  await say('hi')
  await say('--model', 'third', 'hi')
  expect(server.requests.map(request => request.body.model)).toEqual(['second', 'third'])
})

test("a named provider takes its own key's variable, and a retry is shown", async () => {
  const busy = { type: 'http', status: 429, body: { error: { message: 'Busy' } } }
  const server = await testServer([busy, 'ok'], { apiKey: 'dummy-key' })
  const flags = ['--provider', 'deepseek', '--model', 'm', '--base-url', `${server.url}/v1`]
  const env = cleanEnvironment({ DEEPSEEK_API_KEY: 'dummy-key', OPENAI_API_KEY: 'other' })
  const { stdout, stderr } = await taploop(['run', ...flags, 'go'], { env, cwd: tempFolder() })
    .ended
  expect(stdout).toBe('ok\n')
  expect(stderr).toContain('Attempt 2 in 1 s')
})

test('--plugin loads TypeScript from anywhere, and --without leaves a plugin out', async () => {
  const cwd = tempFolder({
    'own.ts': `import { toolPlugin } from 'taploop/plugins'
      const run = (): string => 'pong'
      export default toolPlugin({ name: 'Ping', description: 'd', inputSchema: { type: 'object' }, run })`,
  })
  const server = await testServer(['ok'])
  await run(server, ['--plugin', 'own.ts', '--without', 'shell', 'go'], { cwd }).ended
  const names = server.requests[0].body.tools.map(tool => tool.name)
  expect(['Ping', 'Read', 'Bash'].map(name => names.includes(name))).toEqual([true, true, false])
})

describe('a mistake gets one clear line', () => {
  function expectOneLine({ code, stdout, stderr }, words) {
    expect([code === 0, stdout]).toEqual([false, ''])
    expect(stderr).toMatch(/^taploop: [^\n]+\n$/)
    expect(stderr).toContain(words)
  }

  test.each([
    [['--modle', 'x', 'go'], "Unknown option '--modle'. See taploop --help"],
    [['--mode', 'yolo', 'go'], 'must be one of default, accept-edits'],
    [['--context-window', '8k', 'go'], 'whole number'],
    [['--without', 'shel', 'go'], 'No default plugin is named "shel"'],
    [['--without', 'permissions', 'go'], 'needs the service "permissions"'],
    [['--plugin', 'nope.ts', 'go'], 'nope.ts: there is no such file'],
    [['--cwd', 'nope', 'go'], 'nope does not exist'],
    [['--session', '../x', 'go'], 'cannot be a session id'],
    [['--provider', 'antropic', 'go'], 'no provider "antropic". Use one of: anthropic, deepseek'],
    [['--base-url', 'localhost:1', 'go'], 'http://'],
    [[], 'There is no task'],
  ])('%j', async (args, words) => {
    expectOneLine(await run(await testServer(), args).ended, words)
  })

  test('no key', async () => {
    expectOneLine(await taploop(['run', 'go']).ended, 'Set ANTHROPIC_API_KEY or OPENAI_API_KEY')
  })

  test('a wrong key, and a wrong URL', async () => {
    const server = await testServer([], { apiKey: 'right' })
    const env = cleanEnvironment({ ANTHROPIC_API_KEY: 'wrong' })
    expectOneLine(await run(server, ['go'], { env }).ended, 'refused the API key')
    const wrongPath = ['--base-url', `${server.url}/nope`, 'go']
    expectOneLine(await run(server, wrongPath).ended, 'Check the base URL')
  })

  test.each([
    ['{\n  "models": {\n  "apiKey": sk-secret }}', 'settings.json is not valid JSON at line 3'],
    ['{ "shell": {},\n"shell": {} }', 'has "shell" a second time at line 2'],
    ['[]', 'must hold a JSON object'],
    ['{ "version": 2 }', 'has version 2'],
    ['{ "permissions": { "alow": [] } }', 'settings.json: The options of "permissions" are wrong'],
    ['{ "model": "x" }', 'No default plugin is named "model"'],
  ])('the settings %j', async (settings, words) => {
    const ran = await run(await testServer(), ['go'], { env: homeWith(settings) }).ended
    expectOneLine(ran, words)
    expect(ran.stderr).not.toContain('sk-secret')
  })

  test("a folder's broken settings, whose deny rules would be lost", async () => {
    const cwd = tempFolder({ '.claude/settings.json': '{ "permissions": { "deny": "Bash" } }' })
    const ran = await run(await testServer(), ['go'], { cwd }).ended
    expectOneLine(ran, '"permissions.deny" must be array')
  })
})

describe('a --plugin file outside any project, with no model configured', () => {
  const runPlugin = code =>
    taploop(['run', '--plugin', 'p.ts', 'Hi'], { cwd: tempFolder({ 'p.ts': code }) }).ended

  test('can be a scripted model from the test kit', async () => {
    const code =
      "import { scriptedModel } from 'taploop/testing'\nexport default scriptedModel(['Yes.'])"
    expect(await runPlugin(code)).toMatchObject({ code: 0, stdout: 'Yes.\n' })
  })

  test.each([
    [
      'how to choose a model',
      "export default { name: 'p', apply() {} }",
      'run taploop in a terminal',
    ],
    [
      'to install a missing package',
      "import 'not-installed'",
      "'not-installed'. Install its package",
    ],
    ['of an entry that does not exist', "import 'taploop/nothing'", 'taploop/nothing'],
  ])('tells the person %s', async (_, code, words) => {
    const ran = await runPlugin(code)
    expect([ran.code > 0, ran.stderr]).toEqual([true, expect.stringContaining(words)])
  })
})

test.each([
  [['--base-url', '--model', 'm'], '--base-url needs a value.'],
  [['--model'], '--model needs a value.'],
  [['--base-url', 'localhost:8080'], '--base-url takes an address that starts with http://'],
])('the error for %j names the flag', async (flags, words) => {
  const { code, stderr } = await taploop(['run', 'Hi', ...flags]).ended
  expect([code, stderr]).toEqual([2, expect.stringContaining(words)])
})

test('the reason for a denial can be read afterwards, in the stored session', async () => {
  const env = homeWith('{}')
  const server = await testServer([
    call('Write', { file_path: 'migrations/2.sql', content: '' }),
    'No.',
  ])
  await run(server, ['--session', 's', '--deny', 'Edit(migrations/**)', 'Go'], { env }).ended
  const { stdout } = await taploop(['sessions', 'show', 's'], { env }).ended
  expect(stdout).toContain('The rule Edit(migrations/**) denies it.')
})
