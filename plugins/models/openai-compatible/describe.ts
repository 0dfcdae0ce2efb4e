import type { ModelFacts, Price } from 'taploop/kit'
import { bareUrl, countOf, type Endpoint, lookUp, vendorOf } from 'taploop/kit/models'

/** A model in a server's list, with the fields that each kind of server adds. */
interface Listed {
  readonly id?: unknown
  readonly name?: unknown
  readonly context_length?: unknown
  readonly context_window?: unknown
  readonly max_model_len?: unknown
  readonly meta?: { readonly n_ctx?: unknown } | null
  readonly top_provider?: { readonly max_completion_tokens?: unknown } | null
  readonly architecture?: { readonly input_modalities?: unknown } | null
  readonly pricing?: Pricing | null
}

type Pricing = Readonly<Record<string, unknown>>

/** What a server's list of models says of this one. */
export async function describe(
  endpoint: Endpoint,
  fetch: typeof globalThis.fetch,
  signal: AbortSignal,
): Promise<ModelFacts | undefined> {
  const { model } = endpoint
  const base = bareUrl(endpoint.baseUrl)
  const vendor = vendorOf(endpoint)
  const list = async (url: string, field: string): Promise<readonly (Listed | null)[]> => {
    const body = (await lookUp(url, endpoint, fetch, signal)) as Record<string, unknown> | undefined
    return Array.isArray(body?.[field]) ? body[field] : []
  }

  if (vendor === 'ollama') {
    // Only a loaded model has a size, and it is often far below the model's maximum.
    const running = await list(`${base.replace(/\/v1$/, '')}/api/ps`, 'models')
    const loaded = running.find(item => item?.name === model || item?.name === `${model}:latest`)
    return loaded ? { contextWindow: countOf(loaded.context_length) } : undefined
  }

  const all = await list(`${base}/models`, 'data')
  // llama.cpp answers with its only model, whatever name it is asked for.
  const only = all.length === 1 && all[0]?.meta ? all[0] : undefined
  const listed = all.find(item => item?.id === model) ?? only
  if (!listed) return {}
  const { context_length, context_window, max_model_len, meta, architecture } = listed
  const inputs = architecture?.input_modalities
  return {
    contextWindow: countOf(meta?.n_ctx ?? max_model_len ?? context_length ?? context_window),
    maxOutputTokens: countOf(listed.top_provider?.max_completion_tokens),
    ...(Array.isArray(inputs) && { images: inputs.includes('image') }),
    ...(vendor === 'openrouter' && { price: priceOf(listed) }),
  }
}

/** A price has one dearer tier. Of several, it starts with the first and has the last one's rates. */
function priceOf({ pricing }: Listed): Price | undefined {
  const overrides: Pricing[] = Array.isArray(pricing?.overrides) ? pricing.overrides : []
  const tiers = overrides
    .filter(tier => countOf(tier?.min_prompt_tokens))
    .sort((a, b) => Number(a.min_prompt_tokens) - Number(b.min_prompt_tokens))
  const tokens = countOf(tiers[0]?.min_prompt_tokens)
  const [usual, dearer] = [pricing, Object.assign({}, pricing, ...tiers)].map(ratesOf)
  return usual && dearer && tokens ? { ...usual, above: { ...dearer, tokens } } : usual
}

/** OpenRouter lists dollars a token, as strings, and a negative one where the price varies. */
function ratesOf(pricing: Listed['pricing']): Price | undefined {
  const [input, output, cacheRead, cacheWrite] = [
    pricing?.prompt,
    pricing?.completion,
    pricing?.input_cache_read,
    pricing?.input_cache_write,
  ].map(text => (typeof text === 'string' && Number(text) >= 0 ? Number(text) * 1e6 : undefined))
  if (input === undefined || output === undefined) return undefined
  return { input, output, cacheRead, cacheWrite }
}
