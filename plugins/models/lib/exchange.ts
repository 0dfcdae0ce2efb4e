import { text } from 'node:stream/consumers'
import { createParser, type EventSourceMessage } from 'eventsource-parser'
import { type Delta, type JsonObject, type ModelRequest, messageOf, type Reply } from 'taploop'
import type { Outgoing } from 'taploop/kit'
import type { ModelClient } from './adapter.ts'
import { bareUrl, type Endpoint, lowerCased, requestHeaders } from './address.ts'
import { ModelError } from './error.ts'
import { connectionError, noStreamError, refusalError } from './failures.ts'
import { parseJson } from './json.ts'
import { hasText } from './parts.ts'
import { type Answer, headersOf, readBody, type Send } from './transport.ts'

/**
 * Where a protocol's requests go, and how their answers are read. No SDK's client is made: it takes
 * headers from the host's environment, and makes a cold start 60% longer.
 */
export interface Protocol<Event, Dialect> {
  /** Below the base URL. */
  readonly path: string
  headers?(request: ModelRequest): Readonly<Record<string, string>>
  /** What to assume of the server until it says otherwise. */
  readonly dialect: Dialect
  /** A request's body, and the origin of its reply. */
  write(request: ModelRequest, dialect: Dialect): { body: Outgoing['body']; origin: JsonObject }
  /** The event in a server-sent message, if it has one. Throws if it reports an error. */
  eventIn(message: EventSourceMessage): Event | undefined
  assembler(request: ModelRequest): Assembler<Event>
  /** The dialect that a refusal asks for, if it names one. They must run out. */
  adapted(dialect: Dialect, refusal: ModelError): Dialect | undefined
}

/** Builds a reply from the events of one protocol. */
export interface Assembler<Event> {
  /** Takes an event in, and returns what it adds to the visible reply. */
  take(event: Event): readonly Delta[]
  /** The finish marker has come. */
  readonly finished: boolean
  reply(): Reply
}

/** Answers one model's requests, and keeps what it learns of the server. */
export function clientFor<Event, Dialect>(
  endpoint: Endpoint,
  send: Send,
  protocol: Protocol<Event, Dialect>,
): ModelClient {
  const unreachable = (error: unknown): never => {
    throw connectionError(error, endpoint)
  }
  const url = new URL(bareUrl(endpoint.baseUrl) + protocol.path + new URL(endpoint.baseUrl).search)
  const configured = requestHeaders(endpoint)
  let known = protocol.dialect

  /** Runs one streamed request to its end. Gives a complete reply, or throws. */
  async function exchange(request: ModelRequest, body: Outgoing['body']): Promise<Reply> {
    const { signal, onDelta } = request
    const headers = {
      ...protocol.headers?.(request),
      ...configured,
      ...lowerCased(request.headers),
    }
    const assembler = protocol.assembler(request)
    try {
      const answer = await send({ url, method: 'POST', headers, body, signal }).catch(unreachable)
      if (answer.status >= 300) throw await refusalIn(answer, endpoint)
      await read(answer, protocol, endpoint, assembler, onDelta)
    } finally {
      // An abort shows as a lost connection, or as a stream that ends quietly.
      signal.throwIfAborted()
    }
    return wholeReply(assembler.reply(), endpoint)
  }

  return async request => {
    const first = known
    for (let dialect = first; ; ) {
      const { body, origin } = protocol.write(request, dialect)
      try {
        const reply = await exchange(request, body)
        // A change is kept only once it has worked, and never over a later one.
        if (known === first) known = dialect
        return { ...reply, origin }
      } catch (error) {
        const next = error instanceof ModelError ? protocol.adapted(dialect, error) : undefined
        if (next === undefined) throw error
        dialect = next
      }
    }
  }
}

async function refusalIn(answer: Answer, endpoint: Endpoint): Promise<ModelError> {
  const words = await text(answer.body).catch(messageOf)
  const body = parseJson(words) || words
  return refusalError({ status: answer.status, headers: headersOf(answer), body }, endpoint)
}

function wholeReply(reply: Reply, endpoint: Endpoint): Reply {
  const hasContent = reply.content.some(part => part.type === 'call' || hasText(part))
  if (reply.stop !== 'end' || hasContent || reply.search) return reply
  throw new ModelError(
    'empty_reply',
    `"${endpoint.model}" answered with no text and no tool call. Try again, or use another model.`,
    { usage: reply.usage },
  )
}

async function read<Event>(
  answer: Answer,
  protocol: Protocol<Event, unknown>,
  endpoint: Endpoint,
  assembler: Assembler<Event>,
  onDelta: ModelRequest['onDelta'],
): Promise<void> {
  // Some servers mislabel a good stream, so what is labelled otherwise is tried as one too.
  const labelled = /event-stream/i.test(answer.headers['content-type'] ?? '')
  const copy: Uint8Array[] = []
  let events = 0
  let isOver = false
  const decoder = new TextDecoder()
  const parser = createParser({
    onEvent(message) {
      isOver ||= message.data.startsWith('[DONE]')
      const event = isOver ? undefined : protocol.eventIn(message)
      if (event === undefined) return
      events++
      // The ping of the Responses API.
      if ((event as { type?: unknown }).type === 'keepalive') return
      const deltas = assembler.take(event)
      if (deltas.length === 0) onDelta({ type: 'progress' })
      for (const delta of deltas) onDelta(delta)
    },
  })
  try {
    await readBody(answer, chunk => {
      if (!labelled) copy.push(chunk)
      parser.feed(decoder.decode(chunk, { stream: true }))
    })
    // A last line that ends in a carriage return waits for a line feed.
    parser.feed('\r')
    if (events > 0 && endpoint.quirks?.finishMarker === false) return
  } catch (error) {
    if (error instanceof ModelError) throw error
    if (error instanceof SyntaxError || error instanceof TypeError)
      throw new ModelError(
        'bad_stream',
        `${bareUrl(endpoint.baseUrl)} sent a malformed event. Try again, and check that it speaks the protocol of ${endpoint.provider}.`,
      )
    // What is left is a lost connection, which does no harm after the finish marker.
  }
  if (assembler.finished) return
  if (!labelled && events === 0)
    throw noStreamError(answer.status, headersOf(answer), Buffer.concat(copy).toString(), endpoint)
  throw new ModelError(
    'stream_cut',
    `The reply from ${bareUrl(endpoint.baseUrl)} broke off before its end. Try again.`,
  )
}

/** The event in a message of OpenAI's protocols. */
export function openaiEvent<Event>({ data }: EventSourceMessage, endpoint: Endpoint): Event {
  const event = JSON.parse(data)
  if (event?.error) throw refusalError({ body: event.error }, endpoint)
  return event
}
