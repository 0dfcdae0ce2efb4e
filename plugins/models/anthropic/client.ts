import { type Anthropic, BaseAnthropic } from '@anthropic-ai/sdk'
import { Stream } from '@anthropic-ai/sdk/core/streaming'
import type { ModelRequest, Reply } from 'taploop'
import type { Endpoint, ModelClient, Send } from 'taploop/kit/models'
import {
  clientOptions,
  exchangeWith,
  ModelError,
  outputLimit,
  type Sdk,
  Transcript,
} from 'taploop/kit/models'
import { MessageAssembler } from './reply.ts'
import { bodyOf, messagesFormat } from './request.ts'
import { stylesFor, thinkingFields } from './thinking.ts'

/** Unlike `Anthropic`, `BaseAnthropic` loads none of the API's many resources. */
function sdkFor(endpoint: Endpoint): Sdk<Anthropic.RawMessageStreamEvent> {
  const client = new BaseAnthropic({
    ...clientOptions(endpoint),
    webhookKey: null,
    openTelemetry: false,
  })
  // No option keeps the SDK from filling these in from ANTHROPIC_CUSTOM_HEADERS.
  Reflect.get(client as object, '_options').defaultHeaders = undefined
  return {
    client,
    path: '/v1/messages',
    events: response => Stream.fromSSEResponse(response, new AbortController(), client),
  }
}

/** Answers one model's requests through the SDK. */
export async function connect(endpoint: Endpoint, send: Send): Promise<ModelClient> {
  const exchange = await exchangeWith(sdkFor(endpoint), endpoint, send)
  const transcript = new Transcript(endpoint, messagesFormat(endpoint))
  const styles = stylesFor(endpoint)
  /** The first style that the server has not refused. */
  let known = 0

  async function ask(request: ModelRequest, index: number): Promise<Reply> {
    const encoded = transcript.encode(request)
    const max_tokens = outputLimit(request, endpoint) ?? 32_000
    const thinking = thinkingFields(styles[index], endpoint.effort, max_tokens)
    const body = bodyOf(encoded, endpoint, { max_tokens, ...thinking })
    try {
      const reply = await exchange(request, body, new MessageAssembler())
      known = Math.max(known, index)
      const effortRefused = endpoint.effort && index === styles.length
      return { ...reply, origin: { ...encoded.origin, ...(effortRefused && { effortRefused }) } }
    } catch (error) {
      const objected = error instanceof ModelError && error.objection === 'effort'
      if (!objected || Object.keys(thinking).length === 0) throw error
      return ask(request, index + 1)
    }
  }

  return request => ask(request, known)
}
