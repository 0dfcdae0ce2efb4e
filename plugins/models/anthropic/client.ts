import type { Anthropic } from '@anthropic-ai/sdk'
import { Stream } from '@anthropic-ai/sdk/core/streaming'
import type { ModelRequest, Reply } from 'taploop'
import type { Endpoint, ModelClient, Protocol, Send } from 'taploop/kit/models'
import {
  exchangeWith,
  ModelError,
  outputLimit,
  parseJson,
  refusalError,
  Transcript,
} from 'taploop/kit/models'
import { MessageAssembler } from './reply.ts'
import { bodyOf, messagesFormat } from './request.ts'
import { stylesFor, thinkingFields } from './thinking.ts'
import { versionHeader } from './version.ts'

function messagesProtocol(endpoint: Endpoint): Protocol<Anthropic.RawMessageStreamEvent> {
  return {
    path: '/v1/messages',
    headers: versionHeader,
    async *events(response) {
      for await (const { event, data } of Stream.rawEvents(response)) {
        if (event === 'error') throw refusalError({ body: parseJson(data) ?? data }, endpoint)
        if (event && event !== 'ping' && data) yield JSON.parse(data)
      }
    },
  }
}

/** Answers one model's requests, and keeps what it learns of the model. */
export function connect(endpoint: Endpoint, send: Send): ModelClient {
  const exchange = exchangeWith(messagesProtocol(endpoint), endpoint, send)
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
