import { setMaxListeners } from 'node:events'
import type { AgentOptions } from 'node:http'
import { HttpProxyAgent } from 'http-proxy-agent'
import { HttpsProxyAgent } from 'https-proxy-agent'
import { basicToken } from './address.ts'
import { ModelError } from './error.ts'
import type { ProxyErrors, Route } from './http.ts'

/**
 * The way through a proxy: a tunnel to a `secure` server, and plain forwarding to any other.
 * `closing` ends the connections that are not yet in the pool. Import this file on first use only.
 */
export function proxied(
  proxy: string,
  secure: boolean,
  pooling: AgentOptions,
  closing: AbortSignal,
): Omit<Route, 'request'> {
  // The agents log the URL that they are given, so the credentials go in a header.
  const { origin } = new URL(proxy)
  const token = basicToken(proxy)
  const headers = token ? { 'Proxy-Authorization': `Basic ${token}` } : {}
  const options = { ...pooling, headers, signal: closing }
  setMaxListeners(0, closing)
  return {
    agent: secure ? new HttpsProxyAgent(origin, options) : new HttpProxyAgent(origin, options),
    proxy: errorsOf(origin, secure, token !== undefined),
  }
}

function errorsOf(origin: string, tunnels: boolean, hasLogin: boolean): ProxyErrors {
  const error = (message: string, retryable: boolean): ModelError =>
    new ModelError('connection_failed', message, { retryable })
  return {
    refused(status, { host }) {
      if (status !== 407)
        return error(
          `The proxy ${origin} gave no connection to ${host} (HTTP ${status}). Check the base URL, and that the proxy allows it.`,
          status >= 500 || status === 408 || status === 429,
        )
      const problem = hasLogin
        ? 'refused the user and password (HTTP 407). Check them in its URL'
        : 'wants a login (HTTP 407). Put user:password@ into its URL'
      return error(`The proxy ${origin} ${problem}.`, false)
    },

    failed(cause, opened) {
      if (tunnels && opened) return cause
      const reason = cause.code ?? cause.message
      const untrusted = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(reason)
      const advice = untrusted
        ? 'Its certificate is not trusted: name its CA in NODE_EXTRA_CA_CERTS.'
        : 'Check its URL and scheme, and that it is running.'
      return error(
        `Could not reach the proxy ${origin} (${reason}). ${advice}`,
        !untrusted && !/ENOTFOUND|ERR_SSL|EPROTO/.test(reason),
      )
    },
  }
}
