import { getEventListeners } from 'node:events'
import { nextEvent } from 'taploop/testing'
import { expect, test } from 'vitest'
import { outcomeOf, withSession } from '../../server/wire.ts'
import { badNetwork } from '../../support/proxy.ts'
import { startServer } from '../../support/server.ts'
import { nextState, pausedReply, testClient } from './support.ts'

const takenBack = text => ({ status: 'interrupted', returned: [{ text }] })

async function start() {
  const server = await startServer()
  const network = await badNetwork(server.url)
  const client = await testClient({ url: network.url, key: server.alice.key })
  const session = await client.openSession()
  const controller = new AbortController()
  const { model } = server.alice
  const reply = pausedReply(['So far'], 'So far, so good.')
  async function offline() {
    const end = network.outage()
    await nextState(client, 'reconnecting')
    return end
  }
  const { signal } = controller
  return {
    server,
    offline,
    session,
    model,
    reply,
    signal,
    abort: () => controller.abort(),
  }
}

test('aborting interrupts the turn, and other input goes on', async () => {
  const { session, model, reply, signal, abort } = await start()
  model.add(reply.step, 'Second.')
  const sent = session.send('One', { signal })
  await reply.reached
  const other = session.send('Two')
  await nextEvent(session, 'input.queued')
  abort()
  expect(await sent).toMatchObject({ status: 'interrupted', text: 'So far' })
  expect(await other).toMatchObject({ status: 'done', text: 'Second.' })
})

test('aborting takes queued input back, and the running turn goes on', async () => {
  const { session, model, reply, signal, abort } = await start()
  model.add(reply.step)
  const running = session.send('One')
  await reply.reached
  const queued = session.send('Two', { signal })
  await nextEvent(session, 'input.queued')
  abort()
  expect(await queued).toMatchObject(takenBack('Two'))
  reply.release()
  expect(await running).toMatchObject({ status: 'done' })
})

test('input with a signal joins the running turn, and leaves no listener', async () => {
  const { session, model, reply, signal } = await start()
  model.add(reply.step, 'Both.')
  const running = session.send('One')
  await reply.reached
  const joining = session.send('Two', { signal })
  await nextEvent(session, 'input.queued')
  reply.release()
  expect(await Promise.all([running, joining])).toMatchObject([
    { text: 'Both.' },
    { text: 'Both.' },
  ])
  expect(getEventListeners(signal, 'abort')).toEqual([])
})

test('an aborted signal sends nothing, and what is no signal is refused', async () => {
  const { server, session } = await start()
  expect(await session.send('Hi', { signal: AbortSignal.abort() })).toMatchObject(takenBack('Hi'))
  expect(await outcomeOf(session.send('Hi', { signal: {} }))).toBe('invalid_options')
  expect(server.logs.map(({ method }) => method)).not.toContain('send')
})

test('input that waits out an outage is taken back at once', async () => {
  const { session, offline, signal, abort } = await start()
  await offline()
  const sent = session.send('Hi', { signal })
  abort()
  expect(await sent).toMatchObject(takenBack('Hi'))
})

test('an abort during an outage reaches the turn afterwards', async () => {
  const { session, offline, model, reply, signal, abort } = await start()
  model.add(reply.step)
  const sent = session.send('Hi', { signal })
  await reply.reached
  const online = await offline()
  abort()
  online()
  expect(await sent).toMatchObject({ status: 'interrupted', text: 'So far' })
})

test('a send that its abort has overtaken never runs, also after a restart', async () => {
  const server = await startServer()
  const client = await withSession(server)
  await client.request('closeSession', { sessionId: 'one' })
  const params = { sessionId: 'one', requestId: 'late', input: 'Hi' }
  const answer = await client.request('send', { ...params, abort: true })
  expect(answer).toMatchObject(takenBack('Hi'))
  await server.restart()
  expect(await (await withSession(server)).request('send', params)).toEqual(answer)
})

test('a token refuses the options that it cannot set', async () => {
  const { server, session } = await start()
  const { id, token } = session
  const guest = await testClient({ url: server.url, token })
  expect(await outcomeOf(guest.openSession({ id, interactive: false }))).toBe('invalid_options')
  expect(await outcomeOf(guest.openSession({ id, interactive: true }))).toBe('ok')
})
