import { BlockList, isIP } from 'node:net'
import type { Plugin, Services } from 'taploop'
import { HostProxy } from '../../contracts/proxy.ts'
import { Workspace } from '../../contracts/workspace.ts'

const loopback = ['localhost', '127.0.0.0/8', '0.0.0.0', '::1']

/**
 * The proxy that `https_proxy`, `http_proxy` and `no_proxy` in `env` choose for a URL, fit for a
 * model's `proxy`. A lower-case name comes before its upper-case twin. Loopback never has a proxy.
 */
export function proxyFor(
  url: string,
  env: Readonly<Record<string, string | undefined>>,
): string | undefined {
  const read = (name: string): string => env[name]?.trim() || env[name.toUpperCase()]?.trim() || ''
  const target = URL.parse(url)
  const scheme = target?.protocol.match(/^(https?):$/)?.[1]
  const proxy = scheme && read(`${scheme}_proxy`)
  if (!target || !proxy) return undefined
  const host = target.hostname.replace(/^\[|]$|\.$/g, '')
  const port = target.port || (scheme === 'https' ? '443' : '80')
  const exempt = [...loopback, ...(read('no_proxy').match(/[^\s,]+/g) ?? [])]
  if (exempt.some(entry => covers(entry.toLowerCase(), host, port))) return undefined
  return proxy.includes('://') ? proxy : `http://${proxy}`
}

/** Only the variables that `proxyFor` reads. */
function proxyVariablesIn(
  env: Readonly<Record<string, string | undefined>>,
): Record<string, string> {
  const named = Object.entries(env).filter(([name]) => /^(https?|no)_proxy$/i.test(name))
  return Object.fromEntries(named.flatMap(([name, value]) => (value ? [[name, value]] : [])))
}

/** The plugin by which a host gives an engine the proxy variables in `env`. */
export function hostProxy(env: Readonly<Record<string, string | undefined>>): Plugin {
  return {
    name: 'host-proxy',
    provides: [HostProxy],
    setup: ({ provide }) => provide(HostProxy, proxyVariablesIn(env)),
  }
}

/**
 * The proxy variables of a session's requests: the workspace's, or else the host's. Never a
 * project's own, which could send the user's keys through its proxy.
 */
export function sessionProxy(optional: Services['optional']): Readonly<Record<string, string>> {
  const workspace = optional(Workspace)
  const own = proxyVariablesIn(workspace?.hostEnv ?? workspace?.env ?? {})
  return Object.keys(own).length > 0 ? own : (optional(HostProxy) ?? {})
}

/** An entry is `*`, a domain with its subdomains, an address or a range, and may have a port. */
function covers(entry: string, host: string, port: string): boolean {
  const [, bracketed, plain, only = port] = /^(?:\[(.+)]|([^:]+))(?::(\d+))?$/.exec(entry) ?? []
  const name = bracketed ?? plain ?? entry
  if (only !== port) return false
  if (name === '*') return true
  if (isIP(host)) return inRange(host, name)
  return `.${host}`.endsWith(`.${name.replace(/^\*?\.|\.$/g, '')}`)
}

function inRange(address: string, range: string): boolean {
  const [, start = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? []
  const width = isIP(start) === 6 ? 128 : 32
  if (!isIP(start) || Number(bits) > width) return false
  const list = new BlockList()
  list.addSubnet(start, Number(bits ?? width), familyOf(start))
  return list.check(address, familyOf(address))
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4'
}
