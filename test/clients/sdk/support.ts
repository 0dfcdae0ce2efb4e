import { setImmediate } from 'node:timers/promises'
import { connect } from 'taploop/client'
import { onTestFinished } from 'vitest'
import { deferred } from '../../support/fixtures.ts'

/** A client that tries again quickly, and is closed when the test ends. */
export async function testClient(options) {
  const client = await connect({ minDelayMs: 2, maxDelayMs: 20, ...options })
  onTestFinished(() => client.close())
  return client
}

/** Resolves with the client's next state of that type. */
export function nextState(client, type) {
  return new Promise(resolve => {
    const off = client.onState(state => {
      if (state.type !== type) return
      off()
      resolve(state)
    })
  })
}

/** Resolves once the session has delivered the event `seq`. */
export function reaching(session, seq) {
  return new Promise(resolve => {
    if (session.lastEvent >= seq) resolve()
    else session.on(() => session.lastEvent >= seq && resolve())
  })
}

/** A step of a model that streams `before`, and once it is released, `after`. */
export function pausedReply(before, after = '') {
  const [reached, released] = [deferred(), deferred()]
  async function step({ onDelta }) {
    for (const text of before) await setImmediate(onDelta({ type: 'text', text }))
    reached.resolve()
    await released.promise
    return after
  }
  return { step, reached: reached.promise, release: released.resolve }
}

export const textIn = events =>
  events.map(event => (event.type === 'text.delta' ? event.text : '')).join('')
