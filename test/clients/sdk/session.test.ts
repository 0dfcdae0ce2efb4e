import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import { connect } from 'taploop/client'
import { call, collectEvents, nextEvent } from 'taploop/testing'
import { expect, test } from 'vitest'
import { follow } from '../../../clients/common/conversation/index.ts'
import { tapping } from '../../support/fixtures.ts'
import { badNetwork } from '../../support/proxy.ts'
import { startServer } from '../../support/server.ts'
import { nextState, pausedReply, reaching, testClient, textIn } from './support.ts'

async function start(options) {
  const server = await startServer(options)
  const { url, alice } = server
  const network = await badNetwork(url)
  const client = await testClient({ url: network.url, key: alice.key })
  const session = await client.openSession()
  const { id, token } = session
  const page = async more => (await testClient({ url, token })).openSession({ id, ...more })
  return { server, alice, network, client, session, page }
}

const write = call('Write', { file_path: 'a.txt', content: 'new' })
const shown = ({ state }) => state.items.map(item => item.text ?? item.status)
const words = count => Array.from({ length: count }, (_, index) => `word${index} `)

test('send resolves after its events, with the history current', async () => {
  const { client, session } = await start({ script: ['Hello there.'] })
  const events = collectEvents(session)
  const sent = session.send('Hi')
  expect(session.busy).toBe(true)
  expect(await sent).toEqual({ status: 'done', text: 'Hello there.', usage: expect.any(Object) })
  expect(textIn(events)).toBe('Hello there.')
  expect(events.at(-1)).toMatchObject({ type: 'turn.ended', seq: session.lastEvent })
  expect(session.messages.at(-1).content).toEqual([{ type: 'text', text: 'Hello there.' }])
  expect([session.busy, client.tenant]).toEqual([false, 'alice'])
  expect(await client.listSessions()).toMatchObject([{ id: session.id, title: 'Hi' }])

  const told = nextEvent(session, 'diagnostic')
  await client.deleteSession(session.id)
  expect(await told).toMatchObject({ level: 'error', code: 'unknown_session', seq: 0 })
  await expect(session.send('Hi')).rejects.toMatchObject({ code: 'unknown_session' })
})

test('a page that loads in mid-turn shows that turn so far, once, and its approval', async () => {
  const long = pausedReply(words(300), 'and on.')
  const { session, page, alice } = await start({
    script: [{ ...write, text: 'First.' }, long.step],
  })
  const asked = nextEvent(session, 'approval.requested')
  const sent = session.send('Write it')
  const { id } = await asked

  const early = await page()
  const seen = collectEvents(early)
  expect(seen.filter(({ type }) => /delta|approval/.test(type))).toMatchObject([{ id }])
  const first = follow(early, () => {})
  await first.ready
  expect(shown(first)).toEqual(['Write it', 'First.', 'waiting'])
  expect(first.state.requests).toMatchObject([{ id }])
  await early.call('approval.respond', { id, decision: 'once' })
  await long.reached

  const late = await page()
  const second = follow(late, () => {})
  await second.ready
  expect(late.busy).toBe(true)
  expect(shown(second)).toEqual(['Write it', 'First.', expect.any(String), words(300).join('')])
  long.release()
  await sent
  await Promise.all([early, late].map(each => reaching(each, session.lastEvent)))
  expect(shown(second)).toEqual(shown(first))
  expect(readFileSync(join(alice.root, 'a.txt'), 'utf8')).toBe('new')
})

test("a page shows another client's input", async () => {
  const { session, page } = await start({ script: ['One.', 'Two.'] })
  const other = await page()
  const conversation = follow(other, () => {})
  await conversation.ready
  await session.send('First')
  await session.send('Second')
  await other.refresh()
  expect(shown(conversation)).toEqual(['First', 'One.', 'Second', 'Two.'])
  expect(other.messages).toEqual(session.messages)
})

test('a program goes on from the last event that it had, and may do without history', async () => {
  const { session, page } = await start({ script: ['One.', 'Two.', 'Three.'] })
  await session.send('First')
  const after = session.lastEvent
  await session.send('Second')
  const resumed = await page({ after, history: false })
  const events = collectEvents(resumed)
  const { messages } = resumed
  await resumed.send('Third')
  expect([events[0].seq, textIn(events)]).toEqual([after + 1, 'Two.Three.'])
  expect(resumed.messages).toBe(messages)
})

test('a client that has missed too much starts again from the history', async () => {
  const long = pausedReply(words(100).map(word => word.repeat(1000)))
  const tenant = { limits: { journalBytes: 65_536 } }
  const { session, network, page } = await start({ tenant, script: [long.step] })
  const events = collectEvents(session)
  const restore = network.outage()
  const other = await page()
  const sent = other.send('Go')
  await long.reached
  await other.refresh()
  const reset = nextEvent(session, 'stream.reset')
  restore()
  await reset
  expect([session.busy, session.messages]).toEqual([true, other.messages])
  long.release()
  await sent
  await reaching(session, other.lastEvent)
  const rest = events.slice(events.findIndex(({ type }) => type === 'stream.reset') + 1)
  expect(rest.map(({ seq }) => seq)).toEqual(rest.map((_, index) => rest[0].seq + index))
  expect(textIn(rest)).toMatch(/^word[1-9].*word99 $/)
})

test('leaving lets the turn go on, and closing the session interrupts it', async () => {
  const [one, two] = [pausedReply([], 'Finished.'), pausedReply([])]
  const { client, session, page } = await start({ script: [one.step, two.step] })
  const [leaving, staying] = [await page(), await page()]
  const sent = session.send('Go').catch(error => error)
  await one.reached
  await client.close()
  leaving.leave()
  expect((await sent).code).toBe('client_closed')
  await expect(leaving.call('mode.get')).rejects.toMatchObject({ code: 'session_closed' })
  const ended = nextEvent(staying, 'turn.ended')
  one.release()
  expect(await ended).toMatchObject({ status: 'done', text: 'Finished.' })

  const second = staying.send('Again')
  await two.reached
  await staying.close()
  expect((await second).status).toBe('interrupted')
  await expect(staying.send('More')).rejects.toMatchObject({ code: 'session_closed' })
})

test('input that is interrupted during an outage never runs', async () => {
  const { client, session, network, alice } = await start({ script: ['Later.'] })
  const restore = network.outage()
  await nextState(client, 'reconnecting')
  const [sent, interrupted] = [session.send('Oops'), session.interrupt()]
  expect(await sent).toMatchObject({ status: 'interrupted', returned: [{ text: 'Oops' }] })
  restore()
  await interrupted
  expect(alice.model.requests).toEqual([])
})

test('a listener that fails is reported, and harms nobody', async () => {
  const { session } = await start({ script: ['Hi.'] })
  session.on(({ type }) => {
    if (type === 'turn.started' || type === 'diagnostic') throw new Error('Mine.')
  })
  const events = collectEvents(session)
  await session.send('Hi')
  expect(events.filter(({ seq }) => seq === 0)).toMatchObject([{ code: 'observer_failed' }])
  expect(textIn(events)).toBe('Hi.')
})

test("an action's own rate_limited names its plugin, and is not tried again", async () => {
  const busy = tapping('busy', hooks =>
    hooks.action.tap('busy', () => {
      throw new TaploopError('rate_limited', 'The provider says no.')
    }),
  )
  const { session } = await start({ plugins: () => [busy], tenant: { allow: { admin: true } } })
  await expect(session.call('ask')).rejects.toMatchObject({ code: 'rate_limited', plugin: 'busy' })
})

test('a request over the limit is refused, and the connection stays', async () => {
  const tenant = { limits: { requestBytes: 100_000 } }
  const { session, network } = await start({ tenant, script: ['Fits.'] })
  await expect(session.send('é'.repeat(300_000))).rejects.toMatchObject({ code: 'too_large' })
  expect((await session.send('e'.repeat(99_000))).text).toBe('Fits.')
  expect(network.counts.connections).toBe(1)
})

test('a revoked key ends the client at once, and is in no error', async () => {
  const paused = pausedReply([])
  const { server, alice, client, session } = await start({ script: [paused.step] })
  const idle = await testClient({ url: server.url, token: session.token })
  const states = []
  for (const each of [client, idle]) each.onState(({ type }) => states.push(type))
  const idleEnded = nextState(idle, 'failed')
  const sent = session.send('Go').catch(error => error)
  await paused.reached
  await server.server.tenants.removeKey(alice.keyId)
  const errors = [await sent, await connect({ url: server.url, key: alice.key }).catch(e => e)]
  expect(errors.map(({ code }) => code)).toEqual(['unauthenticated', 'unauthenticated'])
  expect((await idleEnded).error.code).toBe('unauthenticated')
  expect(states).toEqual(['failed', 'failed'])
  expect(errors.map(({ stack }) => stack).join()).not.toContain(alice.key)
})
