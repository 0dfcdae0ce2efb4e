import type { OpenAI } from 'openai'
import { Stream } from 'openai/core/streaming'
import type { ModelRequest, Reply } from 'taploop'
import type { Endpoint, ModelClient, Protocol, Send } from 'taploop/kit/models'
import { exchangeWith, Transcript, vendorOf } from 'taploop/kit/models'
import { adapted, type Dialect, dialectOf } from './dialect.ts'
import { ChunkAssembler } from './reply.ts'
import { bodyOf, chatFormat } from './request.ts'

/** A dialect, and the messages that have been written in it. */
interface Encoding {
  readonly dialect: Dialect
  readonly transcript: Transcript
}

const chatCompletions: Protocol<unknown> = {
  path: '/chat/completions',
  // Without a log level, the SDK prints a malformed event to the host's console.
  events: response =>
    Stream.fromSSEResponse(response, new AbortController(), { logLevel: 'off' } as OpenAI),
}

/** Answers one model's requests, and keeps what it learns of the server. */
export function connect(endpoint: Endpoint, send: Send): ModelClient {
  const exchange = exchangeWith(chatCompletions, endpoint, send)
  const isOpenRouter = vendorOf(endpoint) === 'openrouter'
  const encodingOf = (dialect: Dialect): Encoding => ({
    dialect,
    transcript: new Transcript(endpoint, chatFormat(dialect)),
  })
  let known = encodingOf(dialectOf(endpoint))

  async function ask(request: ModelRequest, encoding: Encoding): Promise<Reply> {
    const encoded = encoding.transcript.encode(request)
    const body = bodyOf(encoded, request, endpoint, encoding.dialect)
    try {
      const reply = await exchange(request, body, new ChunkAssembler(isOpenRouter))
      const effortRefused = !encoding.dialect.efforts
      return { ...reply, origin: { ...encoded.origin, ...(effortRefused && { effortRefused }) } }
    } catch (error) {
      const dialect = adapted(encoding.dialect, endpoint, error)
      if (!dialect) throw error
      const next = encodingOf(dialect)
      const before = known
      const reply = await ask(request, next)
      // A change is kept only once it has worked, and never over a later one.
      if (known === before) known = next
      return reply
    }
  }

  return request => ask(request, known)
}
