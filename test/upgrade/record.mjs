// Has a release write its state, and saves that as a fixture: `node record.mjs BUILT_CHECKOUT`.
// It is written against 0.1.0. A fixture is recorded once, and never changes.
import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { createJiti } from 'jiti'

const release = resolve(process.argv[2])
const built = path => import(join(release, 'dist', path, 'index.js'))
const source = path => createJiti(`${release}/`, { fsCache: false }).import(join(release, path))
const { createEngine, messagesOf } = await built('kernel')
const { defaultPlugins, fileStore } = await built('plugins')
const { call, nextEvent, scriptedModel, scriptedServer } = await built('test/kit')

const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'taploop-state-')))
const [home, cwd, state] = ['home', 'project', 'state'].map(name => join(root, name))
const json = value => `${JSON.stringify(value, null, 2)}\n`
const skill = (name, more = '') => `---\nname: ${name}\ndescription: Does ${name}.\n${more}---\n`
const settings = {
  version: 1,
  models: {
    main: { provider: 'anthropic', model: 'claude-sonnet-5-6', apiKey: 'dummy-key' },
    other: { provider: 'anthropic', model: 'claude-opus-5-6', apiKey: 'dummy-key' },
  },
  cron: { timezone: 'Europe/Berlin' },
}
const files = {
  'home/settings.json': json(settings),
  'home/skills/ship/SKILL.md': `${skill('ship', 'allowed-tools: Bash(touch shipped)\n')}Ship on Fridays.\n`,
  'greet/SKILL.md': `${skill('greet')}Say hello.\n`,
  'project/AGENTS.md': 'Use tabs.\n',
  'project/notes.txt': 'old\n',
  'project/src/a.txt': 'a\n',
  'project/.mcp.json': json({ mcpServers: { tiny: { command: 'node', args: ['tiny.mjs'] } } }),
  'project/tiny.mjs': `import { createInterface } from 'node:readline'
const tools = process.argv.slice(2).concat('echo').map(name => ({ name, inputSchema: { type: 'object' } }))
for await (const line of createInterface({ input: process.stdin })) {
  const { id, params } = JSON.parse(line)
  const serverInfo = { name: 'tiny', version: '1' }
  const result = { ...params, capabilities: { tools: {} }, serverInfo, tools, content: [] }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }))
}
`,
  'acme/README.md': 'Acme\n',
}
for (const [path, text] of Object.entries(files)) {
  fs.mkdirSync(dirname(join(root, path)), { recursive: true })
  fs.writeFileSync(join(root, path), text)
}

const env = { PATH: process.env.PATH, HOME: root, TAPLOOP_HOME: home }
const taploop = (...args) =>
  execFileSync(process.execPath, [join(release, 'dist/clients/cli/main.js'), ...args], { cwd, env })
taploop('publish', '../greet', '--to', '../registry', '--version', '1.0.0')
taploop('marketplace', 'add', '../registry', '--name', 'team')
taploop('install', 'team:greet', '--yes')
const { decideTrust } = await source('clients/cli/trust.ts')
await decideTrust(home, cwd, { flag: true, canAsk: false })

const provider = await scriptedServer([])
const models = Object.fromEntries(
  Object.entries(settings.models).map(([name, each]) => [name, { ...each, baseUrl: provider.url }]),
)
async function withSession(id, work, more = {}) {
  const workspace = { env: { PATH: process.env.PATH } }
  const options = { home, models, cron: settings.cron, workspace, ...more }
  const engine = await createEngine({ plugins: defaultPlugins(options) })
  const session = await engine.openSession({ id, cwd, interactive: true, trusted: true })
  const it = { decision: 'once', session }
  session.on(({ type, id }) => {
    if (type === 'approval.requested')
      session.call('approval.respond', { id, decision: it.decision })
    if (type === 'plan.proposed') session.call('plan.respond', { id, decision: 'accept' })
  })
  it.say = (input, ...steps) => {
    provider.add(...steps)
    return session.send(input)
  }
  await work(it)
  await engine.close()
}
const bash = (command, more) => call('Bash', { command, ...more })
const todos = content => call('TodoWrite', { todos: [{ id: content, content, status: 'pending' }] })
const edit = (from, to) =>
  call('Edit', { file_path: 'notes.txt', old_string: from, new_string: to })
const long = 'Many words were said. '.repeat(150)

await withSession('work', async it => {
  const { say, session } = it
  await say('Before the clear', todos('Cleared'), 'Noted.')
  await say('/clear')
  await say('/plan Tidy up', call('ExitPlanMode', { plan: 'First tidy, then test.' }), 'Planned.')
  await say('Load the skill', call('Skill', { skill: 'ship' }), long)
  await say('List the steps', todos('Tidy'), { reasoning: 'That is all.', text: long })
  await say('/compact', 'The user wants it tidy.')
  await say('Edit the notes', call('Read', { file_path: 'notes.txt' }), edit('old', 'new'), 'Done.')
  await say('A wrong turn', todos('Rewound'), edit('new', 'wrong'), 'Done.')
  await session.call('checkpoint.rewind', { id: (await session.call('checkpoint.list')).at(-1).id })
  const explore = { description: 'Look', prompt: 'Look around.', subagent_type: 'Explore' }
  await say(
    'Delegate',
    call('Agent', explore),
    todos('Not main'),
    'Two files.',
    'It saw two files.',
  )
  const background = bash('sleep 1; exit 3', { run_in_background: true })
  await say('Build', background, call('TaskOutput', { task_id: 'task-1' }), 'It failed.')
  it.decision = 'always'
  await say(
    'Grant',
    bash('mkdir -p made'),
    call('mcp__tiny__echo'),
    bash('cp notes.txt made'),
    'Ok.',
  )
  await say('Write', call('Write', { file_path: 'more.txt', content: 'more\n' }), 'Written.')
  it.decision = 'once'
  await say('Move', bash('cd src'), 'Moved.')
  await session.call('cron.add', { when: '2999-01-01T09:00', prompt: 'Celebrate' })
  provider.add('Reminded.')
  const when = `${new Date(Date.now() + 2000).toISOString().slice(0, 19)}Z`
  await session.call('cron.add', { when, prompt: 'Remind me' })
  await Promise.all([nextEvent(session, 'turn.ended'), sleep(3000)])
  await session.call('model.set', { name: 'other' })
  await session.call('mode.set', { mode: 'plan' })
})

await withSession('revoked', async it => {
  it.decision = 'always'
  await it.say('Write', call('Write', { file_path: 'other.txt', content: '' }), 'Written.')
  const grants = await it.session.call('grant.list')
  await it.session.call(
    'grant.revoke',
    grants.find(({ scope }) => scope === 'session'),
  )
})

const everyMinute = async ({ session }) => {
  provider.add('Polled.')
  await session.call('cron.add', { when: '* * * * *', prompt: 'Poll' })
  await nextEvent(session, 'turn.ended')
}
await withSession('polling', everyMinute, { cron: { minIntervalMs: 60_000 } })

// The log as a kill would leave it: a task, a call and a command run, and input waits.
const logOf = id => join(home, 'sessions', `${id}.jsonl`)
let killed
await withSession('killed', async ({ say, session }) => {
  await say('/todos')
  const turn = say('Start', bash('sleep 60', { run_in_background: true }), bash('sleep 61'))
  await sleep(2000)
  for (const text of ['Taken back', 'Still waiting', '/usage']) session.send(text)
  await sleep(300)
  await session.call('queue.remove', { id: (await session.call('queue.list'))[0].id })
  await sleep(300)
  killed = fs.readFileSync(logOf('killed'))
  await session.interrupt()
  await turn
})
fs.writeFileSync(logOf('killed'), killed)

await withSession('command', async ({ say, session }) => {
  for (const input of ['One', 'Two']) await say(input, long)
  say('Talk', async () => sleep(500, long), { type: 'stall' })
  await sleep(200)
  session.send('/compact')
  await sleep(2000)
  killed = fs.readFileSync(logOf('command'))
})
fs.writeFileSync(logOf('command'), killed)

const refusal = { type: 'http', status: 400, body: { error: { message: 'Not this.' } } }
await withSession('refused', ({ say }) => say('Try', refusal))

await withSession('cut', async ({ say }) => {
  for (const input of ['One', 'Two', 'Three', 'Four']) await say(input, long.repeat(2))
})
const small = { ...models.main, contextWindow: 2000 }
await withSession('cut', ({ say }) => say('Five', 'The first part.'), {
  models: { ...models, quick: small },
  compaction: { contextWindow: 9000 },
  budget: { turn: { steps: 1 } },
})
await provider.close()

taploop('install', 'audit-log', '--yes')
const auditing = await createEngine({ plugins: [...defaultPlugins({ home }), scriptedModel()] })
await (await auditing.openSession({ id: 'audited', cwd })).call('mode.set', { mode: 'plan' })
await auditing.close()

const { History } = await source('clients/terminal/history.ts')
new History(home, cwd).add('Typed before')
const { keepDrafts } = await source('clients/vscode/core/drafts.ts')
keepDrafts(join(root, 'vscode/drafts.json'), new Map([['work', 'Not sent']]))
const { SignIn } = await source('plugins/ecosystem/mcp/oauth.ts')
const signIn = new SignIn({ url: 'https://mcp.example.com/' }, 'http://localhost/', home)
await signIn.saveClientInformation({ client_id: 'dummy-client' })
await signIn.saveTokens({ access_token: 'dummy-token', token_type: 'Bearer' })

const { createServer, issueKey } = await built('clients/server')
const { createGateway } = await built('clients/gateway')
const { issueOperatorKey } = await built('clients/web')
const { connect } = await built('clients/client')
const model = scriptedModel(() => ({ text: 'Hello.', usage: { inputTokens: 70, outputTokens: 5 } }))
const server = await createServer({
  home: state,
  sandbox: false,
  drainMs: 0,
  plugins: () => [model],
})
const acme = { root: join(root, 'acme'), options: { cron: {} }, limits: { openSessions: 7 } }
await server.tenants.add({ name: 'acme', ...acme })
const { key } = await issueKey(server.tenants, 'acme', 'laptop')
const operator = await issueOperatorKey(state, 'admin')
const caller = await server.api.authenticate(key, 'in-process')
const client = await connect({ url: (await server.listen({ port: 0 })).url, key })
const served = await client.openSession({ id: 'served' })
await server.api.request(caller, 'send', { sessionId: 'served', input: 'Hi', requestId: 'first' })
await served.call('cron.add', { when: '2999-01-01T09:00', prompt: 'Celebrate' })
await client.close()

let host
const channel = {
  limits: { maxChars: 500, chatMs: 0, groupMs: 0, perSecond: 1000 },
  idempotent: true,
  async start(given) {
    host = given
  },
  send: async (_to, _message, { key }) => key,
  edit: async () => {},
}
const gateway = await createGateway({
  server,
  home: state,
  roots: join(root, 'roots'),
  channels: { chat: { channel } },
})
const chat = (id, text) => host.message({ id, chat: 'ann', group: false, user: 'ann', text })
await sleep(300)
await chat('1', 'Let me in')
await sleep(500)
await gateway.approve((await gateway.pairings())[0].code)
await chat('2', 'My name is Ann')
await sleep(2000)
await server.close()
await gateway.close()

/** A text is its lines, so that the fixture can be read. A link and a folder are objects. */
function contentOf(path) {
  const stats = fs.lstatSync(path)
  if (stats.isSymbolicLink()) return { link: fs.readlinkSync(path) }
  if (stats.isDirectory()) return fs.readdirSync(path).length === 0 ? {} : undefined
  const bytes = fs.readFileSync(path)
  return bytes.includes(0) ? { base64: bytes.toString('base64') } : `${bytes}`.split('\n')
}
const walk = folder =>
  fs.readdirSync(join(root, folder), { withFileTypes: true }).flatMap(each => {
    const path = join(folder, each.name)
    return each.isDirectory() ? [path, ...walk(path)] : [path]
  })
const counts = {}
for (const { id } of await fileStore(home).list())
  counts[id] = messagesOf(await fileStore(home).read(id)).length
const fixture = json({
  key,
  operator,
  counts,
  files: Object.fromEntries(walk('').map(path => [path, contentOf(join(root, path))])),
})
const { version } = JSON.parse(fs.readFileSync(join(release, 'package.json'), 'utf8'))
fs.writeFileSync(
  new URL(`${version}.json`, import.meta.url),
  fixture.replaceAll(root, '/ROOT').replaceAll(release, '/RELEASE'),
)
fs.rmSync(root, { recursive: true })
