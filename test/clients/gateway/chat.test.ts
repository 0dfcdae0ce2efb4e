import { hash } from 'node:crypto'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { deferred, never } from '../../support/fixtures.ts'
import { echo, stall, startGateway, wordsOf } from './support.ts'

test('a burst merges through the queue, and a second delivery runs nothing, also after a restart', async () => {
  const [asked, held] = [deferred(), deferred()]
  const first = () => asked.resolve() ?? held.promise
  const it = await startGateway({ script: [first, echo, echo] })
  await it.chat.say('ann', 'one')
  await asked.promise
  for (const id of ['two', 'three']) {
    const queued = it.next('input.queued')
    await Promise.all([it.chat.say('ann', id, { id }), it.chat.say('ann', id, { id }), queued])
  }
  held.resolve('First.')
  await it.chat.shown('ann', 'three.')
  await it.restart()
  await it.chat.say('ann', 'two', { id: 'two' })
  await it.chat.say('ann', 'four')
  await it.chat.shown('ann', 'four.')
  expect(it.chat.textsIn('ann')).toEqual(['First.', 'Heard two + three.', 'Heard four.'])
  expect(it.model.requests.at(-1).messages.filter(({ role }) => role === 'assistant')).toHaveLength(
    2,
  )
})

test('what waits at a shutdown, or comes during it, runs after the next start, in order', async () => {
  const asked = deferred()
  const it = await startGateway({
    script: [request => asked.resolve() ?? stall(request), echo, echo],
  })
  await it.chat.say('ann', 'one')
  await asked.promise
  await Promise.all([it.next('input.queued'), it.chat.say('ann', 'two')])
  await it.server.close()
  await it.chat.say('ann', 'three')
  await it.restart()
  await it.chat.shown('ann', 'three.')
  const { messages } = it.model.requests.at(-1)
  expect(wordsOf({ messages: messages.filter(({ role }) => role === 'user') })).toBe(
    'one + two + three',
  )
  expect(it.chat.textsIn('ann').join()).not.toContain('Not run')
})

test('a long reply is split, and goes on whole and once after an outage and a restart', async () => {
  const text = Array.from({ length: 400 }, (_, index) => `w${index}😀`).join(' ')
  const it = await startGateway({ script: [text] })
  const refused = deferred()
  it.chat.refuse = () => {
    if (it.chat.messages.length < 2) return
    refused.resolve()
    throw new Error('down')
  }
  await it.chat.say('ann', 'go')
  await refused.promise
  expect(it.gateway.channels()[0].waiting).toBeGreaterThan(0)
  await it.stop()
  it.chat.refuse = () => {}
  await it.start()
  await it.chat.until(() => it.chat.textsIn('ann').join('').length >= text.length)
  expect(it.chat.textsIn('ann').join('')).toBe(text)
  expect(Math.max(...it.chat.textsIn('ann').map(part => part.length))).toBeLessThanOrEqual(500)
})

test('a turn that ran while the gateway was away is delivered when it is back', async () => {
  const it = await startGateway()
  await it.chat.say('ann', 'one')
  await it.chat.shown('ann', 'one.')
  await it.gateway.close()
  const [{ id }] = await it.server.sessions.list('chat-ann')
  await it.server.sessions.send(
    { tenant: 'chat-ann', sessionId: id },
    { requestId: 'r', input: 'unasked' },
  )
  await it.restart()
  await it.chat.shown('ann', 'unasked.')
  expect(it.chat.textsIn('ann')).toEqual(['Heard one.', 'Heard unasked.'])
})

test('a chat that has fallen out of the journal says so, and goes on', async () => {
  const it = await startGateway({ template: { limits: { journalBytes: 2000 } } })
  await it.chat.say('ann', 'one')
  await it.chat.shown('ann', 'one.')
  await it.gateway.close()
  const [{ id: sessionId }] = await it.server.sessions.list('chat-ann')
  for (const requestId of 'abcd')
    await it.server.sessions.send(
      { tenant: 'chat-ann', sessionId },
      { requestId, input: 'x '.repeat(500) },
    )
  await it.restart()
  await it.chat.shown('ann', 'some output was skipped')
  await it.chat.say('ann', 'two')
  await it.chat.shown('ann', 'Heard two.')
})

test('/stop interrupts and names what it took back, and /new starts afresh', async () => {
  const asked = deferred()
  const it = await startGateway({ script: [request => asked.resolve() ?? stall(request), echo] })
  await it.chat.say('ann', 'one')
  await asked.promise
  await Promise.all([it.next('input.queued'), it.chat.say('ann', 'two')])
  await it.chat.say('ann', '/stop')
  await Promise.all([it.chat.shown('ann', 'Interrupted.'), it.chat.shown('ann', 'Not run: \\"two')])
  await Promise.all(['/new', 'three'].map(text => it.chat.say('ann', text)))
  await it.chat.shown('ann', 'Heard three.')
  expect(JSON.stringify(it.model.requests.at(-1).messages)).not.toContain('"one"')
  expect(await it.server.sessions.list('chat-ann')).toHaveLength(2)
})

test.each([0, 3, 6])(
  'a /stop hands messages back whole, in order and once, when %i of 6 have been queued',
  async queued => {
    const asked = deferred()
    const it = await startGateway({ script: [request => asked.resolve() ?? stall(request), echo] })
    const texts = [...'abcdef'].map(letter => `${letter}: ${'word '.repeat(120)}\nend`)
    await it.chat.say('ann', 'one')
    await asked.promise
    for (const text of texts.slice(0, queued))
      await Promise.all([it.next('input.queued'), it.chat.say('ann', text)])
    await Promise.all([...texts.slice(queued), '/stop'].map(text => it.chat.say('ann', text)))
    await it.chat.shown('ann', '\\"f: ')
    await it.restart()
    await it.chat.say('ann', 'later')
    await it.chat.shown('ann', 'later.')
    const words = text => text.replace('Interrupted.', '').replace(/\s/g, '')
    expect(words(it.chat.textsIn('ann').slice(0, -1).join(''))).toBe(
      words(texts.map(text => `Not run: "${text}".`).join('')),
    )
    expect(JSON.stringify(it.model.requests)).not.toContain('word word')
  },
)

test('a deleted session is replaced', async () => {
  const it = await startGateway()
  await it.chat.say('ann', 'one')
  await it.chat.shown('ann', 'one.')
  const [{ id }] = await it.server.sessions.list('chat-ann')
  await it.server.sessions.delete({ tenant: 'chat-ann', sessionId: id })
  await it.chat.shown('ann', 'was deleted')
  await it.chat.say('ann', 'two')
  await it.chat.shown('ann', 'Heard two.')
})

test("the session's commands work, but not in forwarded words, and a sticker is declined", async () => {
  const { chat } = await startGateway()
  for (const [text, more, answer] of [
    ['/usage', {}, 'token'],
    ['/claer', {}, 'claer'],
    ['/new', { forwarded: true }, 'Heard /new.'],
    [undefined, {}, 'is not read'],
  ]) {
    await chat.say('ann', text, more)
    await chat.shown('ann', answer)
  }
  expect(chat.in('ann')).toHaveLength(4)
})

test('todos are one message, and a background task reports when it ends', async () => {
  const todos = status => ({ todos: [{ content: 'Build', status, activeForm: 'Building' }] })
  const { chat, roots } = await startGateway({
    template: { allow: { unconfinedShell: true }, options: { permissions: { mode: 'bypass' } } },
    script: [
      call('TodoWrite', todos('in_progress')),
      call('Bash', {
        command: 'until [ -e go ]; do sleep 0.02; done',
        run_in_background: true,
      }),
      call('TodoWrite', todos('completed')),
      'Started.',
      'It is built.',
    ],
  })
  await chat.say('ann', 'build')
  await chat.shown('ann', 'Started.')
  writeFileSync(join(roots, 'chat-ann', 'go'), '')
  await chat.shown('ann', 'It is built.')
  expect(chat.textsIn('ann')).toEqual([
    '☑ Build',
    expect.stringMatching(/^▸ Bash until.*\nStarted\.$/),
    expect.stringMatching(/^task-1 completed: until/),
    'It is built.',
  ])
})

test('a schedule keeps /new from leaving it behind, and ends with its user', async () => {
  const it = await startGateway({ template: { options: { cron: {} } } })
  await it.chat.say('ann', 'one')
  await it.chat.shown('ann', 'one.')
  const [{ id: sessionId }] = await it.server.sessions.list('chat-ann')
  const cron = (action, args) =>
    it.server.sessions.call({ tenant: 'chat-ann', sessionId }, { action, args })
  await cron('cron.add', { when: '0 9 1 1 *', prompt: 'Report' })
  await it.chat.say('ann', '/new')
  await it.chat.shown('ann', 'has schedules')
  await it.gateway.revoke('chat:ann')
  expect(await cron('cron.list')).toEqual([])
})

test('a message that the platform refuses is owned up to, and blocks nothing', async () => {
  const { chat } = await startGateway()
  chat.refuse = ({ text }) => {
    if (text.includes('rude')) throw Object.assign(new Error('no'), { permanent: true })
  }
  await chat.say('ann', 'rude')
  await chat.shown('ann', 'a part of the answer is missing')
  await chat.say('ann', 'kind')
  await chat.shown('ann', 'Heard kind.')
})

test('a chat that hangs holds up neither another nor a restart', async () => {
  const { chat, restart } = await startGateway()
  const hung = deferred()
  chat.refuse = () => hung.resolve() ?? never()
  await chat.say('ann', 'slow')
  await hung.promise
  chat.refuse = () => {}
  await chat.say('bob', 'quick')
  await chat.shown('bob', 'Heard quick.')
  await restart()
  await chat.shown('ann', 'Heard slow.')
})

test('state from a later version is refused, and left as it is', async () => {
  const it = await startGateway()
  await it.chat.say('ann', 'one')
  await it.stop()
  const folder = join(it.home, 'gateway', 'chats')
  const path = join(folder, readdirSync(folder)[0])
  const later = readFileSync(path, 'utf8').replace('"version":1', '"version":2')
  writeFileSync(path, later)
  await expect(it.start()).rejects.toMatchObject({ code: 'state_too_new' })
  expect(readFileSync(path, 'utf8')).toBe(later)
})

test.each([
  ['runs', 'before the session stored it', false],
  ['is not run again', 'after the session stored it', true],
])('a message without a receipt %s if the crash came %s', async (_what, _when, isStored) => {
  const it = await startGateway()
  await it.chat.say('ann', 'one')
  await it.chat.shown('ann', 'one.')
  const crashed = deferred()
  const { request } = it.server.api
  it.server.api.request = (caller, method, params, signal) => {
    if (method !== 'send') return request(caller, method, params, signal)
    crashed.resolve({ ...params, closed: it.gateway.close({ flushMs: 0 }) })
    return stall({ signal })
  }
  await it.chat.say('ann', 'two')
  const { sessionId, requestId, input, closed } = await crashed.promise
  await closed
  // What the server has on disk when it is killed within a `send`.
  const folder = join(it.home, 'tenants/chat-ann/served', `${sessionId}.session`)
  const journal = readFileSync(join(folder, 'events-1.jsonl'))
  if (isStored)
    await it.server.sessions.send({ tenant: 'chat-ann', sessionId }, { requestId, input })
  await it.stop()
  writeFileSync(join(folder, 'events-1.jsonl'), journal)
  writeFileSync(join(folder, `send-${hash('sha256', requestId).slice(0, 32)}.json`), '')

  await it.start()
  await it.chat.shown('ann', isStored ? 'The server stopped' : 'Heard two.')
  await it.chat.say('ann', 'three')
  await it.chat.shown('ann', 'Heard three.')
  const { messages } = it.model.requests.at(-1)
  expect(wordsOf({ messages: messages.filter(({ role }) => role === 'user') })).toBe(
    'one + two + three',
  )
})
