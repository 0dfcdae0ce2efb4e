// The catalogue of @earendil-works/pi-ai (MIT), cut down to what Taploop uses. The build puts the
// finished table in place of this file, so that package is not installed with Taploop.
import { AMAZON_BEDROCK_MODELS } from '@earendil-works/pi-ai/providers/amazon-bedrock.models'
import { ANTHROPIC_MODELS } from '@earendil-works/pi-ai/providers/anthropic.models'
import { DEEPSEEK_MODELS } from '@earendil-works/pi-ai/providers/deepseek.models'
import { GOOGLE_MODELS } from '@earendil-works/pi-ai/providers/google.models'
import { OPENAI_MODELS } from '@earendil-works/pi-ai/providers/openai.models'
import { QWEN_TOKEN_PLAN_MODELS } from '@earendil-works/pi-ai/providers/qwen-token-plan.models'
import { ZAI_MODELS } from '@earendil-works/pi-ai/providers/zai.models'
import type { ModelFacts, Price } from 'taploop/kit'

type Rates = Required<Omit<Price, 'above' | 'search'>>

interface Listed {
  readonly id: string
  readonly contextWindow: number
  readonly maxTokens: number
  readonly input: readonly string[]
  readonly cost: Rates & { readonly tiers?: readonly (Rates & { inputTokensAbove: number })[] }
}

/** The catalogue has 0 where the cache has no rate of its own. */
function ratesOf({ input, output, cacheRead, cacheWrite }: Rates): Rates {
  return { input, output, cacheRead: cacheRead || input, cacheWrite: cacheWrite || input }
}

function factsOf({ id, contextWindow, maxTokens, input, cost }: Listed): ModelFacts {
  const [tier] = cost.tiers ?? []
  const above = tier && { above: { tokens: tier.inputTokensAbove, ...ratesOf(tier) } }
  // With more input than this, GPT refuses a request or charges double.
  const limit = /^(gpt-|chat-)/.test(id) && maxTokens === 128_000 ? 272_000 : Infinity
  return {
    contextWindow: Math.min(contextWindow, limit),
    maxOutputTokens: maxTokens,
    ...(!input.includes('image') && { images: false }),
    // A subscription's models are listed at 0.
    ...(cost.input > 0 && { price: { ...ratesOf(cost), ...above } }),
  }
}

/** The models whose id matches, each under the part that does. */
function table(
  models: Readonly<Record<string, Listed>>,
  wanted = /.+/,
): Record<string, ModelFacts> {
  const rows = Object.values(models).flatMap(
    model => wanted.exec(model.id)?.map(id => [id, factsOf(model)]) ?? [],
  )
  return Object.fromEntries(rows)
}

/** By provider and id: sizes, and list prices at the model's maker. */
export const knownModels: Readonly<Record<string, Readonly<Record<string, ModelFacts>>>> = {
  anthropic: {
    // The clouds keep models that their maker has retired.
    ...table(AMAZON_BEDROCK_MODELS, /(?<=^global\.anthropic\.)claude-[a-z]+(?:-\d(?!\d))+/),
    ...table(ANTHROPIC_MODELS),
  },
  openai: table(OPENAI_MODELS),
  deepseek: table(DEEPSEEK_MODELS),
  glm: table(ZAI_MODELS),
  qwen: table(QWEN_TOKEN_PLAN_MODELS, /^qwen.+/),
  gemini: table(GOOGLE_MODELS, /^gemini.+/),
}
