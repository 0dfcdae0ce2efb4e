import { once } from 'node:events'
import { createServer } from 'node:http'
import { createServer as createTcpServer } from 'node:net'
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { createTransport } from '../../../plugins/models/lib/transport.ts'
import { deferred } from '../../support/fixtures.ts'
import { fakeTimers, labelled, listening, stream, tlsServer, watchSockets } from './network.ts'
import { connected, providers, testServer } from './setup.ts'

function testTransport() {
  const transport = createTransport()
  onTestFinished(transport.close)
  return transport
}

test.each([
  [{ ...labelled, 'content-encoding': 'gzip' }, gzipSync(stream)],
  [{ ...labelled, 'content-encoding': 'deflate' }, deflateSync(stream)],
  [{ ...labelled, 'content-encoding': 'br' }, brotliCompressSync(stream)],
  [{ 'content-type': 'application/json' }, stream],
])('reads a stream that comes as %j', async (headers, body) => {
  const answer = { type: 'http', status: 200, headers, body }
  const { session } = await connected('openai-compatible', [answer])
  expect((await session.send('Go')).text).toBe('Hello.')
})

test('a slow reader gets all that came before a connection dropped, then the error', async () => {
  const server = await testServer([{ type: 'cut', reply: 'Whole.', after: 99 }])
  const transport = testTransport()
  const messages = [{ role: 'user', content: 'Go' }]
  const response = await transport.fetch(`${server.url}/v1/chat/completions`, {
    method: 'POST',
    body: JSON.stringify({ model: 'm', stream: true, messages }),
  })
  await server.requests[0].closed
  let received = ''
  const reading = async () => {
    for await (const chunk of response.body) received += Buffer.from(chunk)
  }
  await expect(reading()).rejects.toThrow('aborted')
  expect(received).toContain('[DONE]')
})

test('speaks TLS, but only to a server whose certificate is trusted', async () => {
  const { url, trust } = await tlsServer()
  const { session } = await connected('openai-compatible', [], { model: () => ({ baseUrl: url }) })
  expect((await session.send('One')).error.message).toMatch(/certificate is not trusted/)
  trust()
  expect((await session.send('Two')).text).toBe('Hello.')
})

describe('time limits', () => {
  const day = 86_400_000

  test.each(providers)(
    '%s waits a day for headers, also on a reused connection',
    async provider => {
      const sockets = watchSockets()
      const limits = []
      const slow = async () => {
        limits.push(sockets.at(-1).timeout)
        await vi.advanceTimersByTimeAsync(day)
        return 'At last.'
      }
      const { session } = await connected(provider, [slow, slow])
      fakeTimers()
      for (const words of ['One', 'Two']) expect((await session.send(words)).text).toBe('At last.')
      // A socket's own timer cannot be faked, so it must not be set.
      expect(limits).toEqual([0, 0])
      expect(sockets.at(-1)).toBe(sockets.at(-2))
    },
  )

  test('a body may be silent for a day', async () => {
    const answering = deferred()
    const url = await listening(createServer((_request, response) => answering.resolve(response)))
    const sockets = watchSockets()
    fakeTimers()
    const fetching = testTransport().fetch(url)
    const answer = await answering.promise
    answer.write('One, ')
    const reading = (await fetching).text()
    await vi.advanceTimersByTimeAsync(day)
    expect(sockets[0].timeout).toBe(0)
    answer.end('two.')
    expect(await reading).toBe('One, two.')
  })

  test('a handshake that gets no answer ends after 10 s, or at once by an abort', async () => {
    const server = createTcpServer(socket => socket.resume())
    const url = (await listening(server)).replace('http', 'https')
    const { fetch } = testTransport()
    const controller = new AbortController()
    fakeTimers()
    for (const [message, end] of [
      ['no connection within 10 s', () => vi.advanceTimersByTime(10_000)],
      ['Enough.', () => controller.abort(new Error('Enough.'))],
    ]) {
      const failing = fetch(url, { signal: controller.signal }).catch(error => error.message)
      const [socket] = await once(server, 'connection')
      const closed = new Promise(resolve => socket.on('close', resolve))
      end()
      expect(await failing).toBe(message)
      await closed
    }
    expect(vi.getTimerCount()).toBe(0)
  })
})

describe('a connection that the server has just closed', () => {
  /** A server that drops each request for which `drops(used)` holds, and a count of requests. */
  async function dropping(drops) {
    const used = new WeakSet()
    const seen = { requests: 0 }
    const server = createServer((request, response) => {
      seen.requests++
      if (drops(used.has(request.socket))) return request.socket.destroy()
      used.add(request.socket)
      response.writeHead(200, labelled).end(stream)
    })
    return { url: await listening(server), seen }
  }

  test('does not fail a turn', async () => {
    const { url } = await dropping(used => used)
    const model = () => ({ baseUrl: url, contextWindow: 100_000 })
    const { session, errors } = await connected('openai-compatible', [], { model })
    for (const words of ['One', 'Two', 'Three']) await session.send(words)
    expect([session.messages.length, errors]).toEqual([6, []])
  })

  test('is replaced by a new one, not by another from the pool, and only once', async () => {
    let drops = () => false
    const { url, seen } = await dropping(used => drops(used))
    const { fetch } = testTransport()
    const get = async () => (await fetch(url)).text()
    await Promise.all([get(), get(), get()])
    drops = used => used
    expect([await get(), seen.requests]).toEqual([stream, 5])
    drops = () => true
    await expect(get()).rejects.toThrow('hang up')
    expect(seen.requests).toBe(7)
  })
})

test('an abort fails a body that has come but is not yet read', async () => {
  const url = await listening(createServer((_request, response) => response.end('Hello.')))
  const controller = new AbortController()
  const response = await testTransport().fetch(url, { signal: controller.signal })
  controller.abort(new Error('Enough.'))
  await expect(response.text()).rejects.toThrow('Enough.')
})

test('closing ends a request on a reused connection, and sends nothing more', async () => {
  const transport = testTransport()
  let requests = 0
  const url = await listening(
    createServer((_request, response) => (++requests === 1 ? response.end() : transport.close())),
  )
  await (await transport.fetch(url)).text()
  await expect(transport.fetch(url)).rejects.toThrow('closed')
  expect(requests).toBe(2)
})
