import { type Endpoint, requestHeaders } from './address.ts'
import { parseJson } from './json.ts'

/**
 * Gets JSON from a URL of a model's server, with that model's credentials. Gives `undefined` if
 * the server has none there, and throws if it may have some later.
 */
export async function lookUp(
  url: string,
  endpoint: Endpoint,
  fetch: typeof globalThis.fetch,
  signal: AbortSignal,
): Promise<unknown> {
  const headers = requestHeaders(endpoint)
  const response = await fetch(url + new URL(endpoint.baseUrl).search, { headers, signal })
  const text = await response.text()
  if (response.status >= 500 || response.status === 429) throw new Error(`HTTP ${response.status}`)
  return response.ok ? parseJson(text) : undefined
}

/** A count of tokens, if that is what a server sent. */
export function countOf(value: unknown): number | undefined {
  return Number.isSafeInteger(value) && Number(value) > 0 ? Number(value) : undefined
}
