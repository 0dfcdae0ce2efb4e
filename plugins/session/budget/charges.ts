import {
  abortable,
  type Delta,
  type Ending,
  type ErrorInfo,
  type ModelRequest,
  noUsage,
  type Prompt,
  type Reply,
  type Usage,
} from 'taploop'
import { type Charge, messageTokens, type Price, promptTokens, textTokens } from 'taploop/kit'
import { costOf, ModelError } from 'taploop/kit/models'
import { tokensOf } from './ledger.ts'

/** The model that a request goes to. */
export interface PricedModel {
  readonly model: string
  readonly price?: Price
}

/** Makes a request, and calls `close` once with what it used, however it ends. */
export async function charged(
  next: (request: ModelRequest) => Promise<Reply>,
  request: ModelRequest,
  { model, price }: PricedModel,
  close: (charge: Charge | undefined) => void,
): Promise<Reply> {
  /** The output so far, once the server has begun to answer. */
  let streamed: number | undefined
  const onDelta = (delta: Delta): void => {
    if (delta.type !== 'reset')
      streamed = (streamed ?? 0) + ('text' in delta ? textTokens(delta.text) : 0)
    request.onDelta(delta)
  }
  const chargeOf = (usage: Usage, answered: boolean, estimated?: true): Charge => {
    const cost = usage.cost ?? (price && costOf(usage, price))
    return { model, usage: cost === undefined ? usage : { ...usage, cost }, answered, estimated }
  }

  let charge: Charge | undefined
  try {
    const reply = await abortable(next({ ...request, onDelta }), request.signal)
    const { usage = noUsage } = reply
    charge =
      tokensOf(usage) > 0 || usage.cost
        ? chargeOf(usage, true)
        : chargeOf(estimate(request, messageTokens(reply)), true, true)
    return reply
  } catch (error) {
    if (error instanceof ModelError && error.usage) charge = chargeOf(error.usage, false)
    // A reply that breaks off is billed, though its usage never comes.
    else if (streamed !== undefined) charge = chargeOf(estimate(request, streamed), false, true)
    throw error
  } finally {
    close(charge)
  }
}

/** What was in the cache at the last reply is taken to be there still. */
function estimate(prompt: Prompt, outputTokens: number): Usage {
  const { usage = noUsage } = prompt.messages.findLast(last => last.role === 'assistant') ?? {}
  const cacheReadTokens = usage.cacheReadTokens + usage.cacheWriteTokens
  const inputTokens = promptTokens(prompt) - cacheReadTokens
  return { inputTokens, cacheReadTokens, cacheWriteTokens: 0, outputTokens }
}

/** How a turn ends whose limit on cost cannot be kept. */
export function priceUnknown(model: string): Ending & { readonly error: ErrorInfo } {
  const message = `budget has a limit on cost, but the price of "${model}" is not known. Set its "price" in "models" ({ input: 0, output: 0 } if it is free), or remove the limit.`
  return { status: 'failed', error: { code: 'price_unknown', message } }
}
