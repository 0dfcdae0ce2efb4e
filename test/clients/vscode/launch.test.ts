import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { call, collectEvents, resultsOf, scriptedServer } from 'taploop/testing'
import { expect, onTestFinished, test } from 'vitest'
import { tryModel } from '../../../clients/common/setup/models.ts'
import { adaptersOf, launch } from '../../../clients/vscode/core/launch.ts'
import { checkModels, gatherModels, keyName } from '../../../clients/vscode/core/models.ts'
import {
  fullText,
  notificationOf,
  reindents,
  reminderOf,
  soleEditOf,
} from '../../../clients/vscode/core/prompts.ts'
import { optionsFor } from '../../../clients/vscode/core/settings.ts'
import { tempFolder } from '../../support/fixtures.ts'

async function start(steps, { settings = {}, files = {}, folder = '', ...host } = {}) {
  const server = await scriptedServer(steps)
  onTestFinished(() => server.close())
  const all = { 'permission-shell': { analysis: false }, ...settings }
  const [home, cwd] = [tempFolder({ 'settings.json': JSON.stringify(all) }), tempFolder(files)]
  const models = [{ provider: 'anthropic', model: 'any', baseUrl: server.baseUrls.anthropic }]
  const env = { HOME: home, ELECTRON_RUN_AS_NODE: '1', VSCODE_PID: '2', KEPT: 'yes' }
  const usual = { home, userHome: home, env, models, keys: async () => 'dummy', unsaved: () => [] }
  const whole = { ...usual, selections: new Map(), warn() {}, ...host }
  const { session, close, updateModels } = await launch(whole, { cwd: cwd + folder })
  onTestFinished(close)
  const asked = []
  session.on(event => {
    if (event.type !== 'approval.requested') return
    asked.push(event)
    return session.call('approval.respond', { id: event.id, decision: 'redirect', feedback: 'No.' })
  })
  return {
    session,
    cwd,
    asked,
    home,
    server,
    models,
    use: models => updateModels({ ...whole, models }),
  }
}

const bash = command => call('Bash', { command })
const write = file_path => call('Write', { file_path, content: '{}' })

test("in Restricted Mode every command and edit asks, and the folder's code stays off", async () => {
  const { session, asked } = await start([bash('npm test'), write('a.txt'), 'ok'], {
    restricted: true,
    settings: { permissions: { mode: 'bypass', allow: ['Bash(npm test *)', 'Edit'] } },
    files: { '.taploop/plugins/a.ts': 'throw new Error("It ran.")' },
  })
  await session.call('mode.set', { mode: 'bypass' })
  expect((await session.send('go')).status).toBe('done')
  expect([session.trusted, ...asked.map(({ call }) => call.name)]).toEqual([false, 'Bash', 'Write'])
})

test("trust in a subfolder turns nothing on at the repository's top", async () => {
  const files = { '.git/HEAD': '', 'app/a.txt': '' }
  const plain = await start([], { files, folder: '/app' })
  const above = { ...files, '.taploop/plugins/a.ts': 'throw new Error("It ran.")' }
  const warnings = []
  const { session } = await start([], { files: above, folder: '/app', warn: w => warnings.push(w) })
  expect([plain.session.trusted, session.trusted, warnings.length]).toEqual([true, false, 1])
})

test("the edit grant leaves out what VS Code runs, and commands get none of the host's variables", async () => {
  const paths = ['.vscode/tasks.json', 'app/.vscode/settings.json', 'a.code-workspace']
  const steps = [...paths.map(write), write('a.txt'), bash('env'), 'ok']
  const settings = { permissions: { mode: 'accept-edits', allow: ['Bash(env)'] } }
  const { session, cwd, asked } = await start(steps, { settings })
  await session.send('go')
  expect(asked.map(({ call }) => call.input.file_path)).toEqual(paths.map(path => `${cwd}/${path}`))
  expect(JSON.stringify(resultsOf(session).at(-1)).match(/KEPT|ELECTRON_|VSCODE_/g)).toEqual([
    'KEPT',
  ])
})

test("a sandbox can read the repository above its folder, unless that is the user's home", () => {
  const top = tempFolder({ '.git/HEAD': '', 'app/a.txt': '' })
  const readable = userHome =>
    optionsFor({ sandbox: {} }, { env: {}, userHome }, `${top}/app`).sandbox.readable
  expect([readable(tempFolder()), readable(top)]).toEqual([[top], []])
})

test('without a model, or its key, it says that one is needed', async () => {
  for (const models of [undefined, [{ provider: 'anthropic', model: 'any' }]])
    await expect(start([], { models, keys: async () => undefined })).rejects.toMatchObject({
      code: 'no_model',
    })
})

test("a key goes only to the address that it was stored for, and the command line's models stay", async () => {
  const stored = { provider: 'anthropic', model: 'a', baseUrl: 'http://127.0.0.1:1' }
  const moved = { ...stored, model: 'b', baseUrl: 'http://127.0.0.1:2' }
  const shared = {
    main: { ...stored, model: 'c', apiKey: 'own' },
    quick: { provider: 'x', model: 'd' },
  }
  const keys = async name => (name === keyName(stored) ? 'stored' : undefined)
  const { usable, skipped } = await gatherModels(
    [stored, moved],
    shared,
    keys,
    {},
    async () => 'None',
  )
  expect(Object.entries(usable).map(([name, { apiKey }]) => [name, apiKey])).toEqual([
    ['main', 'stored'],
    ['b', undefined],
    ['c', 'own'],
  ])
  expect([...skipped.keys()]).toEqual(['quick'])
})

test('a running session takes up new models, and stays on its own while that is configured', async () => {
  const { session, server, models, use } = await start(() => 'ok')
  const events = collectEvents(session)
  const named = (...ids) => ids.map(model => ({ ...models[0], model }))
  const asks = async () => (await session.send('go')) && server.requests.at(-1).body.model
  const warnings = () => events.filter(({ code }) => code === 'model_unavailable')

  expect(await use(named('a', 'b'))).toBe(true)
  expect(events.at(-1)).toMatchObject({ type: 'model.changed', model: 'a' })
  await session.call('model.set', { name: 'b' })
  for (const ids of [['b'], ['c', 'b'], ['b', 'c']]) {
    await use(named(...ids))
    expect([await asks(), warnings()]).toEqual(['b', []])
  }
  await use(named('c'))
  expect([await asks(), warnings().length]).toEqual(['c', 1])
  expect(await use([])).toBe(false)
  expect((await session.send('go')).error.code).toBe('unknown_model')
})

test('a session keeps its model while the new one waits for an adapter', async () => {
  const { session, models, use, home } = await start(['ok'])
  mkdirSync(`${home}/plugins`)
  const adapter = `import { modelAdapter } from 'taploop/plugins'
export default modelAdapter({ provider: 'acme', connect: () => async () => {} })`
  writeFileSync(`${home}/plugins/acme.ts`, adapter)
  expect(await use([{ provider: 'acme', model: 'rocket' }, ...models])).toBe(false)
  expect((await session.send('go')).text).toBe('ok')
})

test('a model is checked with the adapter that a session would use', async () => {
  const { home, models, server } = await start(['OK'])
  const main = { ...models[0], apiKey: 'dummy' }
  const adapters = await adaptersOf({ home, userHome: home }, main)
  await tryModel(main, new AbortController().signal, adapters)
  expect(server.requests).toHaveLength(1)
})

test('adapters that know their own addresses share no key', () => {
  const [one, other] = ['one', 'other'].map(provider => keyName({ provider, model: 'a' }))
  expect(one).not.toBe(other)
})

test('no setting takes a key, and a workspace can set none', () => {
  for (const extra of [{ apiKey: 'k' }, { headers: {} }, { baseUrl: 'http://u:k@127.0.0.1' }])
    expect(() => checkModels([{ provider: 'openai', model: 'a', ...extra }])).toThrow(
      'taploop.models',
    )
  const { contributes } = JSON.parse(readFileSync('clients/vscode/package.json', 'utf8'))
  const scopes = Object.values(contributes.configuration.properties).map(({ scope }) => scope)
  expect(new Set(scopes)).toEqual(new Set(['machine']))
})

test('a notification offers to allow only what it shows whole, and no link of a model', async () => {
  const commands = [
    'make all',
    `make ${'x'.repeat(900)} tail`,
    'make all\nmake clean',
    "make '[Reject](command:taploop.approval.once)'",
    'make [ Reject',
    'make $(uname) all',
    "make '[Docs]$(a)(command:taploop.addModel)'",
    "make 'a  b'",
    'make \u202eall',
  ]
  const { session, cwd, asked } = await start([...commands.map(bash), 'ok'], {
    settings: { budget: false, confinement: false },
  })
  await session.send('go')
  const texts = asked.map(request => notificationOf(request, cwd, 't'))
  const links = texts.map(text => `${text.match(/(?<=\]\(command:taploop\.approval\.)\w+/g)}`)
  expect(links.slice(0, -1)).toEqual([
    'once,always,reject,redirect,review',
    ...Array(7).fill('reject,redirect,review'),
  ])
  expect(texts.filter(text => text.length > 1000 || text.includes('$('))).toEqual([])
  expect(texts.at(-1)).toContain('make \\u{202e}all')
  expect(fullText(asked[1], cwd)).toContain(commands[1])
})

test.each([
  '[Yes](command:x)',
  '[[ [Yes',
  '[Yes][command:x)',
  '$[check)',
  '$(check) a\nb',
  '\u202e'.repeat(2000),
])("a reminder of a plugin's request has one link, which is its own (%#)", message => {
  const text = reminderOf({ type: 'ui.requested', plugin: 'p', kind: 'confirm', message })
  expect(text.match(/\[[^\]]*\]\([^)]*\)/g)).toEqual([
    '[Answer in the chat](command:taploop.chat.focus)',
  ])
  expect(text).not.toMatch(/\$\(|[\n\u202e]/)
  expect(text.length).toBeLessThan(1000)
})

test('a request shows false spaces, the background, and the middle of a long edit', async () => {
  const content = `${'line\n'.repeat(30_000)}middle\n${'line\n'.repeat(30_000)}`
  const { session, cwd, asked } = await start(
    [
      call('Bash', { command: 'make a\u00a0#b \u3164', run_in_background: true }),
      call('Write', { file_path: 'long.txt', content }),
      write('short.txt'),
      'ok',
    ],
    { settings: { compaction: false } },
  )
  await session.send('go')
  const [command, long, short] = asked
  expect(notificationOf(command, cwd, 't')).toContain(
    'in the background: make a\\u{a0}#b \\u{3164}',
  )
  expect(notificationOf(long, cwd, 't')).not.toContain('Allow once')
  expect(fullText(long, cwd).includes('middle')).toBe(true)
  expect([long, short].map(request => soleEditOf(request)?.path)).toEqual([
    undefined,
    `${cwd}/short.txt`,
  ])
})

test('an edit that the diff editor could hide a part of is shown as text', async () => {
  const edit = (old_string, new_string) =>
    call('Edit', { file_path: 'a.py', old_string, new_string })
  const steps = [edit('  pay', '  pay\u200b'), edit('  pay', 'pay'), edit('pay', 'refund')]
  const { session, cwd, asked } = await start(
    [call('Read', { file_path: 'a.py' }), ...steps, 'ok'],
    {
      files: { 'a.py': 'if ok:\r\n  pay()\r\n' },
    },
  )
  await session.send('go')
  expect(soleEditOf(asked[0])).toBeUndefined()
  expect(fullText(asked[0], cwd)).toContain('+  pay\\u{200b}()')
  expect(asked.slice(1).map(request => reindents(soleEditOf(request).diff))).toEqual([true, false])
})

test("the deny rules of the user's Claude Code settings hold", async () => {
  const userHome = tempFolder({ '.claude/settings.json': '{"permissions":{"deny":["Read(a)"]}}' })
  const steps = [call('Read', { file_path: 'a' }), 'ok']
  const { session } = await start(steps, { userHome, files: { a: '' } })
  await session.send('go')
  expect(resultsOf(session)).toMatchObject([{ status: 'denied' }])
})
