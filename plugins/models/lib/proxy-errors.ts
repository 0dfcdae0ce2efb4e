import { basicToken, type ProxyError } from 'taploop/kit'
import { ModelError } from './error.ts'

/** What to tell the user when `proxy` gave no connection to `target`. */
export function proxyFailure({ status, code }: ProxyError, proxy: string, target: URL): ModelError {
  const { origin } = new URL(proxy)
  const error = (message: string, retryable: boolean): ModelError =>
    new ModelError('connection_failed', message, { retryable })

  if (status === 407) {
    const problem = basicToken(proxy)
      ? 'refused the user and password (HTTP 407). Check them in its URL'
      : 'wants a login (HTTP 407). Put user:password@ into its URL'
    return error(`The proxy ${origin} ${problem}.`, false)
  }
  if (status)
    return error(
      `The proxy ${origin} gave no connection to ${target.host} (HTTP ${status}). Check the base URL, and that the proxy allows it.`,
      status >= 500 || status === 408 || status === 429,
    )
  const untrusted = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(code)
  const advice = untrusted
    ? 'Its certificate is not trusted: name its CA in NODE_EXTRA_CA_CERTS.'
    : 'Check its URL and scheme, and that it is running.'
  return error(
    `Could not reach the proxy ${origin} (${code}). ${advice}`,
    !untrusted && !/ENOTFOUND|ERR_SSL|EPROTO/.test(code),
  )
}
