import { execFileSync } from 'node:child_process'
import { generateKeyPairSync } from 'node:crypto'
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { inflateSync } from 'node:zlib'
import fc from 'fast-check'
import { stages } from 'taploop'
import { openMarketplace } from 'taploop/marketplace'
import { defaultPlugins } from 'taploop/plugins'
import { batch, call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import redactSecrets from '../../../marketplace/first-party/redact-secrets/index.ts'
import { Redactor } from '../../../marketplace/first-party/redact-secrets/redactor.ts'
import { deferred, tapping, tempFolder, testEngine, testSession } from '../../support/fixtures.ts'
import { tempPrefix } from '../../support/temp-prefix.ts'

// Made here, so that no scanner finds a secret in this file.
const noise = 'q7Zx3KpL9wRt5Yb2Nc8Vd4Hf6Jg1Ms0AeUiO'
const token = `ghp_${noise}`
const password = 'Xy9!kQ#2vLm$8w'
const config = `token: ${token}\nDB_PASSWORD="${password}"\nport: 1\n`
const pieces = [noise.slice(0, 9), noise.slice(13, 22), noise.slice(-9), password.slice(2, 11)]

const built = realpathSync(mkdtempSync(tempPrefix()))
beforeAll(() => void execFileSync(process.execPath, ['scripts/catalogue.mjs', built]))
afterAll(() => rmSync(built, { recursive: true }))

/** Every file in the home folder, and the files that checkpoints keep compressed in a log. */
function storedIn(home) {
  const texts = readdirSync(home, { recursive: true, withFileTypes: true })
    .filter(entry => entry.isFile())
    .map(entry => readFileSync(join(entry.parentPath, entry.name), 'utf8'))
  const packed = texts.flatMap(text => [...text.matchAll(/"sha256":"\w+","data":"([^"]+)"/g)])
  return [...texts, ...packed.map(([, data]) => `${inflateSync(Buffer.from(data, 'base64'))}`)]
}

/** A session that approves every call, and gets `redact-secrets` installed once it is open. */
async function watched({ files, more = [], before, ...settings } = {}) {
  const [home, cwd] = [tempFolder(), tempFolder({ 'app.yml': config, ...files })]
  const model = scriptedModel([])
  const engine = await testEngine([...defaultPlugins({ home, ...settings }), model, ...more])
  const session = await engine.openSession({ cwd, interactive: true })
  const [events, answers] = [collectEvents(session), []]
  const ask = async (name, args) => {
    const answer = await session.call(name, args)
    answers.push(answer)
    return answer
  }
  const send = async (text, ...steps) => {
    model.add(...steps)
    const result = await session.send(text)
    answers.push(result)
    return result
  }
  session.on(async ({ type, id }) => {
    if (type !== 'approval.requested') return
    await ask('approval.list')
    await ask('approval.respond', { id, decision: 'once' })
  })
  await before?.(send)
  for (const name of ['redact-secrets', 'audit-log'])
    await openMarketplace({ home }).install(join(built, name), { confirm: () => true })

  /** The places where any part of a secret has got to. */
  async function leaks() {
    for (const { name, access, schema } of await session.call('action.list'))
      if (access === 'read' && !schema.required?.length) await ask(name)
    await session.close()
    const places = { events, answers, requests: model.requests, stored: storedIn(home) }
    return Object.entries(places).flatMap(([place, all]) =>
      all
        .map(each => JSON.stringify(each))
        .filter(text => pieces.some(piece => text.includes(piece)))
        .map(text => `${place}: ${text.slice(0, 300)}`),
    )
  }
  const read = name => readFileSync(join(cwd, name), 'utf8')
  const of = type => events.filter(event => event.type === type)
  return { engine, session, model, cwd, send, ask, leaks, read, of }
}

const edit = (old_string, new_string) =>
  call('Edit', { file_path: 'app.yml', old_string, new_string })
const readConfig = call('Read', { file_path: 'app.yml' })

test('the first message after the install, and one that waits in the queue', async () => {
  const { send, session, leaks, of } = await watched()
  const [asked, reply] = [deferred(), deferred()]
  const first = send(`Use ${token}`, () => asked.resolve() ?? reply.promise, 'Second.')
  await asked.promise
  session.on(({ type }) => type === 'input.queued' && reply.resolve('First.'))
  await Promise.all([first, send(`And ${token}`)])
  expect(of('input.queued')).toMatchObject([
    { content: [{ text: 'And [REDACTED-SECRET:github]' }] },
  ])
  expect(await leaks()).toEqual([])
})

test('an approved edit beside a secret, its checkpoint, and a rewind that keeps the secret', async () => {
  const { send, ask, leaks, read, of, cwd } = await watched()
  await send('Go', readConfig, edit('port: 1', 'port: 2'), edit('DB_PASSWORD', 'LOGIN'), 'Done.')
  expect(read('app.yml')).toBe(config.replace('port: 1', 'port: 2'))
  const [{ asks, warning }] = of('approval.requested')
  expect(asks[0].operation.diff).toContain(':credential]"\n-port: 1\n+port: 2')
  expect(warning).toBeUndefined()

  const [{ id }] = await ask('checkpoint.list')
  await ask('checkpoint.changes', { id })
  expect(await ask('checkpoint.contents', { id, path: join(cwd, 'app.yml') })).toMatchObject({
    omitted: 'secret',
  })
  await send('/diff')
  expect(await ask('checkpoint.rewind', { id })).toMatchObject({ status: 'done' })
  expect(read('app.yml')).toBe(config)
  expect(await leaks()).toEqual([])
})

test('a checkpoint from before the install gives no text with a placeholder, and still rewinds', async () => {
  const before = send => send('Go', readConfig, edit('port: 1', 'port: 2'), 'Done.')
  const { send, ask, read, model } = await watched({ before })
  await send('Hello', 'Hi.')
  expect(JSON.stringify(model.requests.at(-1))).not.toContain(noise)
  const [{ id }] = await ask('checkpoint.list')
  expect((await ask('checkpoint.contents', { id, path: 'app.yml' })).omitted).toBe('secret')
  await ask('checkpoint.rewind', { id, what: 'files' })
  expect(read('app.yml')).toBe(config)
})

test('output that comes byte by byte, is cut in the middle, or goes to a background task', async () => {
  const drip = `node -e 'const b = fs.readFileSync("app.yml"); let i = 0; const t = setInterval(() => i < b.length ? process.stdout.write(b.subarray(i, ++i)) : clearInterval(t), 2)'`
  const { send, ask, leaks, session } = await watched({
    workspace: { env: { PATH: process.env.PATH } },
    shell: { maxOutputChars: 100 },
  })
  await send(
    'Go',
    call('Bash', { command: drip }),
    call('Bash', { command: 'printf "%020d " 0; cat app.yml; seq 100' }),
    call('Bash', { command: `seq 30; ${drip}`, run_in_background: true }),
    call('TaskOutput', { task_id: 'task-1' }),
    call('TaskOutput', { task_id: 'task-1', offset: 92 }),
    'Done.',
  )
  expect(
    resultsOf(session)
      .map(({ status }) => status)
      .join(),
  ).toBe('ok,ok,ok,ok,ok')
  expect((await ask('task.peek', { id: 'task-1' })).text).toContain(
    'token: [REDACTED-SECRET:github]',
  )
  for (let cursor = 0; cursor < 150; cursor += 7) await ask('task.peek', { id: 'task-1', cursor })
  expect(await leaks()).toEqual([])
})

test('what the model writes is hidden too, and its calls run with the real text', async () => {
  const { send, leaks, read, of, session } = await watched()
  const other = `ghp_${noise.slice(0, 35)}Z`
  const write = (name, text) => call('Bash', { command: `echo ${text} >> ${name}` })
  await send(
    'Go',
    {
      reasoning: `It is ${token}`,
      text: `See ${token}`,
      ...batch(write('a', token), write('a', other)),
    },
    call('Write', { file_path: 'b', content: token }),
    call('TodoWrite', { todos: [{ content: `Use ${token}`, status: 'pending' }] }),
    call('Agent', { description: 'Look', prompt: `Look for ${token}` }),
    'Found.',
    `It was ${token}`,
  )
  expect(
    resultsOf(session)
      .map(({ status }) => status)
      .join(),
  ).toBe('ok,ok,ok,ok,ok')
  expect([read('a'), read('b')]).toEqual([`${token}\n${other}\n`, token])
  expect(of('approval.requested').at(-1)).toMatchObject({
    warning: expect.stringContaining('hidden as a secret'),
    decisions: ['once', 'reject', 'redirect'],
  })
  expect(JSON.stringify(session.messages)).not.toContain(noise.slice(0, 20))
  expect(await leaks()).toEqual([])
})

test('code that is dressed as a secret stays in sight of the person who approves it', async () => {
  const { send, of } = await watched()
  const code = '$(touch>made1)'
  await send(
    'Go',
    call('Bash', { command: `TOKEN="a1${code}" true` }),
    readConfig,
    edit('port: 1', `x = "token=";run(1234);""`),
    'Done.',
  )
  const [command, change] = of('approval.requested')
  expect(command.call.input.command).toContain(code)
  expect(change.asks[0].operation.diff).toContain('+x = "token=";run(1234);""')
})

test("instructions, commands, schedules, diagnostics and a provider's error", async () => {
  const noisy = tapping('noisy', hooks =>
    hooks.beforeStep.tap('say', agent =>
      agent.emit({ type: 'diagnostic', level: 'info', code: 'said', message: config }),
    ),
  )
  const files = { 'AGENTS.md': config, '.claude/commands/go.md': config }
  const { send, ask, leaks, of, session, engine, model, cwd } = await watched({
    files,
    more: [noisy],
    cron: {},
  })
  await send('/go', 'Done.')
  await ask('cron.add', { when: '0 0 1 1 *', prompt: `Use ${token}` })
  const failed = await send('Again', () => Promise.reject(new Error(`Bad key ${token}`)))
  expect(failed.error.message).toContain('Bad key [REDACTED')
  expect(of('diagnostic').map(({ code }) => code)).toContain('said')
  expect(await leaks()).toEqual([])

  const sent = model.requests.at(-1)
  model.add('Hi.')
  await (await engine.openSession({ id: session.id, cwd })).send('Hello')
  const { system, messages } = model.requests.at(-1)
  expect([system, messages.slice(0, sent.messages.length)]).toEqual([sent.system, sent.messages])
  expect(messages.map(({ source }) => source)).not.toContain('instructions')
})

test('reasoning that held a secret loses its signature, and other reasoning keeps it', async () => {
  const thoughts = [token, 'Nothing.']
  const adapter = tapping('adapter', hooks =>
    hooks.model.tap({ name: 'answer', stage: stages.provide }, () => async () => {
      const reasoning = { type: 'reasoning', text: thoughts.shift(), native: { signature: 's' } }
      return { role: 'assistant', content: [reasoning, { type: 'text', text: 'Ok' }], stop: 'end' }
    }),
  )
  const session = await testSession([adapter, redactSecrets()])
  for (const text of ['One', 'Two']) await session.send(text)
  expect([1, 3].map(at => session.messages[at].content[0])).toEqual([
    { type: 'reasoning', text: '[REDACTED-SECRET:github]' },
    { type: 'reasoning', text: 'Nothing.', native: { signature: 's' } },
  ])
})

test("a reply's deltas hide the same as its whole text, wherever they are cut", async () => {
  const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' })
  const short = pem.replace('\n-----END', '\nZm9vYg==\n-----END')
  const values = ['open the sesame']
  const text = `${config}open the door, open the sesame\n${short}Authorization: Bearer ${noise}。${token}`
  let deltas
  const adapter = tapping('adapter', hooks =>
    hooks.model.tap({ name: 'answer', stage: stages.provide }, () => async ({ onDelta }) => {
      for (const piece of deltas) onDelta({ type: 'text', text: piece })
      return { role: 'assistant', content: [{ type: 'text', text }], stop: 'end' }
    }),
  )
  const session = await testSession([adapter, redactSecrets({ values })])
  const events = collectEvents(session)
  const shownWhole = async cuts => {
    const ends = [...cuts.sort((a, b) => a - b), text.length]
    deltas = ends.map((end, at) => text.slice(ends[at - 1] ?? 0, end))
    await session.send('Go')
    const shown = events.splice(0).filter(({ type }) => type === 'text.delta')
    expect(shown.map(delta => delta.text).join('')).toBe(new Redactor(values, []).text(text))
  }
  await shownWhole([...text].map((_, at) => at))
  const property = fc.asyncProperty(fc.array(fc.nat(text.length), { maxLength: 60 }), shownWhole)
  await fc.assert(property, { seed: 1, numRuns: 60 })
})
