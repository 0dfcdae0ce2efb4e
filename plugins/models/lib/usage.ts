import type { Usage } from 'taploop'

/** A server's counts, in either of OpenAI's protocols. */
export interface TokenCounts {
  readonly input?: number | null
  readonly output?: number | null
  readonly total?: number | null
  readonly reasoning?: number | null
  readonly cacheRead?: number | null
  readonly cacheWrite?: number | null
}

/**
 * At OpenAI, input includes the cache and output includes reasoning. Gemini and xAI leave reasoning
 * out, and some gateways the cache, which shows in the total. A server that counts nothing sends zeros.
 */
export function usageFrom(counts: TokenCounts): Usage | undefined {
  const [input, output, total] = [counts.input ?? 0, counts.output ?? 0, counts.total ?? 0]
  if (!input && !output) return undefined
  const [cacheReadTokens, cacheWriteTokens] = [counts.cacheRead ?? 0, counts.cacheWrite ?? 0]
  const [cached, reasoning] = [cacheReadTokens + cacheWriteTokens, counts.reasoning ?? 0]
  const surplus = total - input - output
  const cacheIsApart = cached > input || (cached === surplus && reasoning !== surplus)
  const inputTokens = cacheIsApart ? input : input - cached
  const outputTokens = Math.max(
    reasoning > output ? output + reasoning : output,
    input ? total - inputTokens - cached : 0,
  )
  return { inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens }
}
