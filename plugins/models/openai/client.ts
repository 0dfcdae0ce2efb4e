import type { OpenAI } from 'openai'
import { Stream } from 'openai/core/streaming'
import type { ModelRequest, Reply } from 'taploop'
import type { Endpoint, ModelClient, Protocol, Send } from 'taploop/kit/models'
import { exchangeWith, ModelError, Transcript } from 'taploop/kit/models'
import {
  type ReasoningOptions,
  reasoningFields,
  reasoningOptions,
  reducedOptions,
} from './reasoning.ts'
import { ItemAssembler } from './reply.ts'
import { bodyWriter, responsesFormat } from './request.ts'

const responses: Protocol<OpenAI.Responses.ResponseStreamEvent> = {
  path: '/responses',
  // Without a log level, the SDK prints a malformed event to the host's console.
  events: response =>
    Stream.fromSSEResponse(response, new AbortController(), { logLevel: 'off' } as OpenAI),
}

/** Answers one model's requests, and keeps what it learns of the model. */
export function connect(endpoint: Endpoint, send: Send): ModelClient {
  const exchange = exchangeWith(responses, endpoint, send)
  const transcript = new Transcript(endpoint, responsesFormat)
  const bodyOf = bodyWriter(endpoint)
  const wanted = endpoint.effort ?? 'none'
  let known = reasoningOptions(endpoint.effort)

  async function ask(request: ModelRequest, options: ReasoningOptions): Promise<Reply> {
    const encoded = transcript.encode(request)
    const body = bodyOf(encoded, request, reasoningFields(options))
    const before = known
    try {
      const reply = await exchange(request, body, new ItemAssembler(endpoint))
      // A change is kept only once it has worked, and never over a later one.
      if (known === before) known = options
      const ignored = !options.effort && wanted !== 'none'
      return { ...reply, origin: { ...encoded.origin, ...(ignored && { effortRefused: true }) } }
    } catch (error) {
      const refused = error instanceof ModelError && error.code === 'bad_request' && error.status
      const less = refused && reducedOptions(options, wanted, error.message)
      if (less) return ask(request, less)
      throw error
    }
  }

  return request => ask(request, known)
}
