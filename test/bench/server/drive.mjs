// All clients, in a process of their own. While a turn runs they only note what comes, and when.
import assert from 'node:assert/strict'
import { times } from '../model/work.mjs'
import { act } from './actor.mjs'
import { transports } from './transports.mjs'
import { markerOf, markersIn, now, promptOf, sessionsPerTenant, turnTextOf } from './work.mjs'

const connections = []
const sessions = []

async function open(connection, tenant, id) {
  const session = { tenant, id, events: [], received: [] }
  session.send = await connection.open(id, event => {
    session.received.push(now())
    session.events.push(event)
  })
  sessions.push(session)
}

function verify({ tenant, id, events }) {
  const numbers = events.map(({ seq }) => seq)
  assert.deepEqual(numbers, times(events.length, Number), 'Events are missing or out of order.')
  assert.deepEqual(markersIn(JSON.stringify(events)), [markerOf(tenant)], 'Tenants have crossed.')
  const text = events.map(event => (event.type === 'text.delta' ? event.text : '')).join('')
  assert.equal(text, turnTextOf(tenant, id, 'flood') + turnTextOf(tenant, id, 'paced'))
  const isFault = ({ type, level, result }) =>
    (type === 'diagnostic' && level === 'error') || (result && result.status !== 'ok')
  assert.deepEqual(events.filter(isFault), [])
}

act({
  /** Every tenant uses the same session ids. */
  async open({ transport, tenants, ...server }) {
    const join = async ({ name, key }) => {
      const connection = await transports[transport](server, key)
      connections.push(connection)
      await Promise.all(times(sessionsPerTenant, number => open(connection, name, `s${number}`)))
    }
    await Promise.all(tenants.map(join))
  },
  async turn(name) {
    await Promise.all(
      sessions.map(async ({ tenant, id, send }) => {
        const { status, error } = await send(promptOf(tenant, id, name))
        assert.equal(status, 'done', error?.message)
      }),
    )
  },
  report() {
    sessions.forEach(verify)
    return new Map(sessions.map(({ tenant, id, received }) => [`${tenant}/${id}`, received]))
  },
  close: () => Promise.all(connections.map(connection => connection.close())),
})
