import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { syncBuiltinESMExports } from 'node:module'
import { connect } from 'node:net'
import { join } from 'node:path'
import tls from 'node:tls'
import { defaultPlugins, permissions, permissionWeb, tools, webFetch } from 'taploop/plugins'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { tempFolder, testEngine } from '../../../support/fixtures.ts'
import { loopbackProxy } from '../../../support/http-proxy.ts'
import { listening } from '../../models/network.ts'
import { browser, sending, site } from './harness.ts'

const hello = sending('hello', 'text/plain')
const redirecting = (location, headers) => (request, response) =>
  request.url === '/'
    ? response.writeHead(302, { location, ...headers }).end()
    : hello(request, response)

/** A TLS server whose trusted certificate names only `site.test`. Returns its port. */
async function secureSite() {
  const cwd = tempFolder()
  const args =
    'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test ' +
    '-addext subjectAltName=DNS:site.test'
  execFileSync('openssl', args.split(' '), { cwd, stdio: 'ignore' })
  const [key, cert] = ['key', 'cert'].map(name => readFileSync(join(cwd, name)))
  const real = tls.connect
  const spy = vi.spyOn(tls, 'connect').mockImplementation(to => real({ ...to, ca: cert }))
  syncBuiltinESMExports()
  onTestFinished(() => {
    spy.mockRestore()
    syncBuiltinESMExports()
  })
  return new URL(await listening(createServer({ key, cert }, hello))).port
}

/** A proxy that tunnels to loopback only, or refuses. */
async function tunnels(status = 200) {
  const { direct, server } = await site(() => {})
  const asked = []
  server.on('connect', ({ url, headers }, socket) => {
    asked.push([url, headers['proxy-authorization']])
    socket.write(`HTTP/1.1 ${status} Status\r\n\r\n`)
    if (status !== 200) return socket.end()
    const onward = connect(Number(url.split(':').at(-1)), '127.0.0.1').on('error', () => {})
    socket.pipe(onward).pipe(socket)
  })
  return { proxy: direct.replace('//', '//me:p%40ss@'), asked }
}

describe('WebFetch', () => {
  it('sends nothing to loopback by default, however it is spelled', async () => {
    const { url, server } = await site(hello)
    const connected = vi.fn()
    server.on('connection', connected)
    const { get } = await browser({ allowAddresses: undefined })
    for (const host of ['site.test', '127.0.0.1', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]'])
      expect((await get(url.replace('site.test', host))).text).toMatch(/not a public.*loopback/)
    expect(connected).not.toHaveBeenCalled()
  })

  it('looks a name up once, and connects to that address under that name', async () => {
    const { url, requests } = await site(hello)
    const { get, lookups } = await browser()
    expect((await get(url)).text).toBe('hello')
    expect(lookups).toEqual(['site.test'])
    expect(requests[0].headers.host).toBe(new URL(url).host)
  })

  it('says when a name is unknown', async () => {
    const resolve = () => Promise.reject(Object.assign(new Error(), { code: 'ENOTFOUND' }))
    const { url } = await site(hello)
    expect((await (await browser({ resolve })).get(url)).text).toMatch(/no host has that name/)
  })

  it('refuses other schemes and credentials', async () => {
    const { url, requests } = await site(hello)
    const { get } = await browser()
    for (const bad of [url.replace('http', 'ftp'), 'data:,a', 'file:///none', 'page'])
      expect((await get(bad)).text).toMatch(/whole http or https URL/)
    expect((await get(url.replace('//', '//me:pw@'))).text).toMatch(/sends no credentials/)
    expect(requests).toEqual([])
  })

  it.each([false, true])('checks a certificate against the name (proxy: %s)', async isProxied => {
    const port = await secureSite()
    const { get } = await browser({ proxy: isProxied ? (await tunnels()).proxy : undefined })
    expect((await get(`https://site.test:${port}`)).text).toBe('hello')
    for (const host of ['other.test', '127.0.0.1'])
      expect((await get(`https://${host}:${port}`)).text).toMatch(/does not match cert/)
  })
})

describe('a redirect', () => {
  it('within a site is followed, without cookies', async () => {
    const location = Buffer.from('/é').toString('latin1')
    const { url, requests } = await site(redirecting(location, { 'set-cookie': 'a=1' }))
    const { text } = await (await browser()).get(url)
    expect(text).toBe(`[Redirected to ${url}/%C3%A9 ]\nhello`)
    expect(requests[1].headers).not.toHaveProperty('cookie')
  })

  it('has its address checked anew', async () => {
    const allowAddresses = ['127.0.0.1']
    const { url, requests } = await site((request, response) => {
      allowAddresses.pop()
      redirecting('/next')(request, response)
    })
    const { get, lookups } = await browser({ allowAddresses })
    expect((await get(url)).text).toMatch(/not a public address/)
    expect([requests.length, lookups.length]).toEqual([1, 2])
  })

  it('to another site goes back to the model, and so through the gate', async () => {
    const other = await site(hello)
    const { url } = await site(redirecting(other.url))
    const gate = permissions({ allow: [`WebFetch(domain:${new URL(url).host})`] })
    const { get, lookups } = await browser({}, { gate, plugins: [permissionWeb()] })
    const { text, details } = await get(url)
    expect(text).toContain(`call WebFetch with: ${other.url}/`)
    expect((await get(details.redirect)).status).toBe('denied')
    expect([other.requests.length, lookups.length]).toEqual([0, 1])
  })

  it.each([
    ['/', /redirects over 10 times/, 11],
    ['data:,a', /redirects to must be a whole http/, 1],
  ])('to %s is an error', async (location, problem, count) => {
    const { url, requests } = await site(redirecting(location))
    expect((await (await browser()).get(url)).text).toMatch(problem)
    expect(requests).toHaveLength(count)
  })
})

describe('a proxy', () => {
  it('is given the checked address, and its login goes no further', async () => {
    const { proxy, asked } = await tunnels()
    const { url, direct, requests } = await site(hello)
    expect((await (await browser({ proxy })).get(url)).text).toBe('hello')
    expect(asked).toEqual([[new URL(direct).host, `Basic ${btoa('me:p@ss')}`]])
    expect(requests[0].headers.host).toBe(new URL(url).host)
    expect(requests[0].headers).not.toHaveProperty('proxy-authorization')

    const { get } = await browser({ proxy, allowAddresses: [] })
    expect((await get(url)).text).toMatch(/not a public address/)
    expect(asked).toHaveLength(1)
  })

  const unknown = () => Promise.reject(Object.assign(new Error('No.'), { code: 'ENOTFOUND' }))

  it('in HTTPS_PROXY looks up a name that this machine cannot, if the site proves that name', async () => {
    const [port, proxy] = [await secureSite(), await loopbackProxy()]
    const env = { HTTPS_PROXY: proxy.url, HTTP_PROXY: proxy.url, NO_PROXY: 'exempt.test' }
    const { get } = await browser({ resolve: unknown, allowAddresses: [] }, { env })
    expect((await get(`https://site.test:${port}`)).text).toBe('hello')
    expect((await get(`https://other.test:${port}`)).text).toMatch(/does not match cert/)
    expect((await get(`https://exempt.test:${port}`)).text).toMatch(/no host has that name/)
    for (const site of [
      'http://site.test',
      'https://wiki',
      'https://wiki.internal.',
      'https://127.0.0.1',
    ])
      expect((await get(`${site}:${port}`)).text).toMatch(/nothing was sent/)
    expect(proxy.asked).toEqual([`CONNECT site.test:${port}`, `CONNECT other.test:${port}`])
  })

  it('that takes no addresses is given the name, once its address has passed', async () => {
    const [port, proxy] = [await secureSite(), await loopbackProxy(to => to.startsWith('127'))]
    const [url, env] = [`https://site.test:${port}`, { https_proxy: proxy.url }]
    const strict = await browser({ allowAddresses: [] }, { env })
    expect((await strict.get(url)).text).toMatch(/not a public address/)
    expect((await (await browser({}, { env })).get(url)).text).toBe('hello')
    expect(proxy.asked).toEqual([`CONNECT 127.0.0.1:${port}`, `CONNECT site.test:${port}`])
  })

  it('that speaks SOCKS is named as the cause', async () => {
    const { get } = await browser({}, { env: { HTTP_PROXY: 'socks5://127.0.0.1:1' } })
    expect((await get((await site(hello)).url)).text).toMatch(/SOCKS is not supported/)
  })

  it.each([302, 407])('that answers %s is not taken for the site', async status => {
    const { proxy } = await tunnels(status)
    const { url } = await site(hello)
    const { text } = await (await browser({ proxy })).get(url)
    expect(text).toBe(
      `Could not fetch ${url}/ through the proxy: the proxy gave no tunnel: HTTP ${status}.`,
    )
  })
})

describe('the plugin', () => {
  it.each([
    [{ allowAddresses: ['intranet'] }, /"intranet" in "allowAddresses"/],
    [{ proxy: 'socks5://proxy.test' }, /"proxy" must be/],
    [{ resolve: 'dns' }, /"resolve" must be/],
    [{}, /permissions/],
  ])('does not start with %j and no gate', async (options, problem) => {
    await expect(testEngine([tools(), webFetch(options)])).rejects.toThrow(problem)
  })

  it.each([
    [{}, true],
    [{ sandbox: {} }, false],
    [{ sandbox: { network: false }, 'web-fetch': undefined }, false],
    [{ sandbox: { network: true } }, true],
    [{ sandbox: {}, 'web-fetch': {} }, true],
    [{ sandbox: { network: true }, 'web-fetch': false }, false],
  ])('with %j is in the preset: %s', (options, isThere) => {
    expect(defaultPlugins(options).some(({ name }) => name === 'web-fetch')).toBe(isThere)
  })
})
