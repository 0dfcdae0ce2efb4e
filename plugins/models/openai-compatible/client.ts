import type { Endpoint, ModelClient, Send } from 'taploop/kit/models'
import { asksSearch, clientFor, openaiEvent, Transcript, vendorOf } from 'taploop/kit/models'
import { adapted, type Dialect, dialectOf } from './dialect.ts'
import { ChunkAssembler } from './reply.ts'
import { bodyOf, chatFormat } from './request.ts'

/** Answers one model's requests. */
export function connect(endpoint: Endpoint, send: Send): ModelClient {
  const isOpenRouter = vendorOf(endpoint) === 'openrouter'
  /** The messages that have been written in each dialect. */
  const transcripts = new WeakMap<Dialect, Transcript>()
  return clientFor(endpoint, send, {
    path: '/chat/completions',
    dialect: dialectOf(endpoint),
    write(request, dialect) {
      const transcript = transcripts.get(dialect) ?? new Transcript(endpoint, chatFormat(dialect))
      transcripts.set(dialect, transcript)
      const encoded = transcript.encode(request)
      const body = bodyOf(encoded, request, endpoint, dialect)
      return {
        body,
        origin: { ...encoded.origin, ...(!dialect.efforts && { effortRefused: true }) },
      }
    },
    eventIn: message => openaiEvent(message, endpoint),
    assembler: request => new ChunkAssembler(isOpenRouter, asksSearch(request, endpoint)),
    adapted: (dialect, refusal) => adapted(dialect, endpoint, refusal),
  })
}
