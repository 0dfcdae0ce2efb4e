import type { ModelInfo, Price } from 'taploop/kit'
import { marksCachePoints, takesCacheControl } from 'taploop/kit/models'

/** What a token of a prompt costs, in any one unit. */
export interface Rates {
  /** If the request before it began in the same way. */
  readonly read: number
  /** If not. */
  readonly write: number
}

/** As shares of the price of plain input. */
const usual = { read: 0.1, write: 1.25, hourlyWrite: 2 }

const [minutes, hour] = [5 * 60_000, 60 * 60_000]

/** The rates of a prompt of this size. */
export function ratesOf(
  model: ModelInfo | undefined,
  price: Price | undefined,
  tokens: number,
): Rates {
  const write = model?.promptCache === '1h' ? usual.hourlyWrite : usual.write
  const known = price?.above && tokens > price.above.tokens ? price.above : price
  const rates = known ?? { input: 1, cacheRead: usual.read, cacheWrite: write }
  const { input, cacheRead = input, cacheWrite = input } = rates
  const isUncached = model?.promptCache === false && takesCacheControl(model)
  // A provider that charges nothing for a write bills those tokens as plain input.
  return isUncached
    ? { read: input, write: input }
    : { read: cacheRead, write: Math.max(cacheWrite, input) }
}

/**
 * Whether a pass has the whole prompt written again. A provider that charges for a write keeps only
 * what ends at a marker, where others keep every prefix.
 */
export function rewritesAll(model: ModelInfo | undefined, price: Price | undefined): boolean {
  if (!model || marksCachePoints(model)) return false
  return takesCacheControl(model) || (price?.cacheWrite ?? 0) > (price?.input ?? 0)
}

/** How long a prompt stays in the cache unused. Where the request does not say, an hour is assumed. */
export function cacheLifetimeMs(model: ModelInfo | undefined): number {
  return !model || (takesCacheControl(model) && model.promptCache !== '1h') ? minutes : hour
}
