import type { ModelRequest, Reply } from 'taploop'
import type { Endpoint, ModelClient, Send } from 'taploop/kit/models'
import { exchangeWith, Transcript, vendorOf } from 'taploop/kit/models'
import { openAiSdk } from 'taploop/kit/models/openai'
import { adapted, type Dialect, dialectOf } from './dialect.ts'
import { ChunkAssembler } from './reply.ts'
import { bodyOf, chatFormat } from './request.ts'

/** A dialect, and the messages that have been written in it. */
interface Voice {
  readonly dialect: Dialect
  readonly transcript: Transcript
}

/** Answers one model's requests through the SDK, and keeps what it learns of the server. */
export async function connect(endpoint: Endpoint, send: Send): Promise<ModelClient> {
  const sdk = openAiSdk(endpoint, '/chat/completions')
  const exchange = await exchangeWith(sdk, endpoint, send)
  const isOpenRouter = vendorOf(endpoint) === 'openrouter'
  const voiceOf = (dialect: Dialect): Voice => ({
    dialect,
    transcript: new Transcript(endpoint, chatFormat(dialect)),
  })
  let known = voiceOf(dialectOf(endpoint))

  async function ask(request: ModelRequest, voice: Voice): Promise<Reply> {
    const encoded = voice.transcript.encode(request)
    const body = bodyOf(encoded, request, endpoint, voice.dialect)
    try {
      const reply = await exchange(request, body, new ChunkAssembler(isOpenRouter))
      const effortRefused = !voice.dialect.efforts
      return { ...reply, origin: { ...encoded.origin, ...(effortRefused && { effortRefused }) } }
    } catch (error) {
      const dialect = adapted(voice.dialect, endpoint, error)
      if (!dialect) throw error
      const next = voiceOf(dialect)
      const before = known
      const reply = await ask(request, next)
      // A change is kept only once it has worked, and never over a later one.
      if (known === before) known = next
      return reply
    }
  }

  return request => ask(request, known)
}
