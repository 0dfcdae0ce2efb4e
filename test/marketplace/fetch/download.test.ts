import { once } from 'node:events'
import { pathToFileURL } from 'node:url'
import { inspect } from 'node:util'
import { safeRedirect } from 'taploop/kit'
import { expect, onTestFinished, test, vi } from 'vitest'
import { download } from '../../../marketplace/fetch/download.ts'
import { fileServer, serve, testJob, writeFolder } from '../support.ts'

const failure = promise => promise.then(expect.unreachable, error => error)

test('it reads from a server or a file, and reports progress', async () => {
  const folder = writeFolder({ a: 'hello' })
  for (const base of [(await fileServer(folder)).url, pathToFileURL(folder).href]) {
    const job = testJob()
    expect(`${await download(`${base}/a`, job)}`).toBe('hello')
    expect(job.progress.at(-1)).toMatchObject({ stage: 'download', bytes: 5, totalBytes: 5 })
    expect((await failure(download(`${base}/b`, job))).code).toBe('not_found')
    expect((await failure(download(`${base}/a`, job, 4))).code).toBe('too_large')
  }
  expect((await failure(download(pathToFileURL(folder).href, testJob()))).message).toMatch(
    'not a file',
  )
  for (const url of ['data:,a', 'nonsense'])
    expect((await failure(download(url, testJob()))).code).toBe('invalid_source')
})

test('too much is refused before the server has finished', async () => {
  const { url } = await serve((request, response) => {
    if (request.url === '/declared') response.setHeader('content-length', 50_000_001)
    response.write('x'.repeat(100))
  })
  expect((await failure(download(`${url}/declared`, testJob()))).message).toMatch('50 MB')
  expect((await failure(download(url, testJob(), 99))).code).toBe('too_large')
})

test('a body that is cut short is an error', async () => {
  const { url } = await serve((_, response) => {
    response.writeHead(200, { 'content-length': 9 }).write('half', () => response.destroy())
  })
  expect((await failure(download(url, testJob()))).code).toBe('download_failed')
})

test('redirects are followed, but not with the login, to a file, to http or for ever', async () => {
  const other = await fileServer({ a: 'there' })
  const file = `${pathToFileURL(writeFolder({ a: 'private' }))}/a`
  const targets = { '/other': `${other.url}/a`, '/file': file, '/loop': '/loop' }
  const { url, requests } = await serve((request, response) =>
    response.writeHead(302, { location: targets[request.url] }).end(),
  )
  expect(`${await download(`${url.replace('//', '//me:pw@')}/other`, testJob())}`).toBe('there')
  expect(requests[0].headers.authorization).toBe(`Basic ${btoa('me:pw')}`)
  expect(other.requests[0].headers.authorization).toBeUndefined()
  expect((await failure(download(`${url}/file`, testJob()))).code).toBe('unsafe_redirect')
  expect((await failure(download(`${url}/loop`, testJob()))).message).toMatch('10 redirects')
  expect(() => safeRedirect(url, new URL(url.replace('http', 'https')))).toThrow('less safe')
})

test('credentials appear in no error and no progress', async () => {
  const { url } = await serve((request, response) =>
    response.writeHead(Number(request.url.slice(1, 4))).end('body'),
  )
  const job = testJob()
  for (const status of [200, 401, 404, 500]) {
    const secret = `${url.replace('//', '//me:hunter2@')}/${status}?token=hunter2`
    const error = await failure(download(secret, job, 1))
    expect(error.message).toMatch(`${url}/${status}`)
    expect(inspect([error, job.progress])).not.toMatch('hunter2')
  }
})

test("the proxy in the job's environment is used", async () => {
  const proxy = await serve((_, response) => response.end('by proxy'))
  const tunnels = []
  proxy.server.on('connect', (request, socket) => {
    tunnels.push(request.url)
    socket.end('HTTP/1.1 407 No\r\n\r\n')
  })
  const job = testJob({ env: { HTTP_PROXY: proxy.url, https_proxy: proxy.url } })
  expect(`${await download('http://packages.invalid/a', job)}`).toBe('by proxy')
  expect((await failure(download('https://packages.invalid/a', job))).message).toMatch('HTTP 407')
  expect(tunnels).toEqual(['packages.invalid:443'])
})

test.each(['/silent', '/partial'])(
  'a stalled server times out, or is left on a signal: %s',
  async path => {
    const { url, server } = await serve((_, response) => path === '/partial' && response.write('x'))
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
    onTestFinished(() => vi.useRealTimers())
    async function stalled(end, signal = new AbortController().signal) {
      const reached = path === '/silent' ? once(server, 'request') : once(server, 'heard')
      const job = testJob({ signal, onProgress: () => server.emit('heard') })
      const failing = failure(download(url + path, job))
      await reached
      end()
      return failing
    }
    expect((await stalled(() => vi.advanceTimersByTime(30_000))).code).toBe('timeout')
    const stop = new AbortController()
    expect(await stalled(() => stop.abort('enough'), stop.signal)).toBe('enough')
  },
)
