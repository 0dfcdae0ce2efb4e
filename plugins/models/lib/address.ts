import { unescape as decode } from 'node:querystring'
import type { ModelSettings } from 'taploop/kit'

/** A URL without credentials, query and final slash: fit to be shown. */
export function bareUrl(url: string): string {
  const { origin, pathname } = new URL(url)
  return origin + pathname.replace(/(?<!\/)\/+$/, '')
}

/** The user and password in a URL as the token of basic authentication, if it has any. */
export function basicToken(url: string): string | undefined {
  const { username, password } = new URL(url)
  if (!username && !password) return undefined
  return Buffer.from(`${decode(username)}:${decode(password)}`).toString('base64')
}

/** A model whose URL is settled. */
export type Endpoint = ModelSettings & { readonly baseUrl: string }

/** The headers of each request, over the SDK's. `null` removes one. */
export function requestHeaders(endpoint: Endpoint): Record<string, string | null> {
  const basic = basicToken(endpoint.baseUrl)
  const own = Object.entries(endpoint.headers ?? {})
  return {
    'content-type': 'application/json',
    'x-stainless-timeout': null,
    ...(!endpoint.apiKey && { authorization: basic ? `Basic ${basic}` : null }),
    ...Object.fromEntries(own.map(([name, value]) => [name.toLowerCase(), value])),
  }
}
