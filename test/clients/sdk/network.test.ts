import fc from 'fast-check'
import { call, collectEvents, nextEvent } from 'taploop/testing'
import { expect, test } from 'vitest'
import { deferred, tapping } from '../../support/fixtures.ts'
import { badNetwork } from '../../support/proxy.ts'
import { startServer } from '../../support/server.ts'
import { nextState, pausedReply, reaching, testClient } from './support.ts'

const tenant = { limits: { requestsPerSecond: 10_000 } }
const faults = ['split', 'split', 'split', 'split', 'delay', 'delay', 'cut']

/** Each input leads to a write, which needs approval, and then to a reply. */
function script({ messages }) {
  if (messages.at(-1).role === 'tool') return 'It is written, in größer 🙂 letters than before.'
  return call('Write', { file_path: `${crypto.randomUUID()}.txt`, content: 'new' })
}

/** A session that one client has on a good network, and the others each on a bad one. */
async function gather(server, options) {
  const direct = await testClient({ url: server.url, key: server.alice.key })
  const reference = await direct.openSession({ history: false })
  const { id, token } = reference
  const join = async each => {
    const network = await badNetwork(server.url, each)
    const client = await testClient({ url: network.url, token })
    const session = await client.openSession({ id, after: 0, history: false })
    return { network, client, session, events: collectEvents(session) }
  }
  return { reference, members: await Promise.all(options.map(join)) }
}

/** Checks that everyone has had exactly what the server has stored. */
async function expectAllSeen(server, reference, members) {
  await reference.refresh()
  const caller = await server.api.authenticate(server.alice.key, '127.0.0.1')
  const stored = []
  const params = { sessionId: reference.id, after: 0 }
  for await (const batch of server.api.events(caller, params, new AbortController().signal))
    if (stored.push(...batch) >= reference.lastEvent) break
  expect(stored.map(({ seq }) => seq)).toEqual(stored.map((_, index) => index + 1))
  for (const { session, events } of members) {
    await reaching(session, stored.length)
    expect(events.slice(0, stored.length)).toEqual(stored)
  }
  return stored
}

const inputsOf = ({ messages }) =>
  messages.filter(m => m.role === 'user' && !m.source).map(({ content }) => content[0].text)

test('through cuts, delays and splits, all see every event once and each input runs once', async () => {
  const server = await startServer({ script, tenant })
  const totals = { cut: 0, split: 0, delay: 0 }
  const turn = fc.record({
    sender: fc.nat(2),
    approver: fc.nat(2),
    before: fc.constantFrom('nothing', 'unload', 'restart'),
  })
  const property = async (seed, turns) => {
    const networks = [0, 1, 2].map(number => ({ seed: seed + number, every: 500 }))
    const { reference, members } = await gather(server, networks)
    for (const { network } of members) network.setFaults(faults)
    for (const [index, { sender, approver, before }] of turns.entries()) {
      if (before === 'restart') await server.restart()
      if (before === 'unload') {
        const caller = await server.api.authenticate(server.alice.key, '127.0.0.1')
        await server.api.request(caller, 'closeSession', { sessionId: reference.id })
      }
      const { session, events } = members[approver]
      // The approver may still be catching up on earlier turns.
      const isThisTurn = () => events.filter(e => e.type === 'approval.requested').length > index
      const approved = nextEvent(session, 'approval.requested', isThisTurn).then(({ id }) =>
        session.call('approval.respond', { id, decision: 'once' }),
      )
      const [result] = await Promise.all([members[sender].session.send(`Input ${index}`), approved])
      expect(result.status).toBe('done')
      const ends = members[sender].events.filter(({ type }) => type === 'turn.ended')
      expect(ends).toHaveLength(index + 1)
    }
    const stored = await expectAllSeen(server, reference, members)
    expect(inputsOf(reference)).toEqual(turns.map((_, index) => `Input ${index}`))
    const writes = stored.filter(({ type }) => type === 'tool.ended')
    expect(writes.map(({ result }) => result.status)).toEqual(turns.map(() => 'ok'))
    reference.leave()
    for (const { network, client } of members) {
      await client.close()
      for (const name of Object.keys(totals)) totals[name] += network.counts[name]
    }
  }
  const turns = fc.array(turn, { minLength: 2, maxLength: 3 })
  await fc.assert(fc.asyncProperty(fc.noBias(fc.nat()), turns, property), {
    seed: 10,
    numRuns: 6,
    endOnFailure: true,
  })
  expect(Math.min(...Object.values(totals))).toBeGreaterThan(10)
})

test('an approval that is asked during an outage is answered after it', async () => {
  const paused = pausedReply([], call('Write', { file_path: 'a.txt', content: 'new' }))
  const server = await startServer({ script: [paused.step, 'Written.'] })
  const { reference, members } = await gather(server, [{}])
  const [{ network, session }] = members
  session.on(({ type, id }) => {
    if (type === 'approval.requested') session.call('approval.respond', { id, decision: 'once' })
  })
  const sent = session.send('Write')
  await paused.reached
  const restore = network.outage()
  const asked = nextEvent(reference, 'approval.requested')
  paused.release()
  await asked
  restore()
  expect((await sent).text).toBe('Written.')
  await expectAllSeen(server, reference, members)
  expect(server.alice.model.requests).toHaveLength(2)
})

test.each(['eviction', 'a restart'])(
  'a send whose answer was lost is not run again after %s',
  async cause => {
    let unloaded = deferred()
    const plugins = () => [
      tapping('watch', hooks => hooks.close.tap('watch', () => unloaded.resolve())),
    ]
    const paused = pausedReply([], 'Once.')
    const idleMs = cause === 'eviction' ? 10 : undefined
    const server = await startServer({ script: [paused.step, 'Next.'], plugins, idleMs })
    const { reference, members } = await gather(server, [{}])
    const [{ network, session }] = members
    const sent = session.send('First')
    await paused.reached
    const restore = network.outage()
    unloaded = deferred()
    const ended = nextEvent(reference, 'turn.ended')
    paused.release()
    await ended
    await (cause === 'eviction' ? unloaded.promise : server.restart())
    restore()
    expect((await sent).text).toBe('Once.')
    expect((await session.send('Second')).text).toBe('Next.')
    await expectAllSeen(server, reference, members)
    expect(inputsOf(reference)).toEqual(['First', 'Second'])
  },
)

test('a restart in mid-turn ends that turn for its sender, and does not run it again', async () => {
  const paused = pausedReply(['Half'])
  const server = await startServer({ script: [paused.step] })
  const { reference, members } = await gather(server, [{}])
  const [{ network, client, session }] = members
  const sent = session.send('First')
  await paused.reached
  const restore = network.outage()
  await server.restart()
  const back = nextState(client, 'connected')
  restore()
  await back
  expect((await sent).status).toBe('interrupted')
  await expectAllSeen(server, reference, members)
  expect(server.alice.model.requests).toHaveLength(1)
})
