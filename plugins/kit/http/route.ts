import type { Agent, AgentOptions, ClientRequest, RequestOptions } from 'node:http'
import { isIP, type LookupFunction } from 'node:net'
import { unescape as decode } from 'node:querystring'

/** How to reach a server. Nothing is taken from the environment. */
export interface RouteOptions {
  /** The URL of an HTTP proxy, which may hold `user:password@`. */
  readonly proxy?: string
  /** The only addresses to connect to. The host's name is not looked up again. */
  readonly addresses?: readonly string[]
  /** How connections are kept. Default: each serves one request. */
  readonly pool?: AgentOptions
  /** Default: no limit. */
  readonly connectTimeoutMs?: number
  /** How long a connected server may be silent. Default: no limit. */
  readonly idleTimeoutMs?: number
  /** Also ends connections to the proxy that are still opening. */
  readonly signal?: AbortSignal
}

/** The way to the servers of one URL scheme. Destroy its agent to close its connections. */
export interface Route extends Pick<RouteOptions, 'connectTimeoutMs' | 'idleTimeoutMs'> {
  readonly request: (url: string, options: RequestOptions) => ClientRequest
  readonly agent: Agent
  readonly via?: 'tunnel' | 'forwarding'
}

/**
 * Sorts IP addresses into those that are public or in an `allowed` range, each in its one spelling,
 * and the kinds of the others, such as `loopback`.
 */
export async function publicAddresses(
  found: readonly string[],
  allowed: readonly string[] = [],
): Promise<{ readonly addresses: string[]; readonly refused: string[] }> {
  const { checkAddress } = await import('./addresses.ts')
  const checked = found.map(address => checkAddress(address, allowed))
  return {
    addresses: checked.flatMap(each => ('address' in each ? each.address : [])),
    refused: [...new Set(checked.flatMap(each => ('refused' in each ? each.refused : [])))],
  }
}

/** A route for URLs of this one's scheme or, with `addresses`, of its host. */
export async function openRoute(url: URL, options: RouteOptions): Promise<Route> {
  const { proxy, addresses, pool, signal, connectTimeoutMs, idleTimeoutMs } = options
  const secure = url.protocol === 'https:'
  // An import would read every export, and some of those load large parts of Node.
  const { request, Agent } = secure
    ? process.getBuiltinModule('node:https')
    : process.getBuiltinModule('node:http')
  const route = { request, connectTimeoutMs, idleTimeoutMs }
  if (!proxy) return { ...route, agent: new Agent({ ...pool, ...(addresses && only(addresses)) }) }

  if (!/^https?:$/.test(URL.parse(proxy)?.protocol ?? ''))
    throw new Error("the proxy's URL must start with http:// or https://; SOCKS is not supported")
  // The agents log the URL that they are given, so the credentials go in a header.
  const { origin } = new URL(proxy)
  const token = basicToken(proxy)
  const headers = token ? { 'Proxy-Authorization': `Basic ${token}` } : {}
  const settings = { ...pool, headers, signal }
  // A proxy that forwards looks the name up itself, so fixed addresses need a tunnel.
  if (!secure && !addresses) {
    const { HttpProxyAgent } = await import('http-proxy-agent')
    return { ...route, via: 'forwarding', agent: new HttpProxyAgent(origin, settings) }
  }
  const { HttpsProxyAgent } = await import('https-proxy-agent')
  return {
    ...route,
    via: 'tunnel',
    agent: new HttpsProxyAgent(origin, settings),
    request: addresses ? toAddress(request, url, addresses) : request,
  }
}

/** Node asks `lookup` in place of the resolver, so a second answer cannot lead elsewhere. */
function only(addresses: readonly string[]): AgentOptions {
  const all = addresses.map(address => ({ address, family: isIP(address) }))
  const lookup: LookupFunction = (_name, _options, done) => process.nextTick(done, null, all)
  return { lookup, autoSelectFamily: true }
}

/** Connects to an address, and still names the host to the server and checks its certificate. */
function toAddress(
  request: Route['request'],
  url: URL,
  addresses: readonly string[],
): Route['request'] {
  const hostname = addresses.find(address => isIP(address) === 4) ?? addresses[0]
  const name = url.hostname.replace(/^\[|\]$/g, '')
  const target = { hostname, servername: isIP(name) ? '' : name }
  return (href, options) =>
    request(href, { ...options, ...target, headers: { ...options.headers, host: url.host } })
}

/** The user and password in a URL as the token of basic authentication, if it has any. */
export function basicToken(url: string): string | undefined {
  const { username, password } = new URL(url)
  if (!username && !password) return undefined
  return Buffer.from(`${decode(username)}:${decode(password)}`).toString('base64')
}
