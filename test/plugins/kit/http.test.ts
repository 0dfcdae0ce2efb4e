import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { followRedirects, httpRequest, ProxyError } from 'taploop/kit'
import { expect, test } from 'vitest'
import { listening } from '../models/network.ts'

const serving = async handler => new URL(await listening(createServer(handler)))

test.each([302, 404])("a proxy's HTTP %i is never taken for the server's answer", async status => {
  const logins = []
  const server = createServer().on('connect', ({ headers }, socket) => {
    logins.push(headers['proxy-authorization'])
    socket.end(`HTTP/1.1 ${status} No\r\nlocation: /elsewhere\r\n\r\n`)
  })
  const proxy = (await listening(server)).replace('//', '//me:p%40ss@')
  const send = url => httpRequest(url, { proxy })
  const error = await followRedirects(new URL('https://127.0.0.1/'), send).catch(error => error)
  expect(error).toBeInstanceOf(ProxyError)
  expect([error.status, logins]).toEqual([status, [`Basic ${btoa('me:p@ss')}`]])
})

test('a server that switches protocols fails the request', async () => {
  const url = await serving((_, response) =>
    response.writeHead(101, { connection: 'upgrade', upgrade: 'other' }).end(),
  )
  await expect(httpRequest(url)).rejects.toThrow('closed without an answer')
})

test.each(['/head', '/body'])('a server that falls silent is left: %s', async path => {
  const url = await serving((_, response) => path === '/body' && response.write('Half'))
  const reading = httpRequest(new URL(path, url), { idleTimeoutMs: 50 }).then(text)
  await expect(reading).rejects.toThrow('nothing came for 0.05 s')
})

test('a redirect to a path in UTF-8 is followed', async () => {
  const location = Buffer.from('/é').toString('latin1')
  const url = await serving(({ url }, response) =>
    url === '/' ? response.writeHead(302, { location }).end() : response.end(url),
  )
  expect(await text(await followRedirects(url, httpRequest))).toBe('/%C3%A9')
})
