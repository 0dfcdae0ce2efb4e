import {
  abortable,
  type Delta,
  type ModelRequest,
  noUsage,
  type Prompt,
  type Reply,
  type Usage,
} from 'taploop'
import {
  type Charge,
  inputTokens,
  type ModelHandler,
  messageTokens,
  type Price,
  promptTokens,
  textTokens,
} from 'taploop/kit'
import { ModelError } from './error.ts'
import { costOf } from './price.ts'

/** The model that a request goes to. */
export interface PricedModel {
  readonly model: string
  readonly price?: Price
}

/**
 * Makes a request, and calls `close` once with what it used, however it ends. What the server did
 * not count is estimated. A request that was refused, or never got there, has no charge.
 */
export async function withCharge(
  next: ModelHandler,
  request: ModelRequest,
  { model, price }: PricedModel,
  close: (charge: Charge | undefined) => void,
): Promise<Reply> {
  /** The output so far. */
  const streamed: Delta[] = []
  const onDelta = (delta: Delta): void => {
    if (delta.type !== 'reset') streamed.push(delta)
    request.onDelta(delta)
  }
  const chargeOf = (usage: Usage, answered: boolean, estimated?: true): Charge => {
    const cost = usage.cost ?? (price && costOf(usage, price))
    return { model, usage: cost === undefined ? usage : { ...usage, cost }, answered, estimated }
  }

  const wasAborted = request.signal.aborted
  let charge: Charge | undefined
  try {
    const reply = await abortable(next({ ...request, onDelta }), request.signal)
    const { usage = noUsage } = reply
    charge =
      inputTokens(usage) + usage.outputTokens > 0 || usage.cost
        ? chargeOf(usage, true)
        : chargeOf(estimate(request, messageTokens(reply)), true, true)
    return reply
  } catch (error) {
    const failure = error instanceof ModelError ? error : undefined
    // A prompt is billed once the server has it, though no word of the reply may have come.
    const isBilled =
      streamed.length > 0 ||
      (request.signal.aborted && !wasAborted) ||
      failure?.code === 'stream_cut' ||
      failure?.code === 'bad_stream'
    if (failure?.usage) charge = chargeOf(failure.usage, false)
    else if (isBilled) charge = chargeOf(estimate(request, tokensIn(streamed)), false, true)
    throw error
  } finally {
    close(charge)
  }
}

/** A tool call's input and hidden thinking show only as progress, with a token at least in each. */
function tokensIn(deltas: readonly Delta[]): number {
  return deltas.reduce((sum, delta) => sum + ('text' in delta ? textTokens(delta.text) : 1), 0)
}

/** What was in the cache at the last reply is taken to be there still. */
function estimate(prompt: Prompt, outputTokens: number): Usage {
  const { usage = noUsage } = prompt.messages.findLast(last => last.role === 'assistant') ?? {}
  const cacheReadTokens = usage.cacheReadTokens + usage.cacheWriteTokens
  const inputTokens = promptTokens(prompt) - cacheReadTokens
  return { inputTokens, cacheReadTokens, cacheWriteTokens: 0, outputTokens }
}
