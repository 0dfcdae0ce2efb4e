import type { ModelFacts, ModelSettings, Price } from 'taploop/kit'
import { vendorOf } from 'taploop/kit/models'

/** Dollars for a million tokens. */
type Rates = readonly [input: number, output: number, cacheRead: number, cacheWrite?: number]

interface Row {
  /** Ids, separated by spaces. */
  readonly ids: string
  readonly size: readonly [contextWindow: number, maxOutputTokens: number]
  readonly rates?: Rates
  /** The rates of a request with more input than this. */
  readonly above?: readonly [tokens: number, rates: Rates]
  readonly images?: false
}

const claude = [1_000_000, 128_000] as const
/** These models take more, at dearer rates. */
const gpt = [272_000, 128_000] as const
const gemini = [1_048_576, 65_536] as const

/** List prices and sizes as of 2026-12-21. */
// biome-ignore format: a table
const catalogue: Readonly<Record<string, readonly Row[]>> = {
  anthropic: [
    { ids: 'claude-fable-5-2', size: claude, rates: [8, 40, 0.2, 10] },
    { ids: 'claude-fable-5-1', size: claude, rates: [10, 50, 0.25, 12.5] },
    { ids: 'claude-fable-5', size: claude, rates: [10, 50, 1, 12.5] },
    { ids: 'claude-opus-5-6 claude-opus-5-5', size: claude, rates: [4, 20, 0.2, 5] },
    { ids: 'claude-opus-5 claude-opus-4-8 claude-opus-4-7 claude-opus-4-6', size: claude, rates: [5, 25, 0.5, 6.25] },
    { ids: 'claude-opus-4-5', size: [200_000, 64_000], rates: [5, 25, 0.5, 6.25] },
    { ids: 'claude-sonnet-5-6 claude-sonnet-5-5', size: claude, rates: [2, 10, 0.1, 2.5] },
    { ids: 'claude-sonnet-5', size: claude, rates: [2, 10, 0.2, 2.5] },
    { ids: 'claude-sonnet-4-6', size: claude, rates: [3, 15, 0.3, 3.75] },
    { ids: 'claude-haiku-5-5', size: claude, rates: [0.1, 0.5, 0.01, 0.125], above: [100_000, [0.5, 2.5, 0.05, 0.625]] },
    { ids: 'claude-haiku-4-5', size: [200_000, 64_000], rates: [1, 5, 0.1, 1.25] },
  ],
  openai: [
    { ids: 'gpt-6.3-astra gpt-6.2-astra', size: gpt, rates: [8, 40, 0.4, 10], above: [272_000, [16, 60, 0.8, 20]] },
    { ids: 'gpt-6.2-sol gpt-6.1-sol', size: gpt, rates: [2, 10, 0.1, 2.5], above: [272_000, [4, 15, 0.2, 5]] },
    { ids: 'gpt-6.1-terra', size: gpt, rates: [1, 5, 0.05, 1.25], above: [272_000, [2, 7.5, 0.1, 2.5]] },
    { ids: 'gpt-6-luna', size: gpt, rates: [0.1, 0.5, 0.01, 0.125], above: [272_000, [0.2, 0.75, 0.02, 0.25]] },
    { ids: 'gpt-5.6-sol', size: gpt, rates: [4, 20, 0.4, 5], above: [272_000, [8, 30, 0.8, 10]] },
    { ids: 'gpt-5.6-terra', size: gpt, rates: [2, 12, 0.2, 2.5], above: [272_000, [4, 18, 0.4, 5]] },
    { ids: 'gpt-5.6-luna', size: gpt, rates: [0.2, 1.2, 0.02, 0.25], above: [272_000, [0.4, 1.8, 0.04, 0.5]] },
    { ids: 'gpt-5.5', size: gpt, rates: [5, 30, 0.5], above: [272_000, [10, 45, 1]] },
    { ids: 'gpt-5.4', size: gpt, rates: [2.5, 15, 0.25], above: [272_000, [5, 22.5, 0.5]] },
  ],
  deepseek: [
    { ids: 'deepseek-flash', size: [1_000_000, 384_000], rates: [0.3, 1.2, 0.006] },
    { ids: 'deepseek-v4-pro', size: [1_000_000, 384_000], rates: [1.32, 3.96, 0.044], images: false },
  ],
  glm: [
    { ids: 'glm-5.4', size: [1_000_000, 131_072], rates: [1.4, 4.4, 0.26] },
    { ids: 'glm-5.3', size: [1_000_000, 131_072], rates: [1.4, 4.4, 0.26], images: false },
    { ids: 'glm-5.3-flash', size: [1_000_000, 131_072], rates: [0.15, 0.5, 0.03] },
  ],
  qwen: [
    { ids: 'qwen4-max', size: [1_000_000, 262_144] },
    { ids: 'qwen3.8-max qwen3.8-flash', size: [1_000_000, 131_072] },
    { ids: 'qwen3.7-max', size: [1_000_000, 131_072], images: false },
    { ids: 'qwen3.7-plus qwen3.6-plus qwen3.6-flash', size: [1_000_000, 65_536] },
  ],
  gemini: [
    { ids: 'gemini-4-argon', size: [1_048_576, 32_768], rates: [4, 20, 0.2] },
    { ids: 'gemini-3.8-flash gemini-3.7-flash gemini-flash-latest', size: gemini, rates: [1.5, 7.5, 0.15] },
    { ids: 'gemini-pro-latest gemini-3.1-pro-preview', size: gemini, rates: [2, 12, 0.2], above: [200_000, [4, 18, 0.4]] },
  ],
}

/** What is known of a model at its maker's. Elsewhere the same id may have another size. */
export function knownFacts(settings: ModelSettings): ModelFacts | undefined {
  const id = settings.model.replace(/-\d{8}$/, '')
  const vendor = vendorOf(settings)
  const rows = Object.hasOwn(catalogue, vendor) ? catalogue[vendor] : undefined
  const row = rows?.find(({ ids }) => ids.split(' ').includes(id))
  if (!row) return undefined
  const { size, rates, above, images } = row
  const dearer = above && { above: { tokens: above[0], ...priceOf(above[1]) } }
  const price = rates && { ...priceOf(rates), ...dearer }
  return { contextWindow: size[0], maxOutputTokens: size[1], images, price }
}

function priceOf([input, output, cacheRead, cacheWrite = input]: Rates): Price {
  return { input, output, cacheRead, cacheWrite }
}
