import type { Usage } from 'taploop'
import { inputTokens, type Price } from 'taploop/kit'

/** What one request costs, in US dollars. */
export function costOf(usage: Usage, price: Price): number {
  const rates = price.above && inputTokens(usage) > price.above.tokens ? price.above : price
  const { input, output, cacheRead = input, cacheWrite = input } = rates
  const cached = usage.cacheReadTokens * cacheRead + usage.cacheWriteTokens * cacheWrite
  return (usage.inputTokens * input + cached + usage.outputTokens * output) / 1e6
}
