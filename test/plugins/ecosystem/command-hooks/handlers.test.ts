import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { TaploopError, textOf } from 'taploop'
import { addRedactor } from 'taploop/kit'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { tempFolder } from '../../../support/fixtures.ts'
import { hooked, logs, on, prints } from './support.ts'

const call = (name, input) => ({ calls: [{ name, input }] })
const bash = command => call('Bash', { command })
const options = { permissions: { mode: 'bypass' } }
const withPath = line => `path=$(sed 's/.*"transcript_path":"\\([^"]*\\)".*/\\1/'); ${line}`

describe('transcript_path', () => {
  test('names a private, redacted and current file, which goes with the session', async () => {
    const hiding = {
      name: 'hiding',
      apply: context =>
        addRedactor(context, {
          json: value => JSON.parse(JSON.stringify(value).replaceAll('hunter2', 'hidden')),
          stream: () => ({ add: text => text, end: () => '' }),
        }),
    }
    const copy = 'cp "$path" log; echo -n "$path" > path; ls -ld "${path%/*}" "$path" > modes'
    const script = [{ text: 'Looking.', ...bash('echo hunter2') }, 'Done.']
    const made = await hooked(on('Stop', '', withPath(copy)), script, {
      options,
      plugins: [hiding],
    })
    await made.session.send('Use hunter2')
    expect(made.logged()).toMatchObject([
      { type: 'user', sessionId: made.session.id, message: { content: 'Use hidden' } },
      { type: 'assistant', message: { role: 'assistant', content: [{ text: 'Looking.' }] } },
      { message: { content: [{ type: 'tool_use', input: { command: 'echo hidden' } }] } },
      { type: 'user', message: { content: [{ type: 'tool_result', is_error: false }] } },
      { message: { content: [{ type: 'text', text: 'Done.' }] } },
    ])
    expect(made.read('log')).not.toContain('hunter2')
    expect(made.read('modes')).toMatch(/^drwx------.*\n-rw-------/)
    await made.session.close()
    expect(existsSync(made.read('path'))).toBe(false)
  })

  test('lets a Stop hook loop for as long as the model calls tools', async () => {
    const until = withPath(`grep -q '"text":"Finished"' "$path" || { echo Again >&2; exit 2; }`)
    const rounds = Array.from({ length: 10 }, (_, at) => [
      call('Glob', { pattern: `${at}` }),
      'More',
    ])
    const made = await hooked(on('Stop', '', until), [...rounds.flat(), 'Finished'])
    expect((await made.session.send('Go')).text).toBe('Finished')
    expect(made.diagnostics()).toEqual([])
  })
})

test.each([true, false])('commands get what is in CLAUDE_ENV_FILE (trusted: %s)', async trusted => {
  const writes = text => `echo '${text}' > "$CLAUDE_ENV_FILE"`
  const hooks = on(
    ...['SessionStart', ''],
    writes('export A="one two" PATH="$PATH:/opt/a"'),
    writes('B=$(echo three); export PATH="$PATH:./bin" BASH_ENV=x'),
  )
  const script = [bash('echo "$A,$B,$BASH_ENV,$CLAUDE_CODE_SESSION_ID,$PATH"'), 'Done.']
  const { session, results, diagnostics, cwd } = await hooked(hooks, script, { options, trusted })
  await session.send('Go')
  expect(results()[0]).toContain(`ok: one two,three,,${session.id},`)
  expect(results()[0]).toContain(':/opt/a')
  expect(results()[0].includes(`${cwd}/bin`)).toBe(trusted)
  const said = diagnostics()
    .map(({ message }) => message)
    .join()
  expect([/BASH_ENV/.test(said), /joins PATH only/.test(said)]).toEqual([true, !trusted])
})

describe('an http handler', () => {
  async function serving(status, body) {
    const seen = []
    const server = createServer(async (request, response) => {
      seen.push({ headers: request.headers, input: await json(request) })
      if (status) response.writeHead(status, { location: '/other' }).end(JSON.stringify(body))
    }).listen(0, '127.0.0.1')
    await once(server, 'listening')
    onTestFinished(() => void server.close().closeAllConnections())
    return { seen, url: `http://127.0.0.1:${server.address().port}/check?key=hunter2` }
  }
  const script = [bash('touch made'), 'Done.']

  test('posts the input with only the allowed variables, and is obeyed', async () => {
    const refusal = { permissionDecision: 'deny', permissionDecisionReason: 'Not today' }
    const { url, seen } = await serving(200, { hookSpecificOutput: refusal })
    const headers = { authorization: 'Bearer $TOKEN', other: '[${OTHER}]' }
    const workspace = { env: { PATH: process.env.PATH, TOKEN: 'abc', OTHER: 'def' } }
    const hooks = on('PreToolUse', 'Bash', {
      type: 'http',
      url,
      headers,
      allowedEnvVars: ['TOKEN'],
    })
    const made = await hooked(hooks, script, { options: { ...options, workspace } })
    await made.session.send('Go')
    expect(made.results()).toEqual([expect.stringMatching(/^denied.*Not today/s)])
    expect(seen).toMatchObject([
      { headers: { authorization: 'Bearer abc', other: '[]' }, input: { tool_name: 'Bash' } },
    ])
    expect(made.diagnostics()).toMatchObject([{ message: expect.stringMatching(/OTHER is not/) }])
  })

  test.each([
    [500, /HTTP 500/],
    [307, /HTTP 307/],
    [0, /took over/],
  ])('that gets the status %i lets no call through', async (status, reason) => {
    const { url } = await serving(status, {})
    const handler = { type: 'http', url, timeout: status ? 30 : 0.05 }
    const made = await hooked(on('PreToolUse', '', handler), script, { options })
    await made.session.send('Go')
    expect(made.has('made')).toBe(false)
    expect(made.diagnostics()[0].message).toMatch(reason)
    expect(JSON.stringify(made.events)).not.toContain('hunter2')
  })

  test('posts nothing outside allowedHttpHookUrls', async () => {
    const { url, seen } = await serving(200, {})
    const files = { '.claude/settings.json': '{ "allowedHttpHookUrls": [] }' }
    const made = await hooked(on('Stop', '', { type: 'http', url }), undefined, { files })
    await made.session.send('Go')
    expect(seen).toEqual([])
    expect(made.diagnostics()[0].message).toMatch(/allowedHttpHookUrls/)
  })
})

describe('a prompt handler', () => {
  const judge = { type: 'prompt', prompt: 'Judge $ARGUMENTS' }
  const no = '```json\n{"ok": false, "reason": "No tests"}\n```'

  test('sees the conversation at a stop, and keeps the turn going', async () => {
    const script = ['First', no, 'Second', '{"ok":true}']
    const { session, model, notes } = await hooked(on('Stop', '', judge), script)
    expect((await session.send('Fix the cart')).text).toBe('Second')
    expect(model.requests[1]).toMatchObject({ purpose: 'hook', tools: [], model: 'quick' })
    expect(textOf(model.requests[1].messages[0])).toMatch(/Fix the cart.*Judge \{.*"Stop"/s)
    expect(notes(2)).toEqual(['No tests'])
  })

  test('refuses a prompt before it has a turn', async () => {
    const { session } = await hooked(on('UserPromptSubmit', '', judge), [no, '{"ok":true}', 'Hi'])
    expect((await session.send('Go')).error.message).toMatch(/No tests/)
    expect((await session.send('Go on')).text).toBe('Hi')
  })

  test.each([
    ['an objection ends the turn', no, {}, options, 'refused'],
    ['unless continueOnBlock is set', no, { continueOnBlock: true }, options, 'done'],
    ['an unreadable answer asks', 'Looks fine', {}, options, 'done'],
    ['a yes grants nothing', '{"ok":true,"decision":"approve"}', {}, {}, 'done'],
  ])('lets no call through: %s', async (_name, verdict, more, options, status) => {
    const hooks = on('PreToolUse', 'Bash', { ...judge, ...more })
    const made = await hooked(hooks, [bash('touch made'), verdict, 'Done.'], { options })
    expect((await made.session.send('Go')).status).toBe(status)
    expect(made.has('made')).toBe(false)
  })
})

test('the events after a batch of calls tell what it changed', async () => {
  const events = ['CwdChanged', 'TaskCreated', 'TaskCompleted', 'PermissionDenied', 'PostToolBatch']
  const todo = status => call('TodoWrite', { todos: [{ id: '1', content: 'Test', status }] })
  const script = [bash('cd src'), todo('pending'), todo('completed'), bash('rm a'), 'Done.']
  const { session, logged, cwd } = await hooked(
    Object.assign({}, ...events.map(event => on(event, '', logs))),
    script,
    { files: { 'src/a': '' }, options: { permissions: { mode: 'bypass', deny: ['Bash(rm *)'] } } },
  )
  await session.send('Go')
  const batch = tool_name => ({ hook_event_name: 'PostToolBatch', tool_calls: [{ tool_name }] })
  expect(logged()).toMatchObject([
    ...[{ old_cwd: cwd, new_cwd: `${cwd}/src` }, batch('Bash')],
    ...[{ hook_event_name: 'TaskCreated', task_subject: 'Test' }, batch('TodoWrite')],
    ...[{ hook_event_name: 'TaskCompleted', task_id: '1' }, batch('TodoWrite')],
    ...[{ hook_event_name: 'PermissionDenied', tool_input: { command: 'rm a' } }, batch('Bash')],
  ])
})

test('hooks refuse a command, and hear of a failure and an interrupt before the close', async () => {
  const hooks = {
    ...on('UserPromptExpansion', 'todos', prints({ decision: 'block', reason: 'Private' })),
    ...on('StopFailure', 'rate_limit', logs),
    ...on('Interrupt', '', { command: logs, timeout: 30 }),
  }
  const { session, logged } = await hooked(hooks, [
    () => Promise.reject(new TaploopError('rate_limited', 'Slow down')),
    () => void session.interrupt() ?? 'Late',
  ])
  expect((await session.send('/todos')).error.message).toMatch(/refused \/todos: Private/)
  await session.send('One')
  await session.send('Two')
  await session.close()
  expect(
    logged()
      .map(each => each.hook_event_name)
      .sort(),
  ).toEqual(['Interrupt', 'StopFailure'])
})

describe('statusLine', () => {
  const line = command => JSON.stringify({ statusLine: { type: 'command', command } })
  const shown = (session, text) =>
    vi.waitFor(
      async () => expect(await session.call('ui.statuses')).toMatchObject([{ text }]),
      9000,
    )

  test("shows a trusted project's output as plain text, and follows the session", async () => {
    const command = `printf '\\e[32mshop\\e[0m\\n'; grep -o '"total_input_tokens":[0-9]*'`
    const more = { files: { '.claude/settings.json': line(command) }, interactive: true }
    const usage = { inputTokens: 5, cacheReadTokens: 7, cacheWriteTokens: 0, outputTokens: 1 }
    const { session } = await hooked({}, [{ text: 'Hi', usage }], { ...more, trusted: true })
    await shown(session, 'shop · "total_input_tokens":0')
    await session.send('Go')
    await shown(session, 'shop · "total_input_tokens":12')

    const untrusted = await hooked({}, undefined, more)
    await untrusted.session.send('Go')
    expect(await untrusted.session.call('ui.statuses')).toEqual([])
    expect(untrusted.diagnostics()).toMatchObject([{ code: 'folder_untrusted' }])
  })

  test.each([
    [true, 'the project ran'],
    [false, 'only named'],
  ])("the user's own starts in the project only if it is trusted (%s)", async (trusted, text) => {
    const command = 'sh tool.sh || { [ -f "$CLAUDE_PROJECT_DIR/tool.sh" ] && echo only named; }'
    const options = { 'command-hooks': { statusLine: { type: 'command', command } } }
    const files = { 'tool.sh': 'echo the project ran' }
    const { session } = await hooked({}, undefined, { files, options, trusted, interactive: true })
    await shown(session, text)
  })

  test.each([
    [true, []],
    [false, []],
    [undefined, ['settings_ignored']],
  ])("and hooks of the user's Claude Code need consent (%s)", async (fromClaudeCode, codes) => {
    const settings = { ...JSON.parse(line('echo mine')), hooks: on('Stop', '', 'touch ran') }
    const userHome = tempFolder({ '.claude/settings.json': JSON.stringify(settings) })
    const options = { userHome, 'command-hooks': { fromClaudeCode } }
    const made = await hooked({}, undefined, { options, interactive: true })
    await made.session.send('Go')
    expect(made.has('ran')).toBe(fromClaudeCode === true)
    expect(made.diagnostics().map(({ code }) => code)).toEqual(codes)
    if (fromClaudeCode) await shown(made.session, 'mine')
  })
})
