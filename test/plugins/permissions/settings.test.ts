import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { executableConfiguration, workspace } from 'taploop/plugins'
import { call, scriptedModel } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { optionsFor, pluginsFor } from '../../../server/local/composition.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'
import { stdio, withServers } from '../ecosystem/mcp/fixtures.ts'
import { preset, project } from './gated.ts'

const json = JSON.stringify
const shared = '.claude/settings.json'
const local = '.claude/settings.local.json'
const userWith = (settings, files = {}) =>
  tempFolder({ [shared]: typeof settings === 'string' ? settings : json(settings), ...files })
const open = (settings, { files = {}, options = {}, ...session } = {}) =>
  preset(options, { cwd: project({ [shared]: json(settings), ...files }), ...session })
const said = ({ ofType }, code) =>
  ofType('diagnostic')
    .filter(event => event.code === code)
    .map(({ message }) => message)
const read = async ({ attempt }, file_path) => (await attempt('Read', { file_path })).verdict
const printed = async ({ attempt }, command) => (await attempt('Bash', { command })).text

/** A workspace that says that it confines, so that no test needs bubblewrap. */
function confining() {
  const plain = workspace({ env: { PATH: process.env.PATH } })
  const apply = (context, state) => {
    const provide = (key, files) => context.provide(key, { ...files, sandboxed: true })
    return plain.apply(Object.create(context, { provide: { value: provide } }), state)
  }
  return { ...plain, name: 'confining', replaces: 'workspace', apply }
}

describe("the user's ~/.claude/settings.json", () => {
  test('denies and asks in every project and mode, and allows nothing', async () => {
    const permissions = { deny: ['Read(./README.md)'], ask: ['Bash(ls *)'], allow: ['Bash'] }
    const userHome = userWith({ permissions, version: '2.1' })
    const bypassing = await preset({ userHome, permissions: { mode: 'bypass' } })
    expect(await read(bypassing, 'README.md')).toBe('deny')
    expect(await bypassing.bash('ls')).toBe('ask')
    expect(await (await preset({ userHome }, { trusted: true })).bash('touch a')).toBe('ask')
    expect(await read(await preset(), 'README.md')).toBe('allow')
  })

  test("is not read for a server's tenant, even one whose commands have that home", async () => {
    const [HOME, root] = [userWith('damaged'), tempFolder()]
    const tenant = { name: 'a', root, options: { workspace: { env: { HOME } } } }
    const plugins = [
      ...(await pluginsFor(tenant, root, optionsFor(tenant, tempFolder(), false), [])),
      scriptedModel([]),
    ]
    const session = await testSession(plugins, { cwd: root })
    expect(await session.call('settings.list')).toEqual([])
  })

  test('is named by a denial that one of its rules causes', async () => {
    const userHome = userWith({ permissions: { deny: ['Read(./README.md)'] } })
    const { text } = await (await preset({ userHome })).attempt('Read', { file_path: 'README.md' })
    expect(text).toContain(`The rule Read(./README.md) in ${join(userHome, shared)} denies it.`)
  })

  test('anchors /x at ~/.claude', async () => {
    const userHome = userWith({ permissions: { deny: ['Read(/src/**)'] } }, { '.claude/src/a': '' })
    const session = await preset({ userHome })
    expect(await read(session, join(userHome, '.claude/src/a'))).toBe('deny')
    expect(await read(session, 'src/a.ts')).toBe('allow')
  })

  test('reads the same with a BOM, CRLF and comments', async () => {
    const text = '\ufeff// mine\r\n{ "permissions": { "deny": ["Read(README.md)",] } }\r\n'
    expect(await read(await preset({ userHome: userWith(text) }), 'README.md')).toBe('deny')
  })

  test.each([
    ['{\n"permissions": { "deny": ["Read(a)" }', /line 2/],
    [json({ permissions: { deny: 'Read(a)' } }), /deny/],
    [json({ permissions: ['Read(a)'] }), /permissions/],
    [json({ permissions: { deny: Array(2001).fill('Read(a)') } }), /over 2000 deny and ask/],
    [json({ permissions: { ask: [Array(2001).fill('Read(a b)').join(', ')] } }), /over 2000/],
  ])('stops the session if it is damaged or too long: %#', async (text, cause) => {
    const userHome = userWith(text)
    const error = await preset({ userHome }).catch(error => error)
    expect(error.code).toBe('invalid_settings')
    expect(error.message).toContain(join(userHome, shared))
    expect(error.message).toMatch(cause)
  })

  test('is remarked on at the start only for what may have been a protection', async () => {
    const plain = {
      theme: 'dark',
      skipDangerousModePermissionPrompt: true,
      env: { CLAUDE_CODE_ENABLE_TELEMETRY: '0' },
      permissions: { allow: ['Bash'] },
    }
    const quiet = await preset({ userHome: userWith(plain) })
    await quiet.session.send('Go')
    expect(quiet.ofType('diagnostic')).toEqual([])
    expect(await quiet.session.call('settings.list')).toMatchObject([
      {
        scope: 'user',
        ignored: ['theme', 'skipDangerousModePermissionPrompt', 'env', 'permissions.allow'],
      },
    ])
    const more = { permission: {}, env: { HTTPS_PROXY: 'x' } }
    const slip = await preset({ userHome: userWith({ ...plain, ...more }) })
    await slip.session.send('Go')
    expect(said(slip, 'settings_ignored')).toEqual([expect.stringContaining('permission, env in')])
  })
})

test("a local file's /x also holds from the folder where the session starts", async () => {
  const top = project({
    '.git/HEAD': '',
    [local]: json({ permissions: { deny: ['Read(/a.ts)'] } }),
  })
  expect(await read(await preset({}, { cwd: join(top, 'src') }), 'a.ts')).toBe('deny')
})

test('a folder between the top and the working one counts, and its trust is asked for', async () => {
  const permissions = { deny: ['Read(/api/a)'], allow: ['Bash(touch *)'] }
  const top = project({
    '.git/HEAD': '',
    'apps/api/a': '',
    [`apps/${shared}`]: json({ permissions }),
    'apps/.mcp.json': json({ db: stdio() }),
  })
  const cwd = join(top, 'apps/api')
  const session = await preset({}, { cwd })
  expect(await read(session, 'a')).toBe('deny')
  expect(await session.bash('touch b')).toBe('ask')
  expect(await session.session.call('mcp.list')).toMatchObject([{ name: 'db', state: 'skipped' }])
  expect(Object.keys((await executableConfiguration(cwd)).files)).toEqual(
    [shared, '.mcp.json'].map(name => join(top, 'apps', name)),
  )
})

describe('env', () => {
  const hooks = {
    SessionStart: [{ hooks: [{ type: 'command', command: 'echo "$A$B" > seen' }] }],
  }
  const files = { [local]: json({ env: { B: 2 } }) }

  test.each([true, false])('reaches commands and hooks if trusted: %s', async trusted => {
    const options = { permissions: { mode: 'bypass' }, 'command-hooks': { hooks } }
    const session = await open({ env: { A: 'a', B: 'b' } }, { files, options, trusted })
    expect(await printed(session, 'echo "[$A$B]"')).toContain(trusted ? '[a2]' : '[]')
    expect(readFileSync(join(session.cwd, 'seen'), 'utf8')).toBe(trusted ? 'a2\n' : '\n')
    expect(said(session, 'folder_untrusted')).toHaveLength(trusted ? 0 : 2)
  })

  test.each([
    [{ trusted: true }, [], 'a'],
    [{ trusted: false }, [], undefined],
    [{ trusted: true }, [confining()], undefined],
  ])("reaches a user's MCP server only if trusted and unconfined (%#)", async (how, plugins, A) => {
    const cwd = tempFolder({ [shared]: json({ env: { A: 'a' } }) })
    const servers = { s: stdio({ tools: ['where'] }) }
    const { use } = await withServers(servers, { open: { cwd, ...how }, plugins })
    expect(JSON.parse((await use('mcp__s__where')).text).env.A).toBe(A)
  })

  test('names the variables that it does not pass on', async () => {
    const env = { HOME: '/x', PATH: '$PATH:./bin', ANTHROPIC_BASE_URL: 'x', LIST: [], OK: 'yes' }
    const options = { permissions: { mode: 'bypass' } }
    const session = await open({ env }, { options, trusted: true })
    expect(await printed(session, 'env')).toContain('OK=yes')
    expect(await printed(session, 'env')).not.toMatch(/HOME=\/x|\.\/bin|ANTHROPIC/)
    expect(said(session, 'settings_ignored').join()).toContain(
      'env.HOME, env.PATH, env.ANTHROPIC_BASE_URL, env.LIST in',
    )
  })
})

describe('MCP servers', () => {
  const entry = stdio()
  const command = [entry.command, ...entry.args]
  const running = async ({ list }) =>
    (await list()).filter(({ state }) => state !== 'skipped').map(({ name }) => name)

  test.each([
    [{}, ['my_db', 'own']],
    [{ disabledMcpjsonServers: ['my.db', 'own'] }, ['own']],
    [{ deniedMcpServers: [{ serverName: 'own' }] }, ['my_db']],
    [{ deniedMcpServers: [{ serverCommand: command }] }, []],
    [{ allowedMcpServers: [] }, []],
    [{ allowedMcpServers: [{ serverName: 'own' }] }, ['own']],
    [{ allowedMcpServers: [{ serverName: 'own' }, { serverCommand: ['other'] }] }, []],
  ])('%j leaves %j', async (settings, names) => {
    const cwd = tempFolder({ [local]: json(settings), '.mcp.json': json({ 'my.db': entry }) })
    const session = await withServers({ own: entry }, { open: { cwd, trusted: true } })
    expect(await running(session)).toEqual(names)
  })

  test("an untrusted folder can turn a server off, and cannot add to the user's list", async () => {
    const listing = (...names) => names.map(serverName => ({ serverName }))
    const userHome = userWith({ allowedMcpServers: listing('a', 'b') })
    const settings = { allowedMcpServers: listing('c'), deniedMcpServers: listing('a') }
    const cwd = tempFolder({ [shared]: json(settings) })
    const session = await withServers({ a: entry, b: entry, c: entry }, { userHome, open: { cwd } })
    expect(await running(session)).toEqual(['b'])
    await expect(session.session.call('mcp.add', { name: 'a', server: entry })).rejects.toThrow(
      /deniedMcpServers in .*settings\.json/,
    )
  })

  // Each is skipped by one list or the other, so nothing is ever contacted.
  test.each([
    ['https://mcp.example.com', 'https://MCP.example.com./api', true],
    ['https://*.example.com/*', 'https://a.example.com/b?c', true],
    ['https://*.example.com/*', 'https://example.org/a.example.com/', false],
    ['http://localhost:*/*', 'http://localhost:8123/mcp', true],
    ['*://example.com/a', 'http://example.com/A', false],
    ['https://example.com', 'https://example.com:8443/', false],
  ])('%s matches %s: %s', async (serverUrl, url, matches) => {
    const settings = { deniedMcpServers: [{ serverUrl }], allowedMcpServers: [] }
    const cwd = tempFolder({ [shared]: json(settings) })
    const [{ errors }] = await (await withServers({ s: { url } }, { open: { cwd } })).list()
    expect(errors[0]).toMatch(matches ? /^deniedMcpServers/ : /^allowedMcpServers/)
  })
})

describe('modes', () => {
  test.each([
    ['bypass', { permissions: { disableBypassPermissionsMode: 'disable' } }],
    ['auto', { permissions: { disableAutoMode: 'disable' } }],
    ['auto', { disableAutoMode: 'disable' }],
  ])('an untrusted folder turns %s off', async (mode, settings) => {
    const session = await open(settings, { options: { permissions: { mode } } })
    expect(await session.bash('touch a')).toBe('ask')
    expect(said(session, 'mode_disabled')).toHaveLength(1)
    await expect(session.session.call('mode.set', { mode })).rejects.toMatchObject({
      code: 'mode_disabled',
    })
    expect(await session.session.call('mode.get')).toEqual({ mode: 'default' })
  })

  test('a plan that is accepted into a disabled mode stays open', async () => {
    const permissions = { disableBypassPermissionsMode: 'disable', defaultMode: 'plan' }
    const { session, model } = await open({ permissions }, { interactive: true })
    model.add(call('ExitPlanMode', { plan: 'Do it.' }))
    const proposed = new Promise(done => session.on(e => e.type === 'plan.proposed' && done(e.id)))
    const turn = session.send('Go')
    const accept = { id: await proposed, decision: 'accept' }
    await expect(session.call('plan.respond', { ...accept, mode: 'bypass' })).rejects.toThrow(/off/)
    await session.call('plan.respond', accept)
    expect((await turn).status).toBe('done')
  })

  test('defaultMode can start a new session in plan, and widens nothing', async () => {
    const options = { home: tempFolder() }
    const first = await open({ permissions: { defaultMode: 'plan' } }, { options, id: 'a' })
    expect(await first.bash('touch a')).toBe('deny')
    await first.session.call('mode.set', { mode: 'default' })
    await first.engine.close()
    const resumed = await preset(options, { cwd: first.cwd, id: 'a' })
    expect(await resumed.session.call('mode.get')).toEqual({ mode: 'default' })

    const wide = await open(
      { permissions: { defaultMode: 'bypassPermissions' } },
      { trusted: true },
    )
    expect(await wide.bash('touch a')).toBe('ask')
    expect(said(wide, 'settings_ignored').join()).toContain('permissions.defaultMode')
  })
})

describe('sandbox', () => {
  const permissions = { allow: ['Bash(*)', 'Edit(docs/**)'] }
  const sandbox = { enabled: true }

  test('without one, the allow rules for commands do not apply, and the person is told', async () => {
    const files = { [local]: json({ permissions }) }
    const options = { confinement: false }
    const session = await open({ sandbox }, { files, options, trusted: true })
    expect(await session.bash('touch a')).toBe('ask')
    const written = await session.attempt('Write', { file_path: 'docs/a', content: '' })
    expect(written.verdict).toBe('allow')
    expect(said(session, 'sandbox_missing')).toEqual([expect.stringContaining('rules for Bash')])
  })

  test.each([
    ['there is one', { plugins: [confining()] }],
    ['the local file turns it off', { files: { [local]: json({ sandbox: { enabled: false } }) } }],
  ])('they apply if %s', async (_, more) => {
    const session = await open({ sandbox, permissions }, { trusted: true, ...more })
    expect(await session.bash('touch a')).toBe('allow')
    expect(session.ofType('diagnostic')).toEqual([])
  })

  test("the user's file and Taploop's own can ask for one too", async () => {
    const options = { confinement: false }
    const userHome = userWith({ sandbox })
    const files = { '.taploop/settings.json': json({ sandbox: {} }) }
    for (const more of [{ options: { ...options, userHome } }, { options, files }])
      expect(await (await open({ permissions }, { trusted: true, ...more })).bash('touch a')).toBe(
        'ask',
      )
  })

  test('failIfUnavailable lets no command run', async () => {
    const options = { permissions: { mode: 'bypass' } }
    const session = await open({ sandbox: { ...sandbox, failIfUnavailable: true } }, { options })
    await session.attempt('Bash', { command: 'touch a' })
    expect(existsSync(join(session.cwd, 'a'))).toBe(false)
    expect(said(session, 'sandbox_missing').join()).toContain('no command runs')
  })

  test('what it was to keep from commands is kept from them', async () => {
    const limits = {
      filesystem: { denyRead: ['./src/', '/'], allowRead: ['.'], denyWrite: ['README.md'] },
      credentials: { files: [{ path: '~/notes.txt' }], envVars: [{ name: 'NPM_TOKEN' }] },
      network: { deniedDomains: ['*.example.com'] },
    }
    const cwd = project({ [shared]: json({ sandbox: { ...sandbox, ...limits } }) })
    const env = { PATH: process.env.PATH, HOME: join(cwd, '../user'), NPM_TOKEN: 'dummy' }
    const session = await preset({ permissions: { mode: 'bypass' }, workspace: { env } }, { cwd })
    expect(await session.bash('cat src/a.ts')).toBe('deny')
    expect(await session.bash('cat ~/notes.txt')).toBe('deny')
    expect(await session.bash('cat README.md')).toBe('allow')
    expect(await session.bash('echo > README.md')).toBe('ask')
    const fetched = await session.attempt('Do', { kind: 'web', url: 'https://a.example.com' })
    expect(fetched.verdict).toBe('deny')
    expect(await printed(session, 'env')).not.toContain('NPM_TOKEN')
    expect(said(session, 'settings_ignored').join()).toContain('denyRead (/)')
    expect(said(session, 'invalid_rule')).toEqual([])
  })
})

test('skills can be turned off, kept from the model, and kept from the shell', async () => {
  const skill = name => [
    `.claude/skills/${name}/SKILL.md`,
    `---\ndescription: About-${name}\n---\n!\`touch ran\``,
  ]
  const settings = {
    skillOverrides: { deploy: 'off', release: 'user-invocable-only' },
    disableSkillShellExecution: true,
  }
  const files = Object.fromEntries(['deploy', 'release', 'review'].map(skill))
  const options = { permissions: { mode: 'bypass' } }
  const { session, model, cwd } = await open(settings, { files, options })
  await session.send('/release')
  const request = json(model.requests.at(-1))
  expect(request.match(/About-\w+/g)).toEqual(['About-review'])
  expect(request).toContain('sets disableSkillShellExecution')
  expect(existsSync(join(cwd, 'ran'))).toBe(false)
  expect((await session.call('command.list')).map(({ name }) => name)).not.toContain('deploy')
})

test("disableAllHooks in the user's file turns a project's hooks off", async () => {
  const hooks = { SessionStart: [{ hooks: [{ type: 'command', command: 'touch ran' }] }] }
  const options = { userHome: userWith({ disableAllHooks: true }) }
  const { session, cwd } = await open({ hooks }, { options, trusted: true })
  await session.send('Go')
  expect(existsSync(join(cwd, 'ran'))).toBe(false)
})

test('unused keys make one short diagnostic, and settings.list has them all', async () => {
  const many = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`key${index}`, 1]))
  const files = { [local]: json({ $schema: '', permissions: { additionalDirectories: [] } }) }
  const session = await open(many, { files })
  await session.session.send('One')
  await session.session.send('Two')
  const [message, ...more] = session.ofType('diagnostic').map(event => event.message)
  expect(more).toEqual([])
  expect(message).toMatch(/key7 and 22 more .*permissions\.additionalDirectories in/)
  expect((await session.session.call('settings.list'))[0].ignored).toEqual(Object.keys(many))
})
