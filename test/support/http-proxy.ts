import { createServer, request as forward } from 'node:http'
import { connect } from 'node:net'
import { listening } from '../plugins/models/network.ts'

/** An HTTP proxy to which every name means loopback. It answers 403 to a tunnel that it `refuses`. */
export async function loopbackProxy(refuses = _target => false) {
  const asked = []
  const server = createServer((request, response) => {
    const { host, port, pathname, search } = new URL(request.url)
    asked.push(host)
    const { method, headers } = request
    const to = { host: '127.0.0.1', port, path: pathname + search, method, headers, agent: false }
    const onward = forward(to, answer => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers))
    })
    request.pipe(onward.on('error', () => response.destroy()))
    response.on('close', () => onward.destroy())
  })
  server.on('connect', ({ url }, client) => {
    asked.push(`CONNECT ${url}`)
    if (refuses(url)) return client.end('HTTP/1.1 403 Forbidden\r\n\r\n')
    const onward = connect(Number(url.split(':').at(-1)), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n')
      client.pipe(onward).pipe(client)
    })
    onward.on('error', () => client.destroy())
    client.on('close', () => onward.destroy())
  })
  return { url: await listening(server), asked }
}

/** A URL on loopback, under a name that only such a proxy knows. */
export const behindProxy = url => url.replace('127.0.0.1', 'site.test')
