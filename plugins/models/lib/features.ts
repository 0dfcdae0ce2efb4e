import type { JsonObject, ModelRequest } from 'taploop'
import type { ModelSettings } from 'taploop/kit'
import { protocolOf } from './clouds.ts'
import { quirksOf, vendorOf } from './providers.ts'

/** A gateway may speak a provider's protocol, and still lack its search. */
const searchHosts = new Map([
  ['anthropic', /^api\.anthropic\.com$/],
  ['openai', /^(\w+\.)?api\.openai\.com$/],
  ['openrouter', /^(\w+\.)?openrouter\.ai$/],
])

/** Whether a model's server searches the web when it is asked to. */
export function hasWebSearch(settings: ModelSettings): boolean {
  const { webSearch, provider, baseUrl } = settings
  if (webSearch !== undefined) return webSearch
  if (baseUrl === undefined) return searchHosts.has(provider)
  const vendor = vendorOf(settings) === 'openrouter' ? 'openrouter' : provider
  return searchHosts.get(vendor)?.test(new URL(baseUrl).host) ?? false
}

/** Whether a request is to have the provider's search tool, in place of any other. */
export function asksSearch({ purpose, tools }: ModelRequest, settings: ModelSettings): boolean {
  return purpose === 'web-search' && tools.length === 0 && hasWebSearch(settings)
}

/** Whether a model's server takes `cache_control`, and with it a time to keep the cache for. */
export function takesCacheControl(settings: ModelSettings): boolean {
  return protocolOf(settings.provider) === 'anthropic' || quirksOf(settings).cacheControl === true
}

/** Whether a model's adapter puts markers at `cachePoints`. Other gateways may refuse them there. */
export function marksCachePoints(settings: ModelSettings): boolean {
  if (protocolOf(settings.provider) === 'anthropic') return true
  return vendorOf(settings) === 'openrouter' && takesCacheControl(settings)
}

/** The field that asks such a server to cache a prompt. */
export function cacheMarker({ promptCache }: ModelSettings): JsonObject {
  return { cache_control: { type: 'ephemeral', ...(promptCache === '1h' && { ttl: '1h' }) } }
}
