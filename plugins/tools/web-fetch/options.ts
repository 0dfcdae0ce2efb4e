import { lookup } from 'node:dns/promises'
import { isIP } from 'node:net'
import { proxyFor } from 'taploop/kit'

/** Options of `web-fetch`. */
export interface WebFetchOptions {
  /** Addresses and CIDR ranges that may be reached although they are not public. Default: none. */
  readonly allowAddresses?: readonly string[]
  /** The largest page, both as sent and decompressed. Default: 5,000,000. */
  readonly maxBytes?: number
  /** The time for a download with its redirects, and again for converting it. Default: 30,000. */
  readonly timeoutMs?: number
  /** The URL of an HTTP proxy. Default: the one that the proxy variables in the `env` of `workspace` choose. */
  readonly proxy?: string
  /** Gives the IP addresses of a name. Default: the system's resolver. */
  readonly resolve?: (hostname: string) => Promise<readonly string[]>
}

/** The options, with their defaults. */
export interface Settings extends Required<Omit<WebFetchOptions, 'proxy'>> {
  proxyFor(url: URL): string | undefined
}

/** The JSON Schema of each option. */
export const properties = {
  allowAddresses: { type: 'array', items: { type: 'string' } },
  maxBytes: { type: 'integer', minimum: 1, maximum: 20_000_000 },
  timeoutMs: { type: 'integer', minimum: 1, maximum: 2 ** 31 - 1 },
  proxy: { type: 'string' },
  resolve: {},
}

/** Fills in the defaults. */
export function settingsOf(
  {
    allowAddresses = [],
    maxBytes = 5_000_000,
    timeoutMs = 30_000,
    proxy,
    resolve = async name => (await lookup(name, { all: true })).map(({ address }) => address),
  }: WebFetchOptions,
  env: Readonly<Record<string, string>>,
): Settings {
  return {
    allowAddresses,
    maxBytes,
    timeoutMs,
    resolve,
    proxyFor: url => proxy ?? proxyFor(url.href, env),
  }
}

/** Whether a text is an IP address or a CIDR range, in the usual spelling. */
export function isRange(text: string): boolean {
  const [, address = '', bits = 0] = /^([^/]+)(?:\/(\d+))?$/.exec(text) ?? []
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 6 ? 128 : 32)
}
