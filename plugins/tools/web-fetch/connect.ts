import { type IncomingMessage, request as plainRequest, type RequestOptions } from 'node:http'
import { request as secureRequest } from 'node:https'
import { isIP, type LookupFunction } from 'node:net'
import { TaploopError } from 'taploop'
import { basicToken } from 'taploop/kit/models'
import { checkAddress } from './addresses.ts'
import type { Settings } from './options.ts'

const headers = {
  'user-agent': 'Taploop',
  accept: 'text/markdown, text/html;q=0.9, */*;q=0.8',
  'accept-encoding': 'gzip, br',
}

/** Sends one GET, to an address that has passed the check. Aborting `signal` closes the socket. */
export async function get(
  url: URL,
  { proxy, ...settings }: Settings,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const host = url.hostname.replace(/^\[|\]$/g, '')
  const addresses = await permitted(host, settings)
  const route = proxy ? await tunnel(proxy, host, addresses, signal) : direct(addresses)
  signal.throwIfAborted()
  const send = url.protocol === 'https:' ? secureRequest : plainRequest
  return new Promise((resolve, reject) => {
    const request = send(
      url,
      { ...route, signal, headers: { ...headers, host: url.host } },
      resolve,
    )
    request.on('error', reject)
    request.once('close', () => reject(new Error('the connection closed without an answer')))
    request.once('proxyConnect', ({ statusCode }: { statusCode: number }) => {
      if (statusCode !== 200) reject(new Error(`the proxy gave no tunnel: HTTP ${statusCode}`))
    })
    request.end()
  })
}

async function permitted(host: string, { resolve, allowAddresses }: Settings): Promise<string[]> {
  const found = isIP(host) ? [host] : await resolve(host)
  if (found.length === 0) throw new Error('the name has no address')
  const checked = found.map(address => checkAddress(address, allowAddresses))
  const addresses = checked.flatMap(each => ('address' in each ? each.address : []))
  if (addresses.length > 0) return addresses
  // Only the kind: what an internal name resolves to is not the model's to learn.
  const kinds = new Set(checked.flatMap(each => ('refused' in each ? each.refused : [])))
  throw new TaploopError(
    'address_refused',
    `${host} is not a public address (${[...kinds].join(', ')}), so nothing was sent. ` +
      'Only the option "allowAddresses" of web-fetch can allow it.',
  )
}

/** Node asks `lookup` in place of the resolver, so a second answer cannot lead elsewhere. */
function direct(addresses: readonly string[]): RequestOptions & { autoSelectFamily: true } {
  const all = addresses.map(address => ({ address, family: isIP(address) }))
  const lookup: LookupFunction = (_name, _options, done) => process.nextTick(done, null, all)
  return { agent: false, lookup, autoSelectFamily: true }
}

/** Plain HTTP is tunnelled too: a proxy that forwards would look the name up again. */
async function tunnel(
  proxy: string,
  host: string,
  addresses: readonly string[],
  signal: AbortSignal,
): Promise<RequestOptions & { servername: string }> {
  const { HttpsProxyAgent } = await import('https-proxy-agent')
  // The agent logs the URL that it is given, so the credentials go in a header.
  const token = basicToken(proxy)
  const login = token ? { 'Proxy-Authorization': `Basic ${token}` } : {}
  return {
    agent: new HttpsProxyAgent(new URL(proxy).origin, { headers: login, signal }),
    hostname: addresses.find(address => isIP(address) === 4) ?? addresses[0],
    servername: isIP(host) ? '' : host,
  }
}
