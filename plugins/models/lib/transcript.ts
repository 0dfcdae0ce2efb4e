import { hash } from 'node:crypto'
import type {
  CallPart,
  JsonObject,
  Message,
  ModelRequest,
  Prompt,
  Reply,
  Result,
  ToolSpec,
  UserMessage,
} from 'taploop'
import { callsOf } from 'taploop'
import { bareUrl, type Endpoint } from './address.ts'
import { AppendBuffer } from './append-buffer.ts'
import { ModelError } from './error.ts'
import { toJson } from './json.ts'
import { hasText, sendable } from './parts.ts'
import { RequestCache } from './request-cache.ts'
import { checkFields, withRequestFields } from './request-fields.ts'

/** How one protocol writes a conversation. Each function returns JSON values. */
export interface WireFormat {
  /** The body's field that holds the conversation. Default: `messages`. */
  readonly list?: string
  /** The body's fields that hold the prompt and tools, and any message that must come first. */
  head(system: string, tools: readonly ToolSpec[]): { fields: object; messages?: object[] }
  /** All that lies between two replies, so that roles alternate: results first, then words. */
  input(results: readonly Result[], content: UserMessage['content'], round: Round): object[]
  /** `replay` says that its reasoning and other `native` data are valid here. */
  reply(reply: Reply, replay: boolean, tools: readonly ToolSpec[]): object[]
}

/** The calls that some results answer, and the tools of the request. */
export interface Round {
  readonly calls: readonly CallPart[]
  readonly tools: readonly ToolSpec[]
}

/** A reply, or all that lies between two replies, once it is written. */
export interface Turn {
  readonly isReply: boolean
  /** The index after its last message. */
  readonly next: number
  /** The offset after its last byte. */
  readonly end: number
  /** The fingerprint of every byte of the request up to its end. */
  readonly prefix: string
}

/** A prompt as the bytes of a request body. */
export interface Encoded {
  /** From the body's opening brace to its first turn. */
  readonly head: Buffer
  /** The turns, with commas between them. Never change them in place. */
  readonly bytes: Buffer
  /** Never empty. Holds only until the conversation's next request is encoded. */
  readonly turns: readonly Turn[]
  /** For the reply to this prompt. */
  readonly origin: JsonObject
}

interface Head extends Pick<Prompt, 'system' | 'tools'> {
  /** Its tools as JSON, since a frozen tool's schema can still be changed in place. */
  readonly toolsJson: string
  readonly bytes: Buffer
  readonly digest: string
}

/** What has been written of one conversation. */
interface EncodedConversation {
  head?: Head
  readonly cache: RequestCache
  readonly turns: Turn[]
  readonly buffer: AppendBuffer
}

/**
 * Serialises prompts for one model: of each conversation, only what is new. A reply's origin holds
 * a fingerprint of every byte before it, so its reasoning is replayed only under that very prefix.
 */
export class Transcript {
  readonly #endpoint: Endpoint
  readonly #format: WireFormat
  readonly #conversations = new WeakMap<object, EncodedConversation>()
  /** The sessions of one project mostly have the same. */
  #lastHead: Head | undefined

  constructor(endpoint: Endpoint, format: WireFormat) {
    this.#endpoint = endpoint
    this.#format = format
  }

  encode(request: ModelRequest): Encoded {
    checkFields(request, this.#endpoint.provider)
    const { messages, conversation = request } = request
    const encoded = this.#conversations.get(conversation) ?? {
      cache: new RequestCache(),
      turns: [],
      buffer: new AppendBuffer(),
    }
    this.#conversations.set(conversation, encoded)
    const { cache, turns, buffer } = encoded

    const head =
      [encoded.head, this.#lastHead].find(head => isCurrent(head, request)) ?? this.#head(request)
    this.#lastHead = head
    const kept = cache.advance(messages)
    rewind(encoded, messages, head.digest === encoded.head?.digest ? kept : 0)
    encoded.head = head

    for (const group of inTurns(messages, turns.at(-1)?.next ?? 0)) {
      const before = turns.at(-1)?.prefix ?? head.digest
      const json = toJson(this.#write(group, before, request)).slice(1, -1)
      buffer.append(turns.length > 0 ? `,${json}` : json)
      const isReply = group.messages[0].role === 'assistant'
      const prefix = digestOf(before + digestOf(json))
      turns.push({ isReply, next: group.next, end: buffer.length, prefix })
    }

    const last = turns.at(-1)
    if (!last || last.isReply)
      throw new ModelError(
        'bad_request',
        'There is nothing to answer. Send a message with content.',
      )
    const { provider, model } = this.#endpoint
    const origin = { provider, model, prefix: last.prefix }
    return { head: head.bytes, bytes: buffer.bytes, turns, origin }
  }

  #head({ system, tools }: Prompt): Head {
    const { provider, model, baseUrl } = this.#endpoint
    const text = system.filter(section => /\S/.test(section)).join('\n\n')
    const { fields, messages = [] } = this.#format.head(text, tools)
    const open = toJson({ model, ...fields, [this.#format.list ?? 'messages']: messages }).slice(
      0,
      -']}'.length,
    )
    const json = messages.length > 0 ? `${open},` : open
    const digest = digestOf(`${provider} ${bareUrl(baseUrl)} ${json}`)
    const toolsJson = JSON.stringify(tools)
    return { system: [...system], tools: [...tools], toolsJson, bytes: Buffer.from(json), digest }
  }

  #write({ messages, start }: Group, prefix: string, { tools, messages: all }: Prompt): object[] {
    const [first] = messages
    if (first.role === 'assistant')
      return this.#format.reply(first, first.origin?.prefix === prefix, tools)
    return this.#format.input(
      first.role === 'tool' ? first.results : [],
      messages.flatMap(message => (message.role === 'user' ? sendable(message.content) : [])),
      { calls: callsOf(all[start - 1]), tools },
    )
  }
}

/** What ends a body. Settings come last, so that a change in them leaves the rest as it was. */
export function bodyEnd(settings: object, prompt: Prompt): Buffer {
  const fields = withRequestFields(settings as JsonObject, prompt)
  return Buffer.from(`],${toJson({ stream: true, ...fields }).slice(1)}`)
}

/** The lower of the request's and the model's limit on output, if there is one. */
export function outputLimit(prompt: Prompt, { maxOutputTokens }: Endpoint): number | undefined {
  const limit = Math.min(prompt.maxOutputTokens ?? Infinity, maxOutputTokens ?? Infinity)
  return Number.isFinite(limit) ? limit : undefined
}

/** A tool that is not frozen may have been changed in place. Schemas are checked only after input. */
function isCurrent(head: Head | undefined, { system, tools, messages }: Prompt): boolean {
  return (
    head?.tools.length === tools.length &&
    head.system.length === system.length &&
    head.tools.every((tool, at) => tool === tools[at] && Object.isFrozen(tool)) &&
    head.system.every((text, at) => text === system[at]) &&
    (messages.at(-1)?.role === 'tool' || head.toolsJson === JSON.stringify(tools))
  )
}

/** Takes back each turn that is not the same when only the first `kept` messages are. */
function rewind(
  { turns, buffer }: EncodedConversation,
  messages: readonly Message[],
  kept: number,
): void {
  let count = turns.findLastIndex(({ next }) => next <= kept) + 1
  const last = turns[count - 1]
  if (last && !last.isReply && messages.slice(last.next).find(isSent)?.role === 'user') count--
  if (count === turns.length) return
  turns.length = count
  buffer.cut(turns.at(-1)?.end ?? 0)
}

interface Group {
  readonly messages: [Message, ...Message[]]
  /** The index of the first. */
  readonly start: number
  next: number
}

/** Leaves out messages with nothing to send, and joins each user message to the input before it. */
function inTurns(messages: readonly Message[], start: number): Group[] {
  const groups: Group[] = []
  for (const [offset, message] of messages.slice(start).entries()) {
    if (!isSent(message)) continue
    const next = start + offset + 1
    const open = groups.at(-1)
    if (open && message.role === 'user' && open.messages[0].role !== 'assistant') {
      open.messages.push(message)
      open.next = next
    } else groups.push({ messages: [message], start: next - 1, next })
  }
  return groups
}

function isSent(message: Message): boolean {
  return (
    message.role === 'tool' ||
    message.content.some(part => part.type === 'call' || part.type === 'image' || hasText(part))
  )
}

function digestOf(text: string): string {
  return hash('sha256', text, 'buffer').toString('base64url', 0, 16)
}
