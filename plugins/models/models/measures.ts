import type { ModelRequest, Prompt, Reply, Usage } from 'taploop'
import { fixedTokens, inputTokens, type Price, promptTokens } from 'taploop/kit'
import { costOf, ModelError, protocolOf, vendorOf } from 'taploop/kit/models'
import type { Model } from './registry.ts'

/** With less room than this, an overflow error serves better than a reply that is cut short. */
const leastOutput = 1024

/** What Anthropic and OpenAI both charge for a search, in US dollars. */
const searchFee = 0.01

/** The output to ask for: what is wanted, within the model's limit and the room in its window. */
export function allowance(prompt: Prompt, { settings, profile }: Model): number | undefined {
  const { contextWindow = Infinity, maxOutputTokens: limit = Infinity } = profile.facts
  const set = Math.min(prompt.maxOutputTokens ?? Infinity, settings.maxOutputTokens ?? Infinity)
  // Without a limit, OpenRouter wants credit for the longest reply that the model can write.
  const isRouter = vendorOf(settings) === 'openrouter'
  // The Messages API demands one. Other servers know the room better than an estimate.
  const needsLimit = isRouter || protocolOf(settings.provider) === 'anthropic'
  if (set === Infinity && !needsLimit) return undefined
  const usual = settings.effort === 'xhigh' || settings.effort === 'max' ? 64_000 : 32_000
  const wanted = set < Infinity ? set : Math.min(usual, Math.ceil(contextWindow / 4))
  // The margin is for what a chat template adds, and for OpenRouter's own high count.
  const room = contextWindow - Math.ceil(promptTokens(prompt) * (isRouter ? 1.15 : 1.02)) - 128
  return Math.min(wanted, limit, Math.max(room, leastOutput))
}

/** The reply with its cost, if the price is known and the adapter gave none. */
export function priced(reply: Reply, price: Price | undefined): Reply {
  const { usage } = reply
  if (!price || !usage || usage.cost !== undefined) return reply
  const fees = (reply.search?.count ?? 0) * (price.search ?? searchFee)
  return { ...reply, usage: { ...usage, cost: costOf(usage, price) + fees } }
}

/**
 * Whether a server counted so little that it must have dropped part of the prompt. Only the
 * `characters` of text are weighed, at a rate that no tokeniser reaches on prose or code.
 */
export function looksTrimmed(prompt: Prompt, characters: number, usage: Usage): boolean {
  const counted = inputTokens(usage)
  if (counted === 0) return false
  const atLeast = (fixedTokens(prompt) * 3 + characters) / 8
  return atLeast > 2000 && counted < atLeast
}

/**
 * Ollama drops what does not fit its window and answers the rest, and tells the window only once the
 * model is loaded. Such a reply is an overflow. Five characters a token is more than code or prose has.
 */
export async function checkNotTrimmed(
  request: ModelRequest,
  characters: number,
  { usage }: Reply,
  { settings, profile }: Model,
): Promise<void> {
  if (vendorOf(settings) !== 'ollama') return
  await profile.discover('contextWindow', request.signal)
  const { contextWindow = Infinity } = profile.facts
  const atLeast = (fixedTokens(request) * 3 + characters) / 5
  const counted = usage ? inputTokens(usage) : 0
  if (counted > contextWindow || (atLeast <= contextWindow && counted < contextWindow - 1)) return
  throw new ModelError(
    'context_overflow',
    `Ollama dropped part of the prompt to fit the ${contextWindow} tokens that it gives "${settings.model}". Raise OLLAMA_CONTEXT_LENGTH.`,
    { usage },
  )
}
