import { randomUUID } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { onTestFinished, vi } from 'vitest'
import { WebSocket } from 'ws'

/** Resolves with what `find` gives once that is truthy, looking again at each `change`. */
async function until(changes, find) {
  for (;;) {
    const found = find()
    if (found) return found
    await once(changes, 'change')
  }
}

/** A bare client of the WebSocket protocol, which has not said hello. */
export async function dial({ wsUrl }, options) {
  const socket = new WebSocket(wsUrl, options)
  onTestFinished(() => socket.terminate())
  const changes = new EventEmitter().setMaxListeners(0)
  const frames = []
  let ids = 0
  socket.on('message', data => {
    frames.push(JSON.parse(data))
    changes.emit('change')
  })
  const closed = new Promise(resolve => socket.once('close', resolve))
  await once(socket, 'open')
  socket.on('error', () => {})

  async function request(method, params, id = ++ids) {
    socket.send(JSON.stringify({ id, method, params }))
    const { result, error } = await until(changes, () => frames.find(frame => frame.id === id))
    if (error) throw Object.assign(new Error(error.message), error)
    return result
  }

  return {
    socket,
    frames,
    closed,
    request,
    send: (sessionId, input, requestId = randomUUID()) =>
      request('send', { sessionId, requestId, input }),
    call: (sessionId, action, args, requestId) =>
      request('call', { sessionId, action, args, requestId }),
    async listen(sessionId, after) {
      const id = ++ids
      await request('events', { sessionId, after }, id)
      const own = () => frames.filter(frame => frame.id === id)
      const events = () => own().flatMap(frame => frame.events ?? [])
      return {
        id,
        events,
        next: (type, fits = () => true) =>
          until(changes, () => events().find(event => event.type === type && fits(event))),
        through: seq => until(changes, () => events().at(-1)?.seq >= seq && events()),
        ended: () => until(changes, () => own().find(frame => frame.error)?.error),
      }
    },
  }
}

export async function connect(server, credential, options) {
  const client = await dial(server, options)
  client.hello = await client.request('hello', { credential })
  return client
}

/** A client of alice's, with the session `one` open. */
export async function withSession(server, params) {
  const client = await connect(server, server.alice.key)
  client.opened = await client.request('openSession', { id: 'one', ...params })
  return client
}

/** `ok`, or the code that it was refused with. */
export const outcomeOf = promise =>
  promise.then(
    () => 'ok',
    error => error.code,
  )

export const eventually = check => vi.waitUntil(check, { timeout: 30_000, interval: 5 })

export const logged = ({ logs }, event, sessionId) =>
  logs.filter(record => record.event === event && (!sessionId || record.sessionId === sessionId))

export const numbers = (first, last) =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index)
