import {
  type Content,
  callsOf,
  type JsonObject,
  type ModelRequest,
  type Reply,
  textOf,
} from 'taploop'
import type { Endpoint } from 'taploop/kit/models'
import {
  asksSearch,
  bodyEnd,
  cacheMarker,
  type Encoded,
  fieldsFor,
  hashedId,
  hasText,
  marksCachePoints,
  mergeFields,
  outputLimit,
  portableId,
  portableName,
  splitResult,
  toJson,
  type WireFormat,
  withItems,
  withThinkBlock,
} from 'taploop/kit/models'
import type { Dialect } from './dialect.ts'

/** What Gemini takes for the signature of a call that it did not make. */
const skipSignature = {
  extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } },
}

/** The Chat Completions form of a conversation. */
export function chatFormat(dialect: Dialect): WireFormat {
  const idOf = (id: string): string => {
    if (!dialect.shortIds) return portableId(id)
    return /^[a-z\d]{9}$/i.test(id) ? id : hashedId(id, 9)
  }

  return {
    head(system, specs) {
      const tools = specs.map(({ name, description, inputSchema }) => ({
        type: 'function',
        function: { name, description, parameters: withoutLargeBounds(withItems(inputSchema)) },
      }))
      return {
        fields: tools.length > 0 ? { tools } : {},
        messages: system ? [{ role: 'system', content: system }] : [],
      }
    },

    input(results, content) {
      const messages: object[] = []
      const parts: Content[] = []
      for (const result of results) {
        const id = idOf(result.callId)
        const { kept, moved } = splitResult(result, id)
        // A tool message has no flag for failure.
        const text = `${result.status === 'ok' ? '' : 'Error: '}${textOf({ content: kept })}`
        messages.push({ role: 'tool', tool_call_id: id, content: text })
        parts.push(...moved)
      }
      parts.push(...content)
      if (parts.length > 0) messages.push({ role: 'user', content: userContent(parts) })
      return messages
    },

    reply(reply, replay) {
      const calls = callsOf(reply).map(({ id, name, input, native }) => ({
        id: idOf(id),
        type: 'function',
        function: { name: portableName(name), arguments: toJson(input) },
        ...((replay && (native as JsonObject | undefined)) ||
          (dialect.thoughtSignatures && skipSignature)),
      }))
      return [
        {
          role: 'assistant',
          content: contentOf(reply, replay) || null,
          ...(dialect.reasoning === 'always' && { reasoning_content: '' }),
          ...(replay && dialect.reasoning !== 'never' && reasoningOf(reply)),
          ...(calls.length > 0 && { tool_calls: calls }),
        },
      ]
    },
  }
}

/** The body of a request. Without a limit on output, the server's own applies. */
export function bodyOf(
  encoded: Encoded,
  prompt: ModelRequest,
  endpoint: Endpoint,
  dialect: Dialect,
): Buffer[] {
  const { effort, promptCache = true } = endpoint
  const limit = outputLimit(prompt, endpoint)
  const end = bodyEnd(
    {
      ...mergeFields(dialect.body, effort && dialect.efforts && fieldsFor(effort, dialect.efforts)),
      ...(promptCache && dialect.cacheControl && cacheMarker(endpoint)),
      ...(asksSearch(prompt, endpoint) && { tools: [{ type: 'openrouter:web_search' }] }),
      ...(dialect.streamOptions && { stream_options: { include_usage: true } }),
      ...(limit && { [dialect.limitField]: limit }),
    },
    prompt,
  )
  const points =
    promptCache && prompt.cachePoints && marksCachePoints(endpoint) ? prompt.cachePoints : []
  return [encoded.head, ...withMarkers(encoded, points, endpoint), end]
}

/** The turns, with a marker on the last part of each that holds one of these messages. */
function withMarkers(
  { bytes, turns }: Encoded,
  points: readonly number[],
  endpoint: Endpoint,
): Buffer[] {
  const indexes = new Set(points.map(at => turns.findIndex(({ next }) => next > at)))
  const chunks: Buffer[] = []
  let done = 0
  // Four are allowed, and the top-level one counts.
  for (const index of [...indexes].sort((a, b) => a - b).slice(-3)) {
    const turn = turns[index]
    if (!turn || turn.isReply) continue
    const start = (turns[index - 1]?.end ?? -1) + 1
    const messages = JSON.parse(`[${bytes.toString('utf8', start, turn.end)}]`)
    const last = messages.at(-1)
    if (typeof last.content === 'string') last.content = [{ type: 'text', text: last.content }]
    Object.assign(last.content.at(-1), cacheMarker(endpoint))
    chunks.push(bytes.subarray(done, start), Buffer.from(toJson(messages).slice(1, -1)))
    done = turn.end
  }
  return [...chunks, bytes.subarray(done)]
}

/** llama.cpp unrolls a bound into rules of a grammar, and refuses a grammar with too many. */
function withoutLargeBounds(schema: JsonObject): JsonObject {
  return JSON.parse(JSON.stringify(schema), function (this: JsonObject, key, value) {
    return /^max(Length|Items)$/.test(key) && this.type && value >= 1000 ? undefined : value
  })
}

/** Text alone goes as a string, since not every server takes a list. */
function userContent(parts: readonly Content[]): string | object[] {
  if (parts.every(part => part.type === 'text')) return parts.map(({ text }) => text).join('\n\n')
  return parts.map(part =>
    part.type === 'text'
      ? { type: 'text', text: part.text }
      : { type: 'image_url', image_url: { url: `data:${part.mediaType};base64,${part.data}` } },
  )
}

/** Reasoning that came in tags goes back in them, which MiniMax's models need between calls. */
function contentOf({ content }: Reply, replay: boolean): string {
  const answer = textOf({ content: content.filter(hasText) })
  const last = content.findLast(part => part.type === 'reasoning')
  const isTagged = replay && (last?.native as JsonObject | undefined)?.tagged
  return last && isTagged ? withThinkBlock(last.text, answer) : answer
}

/** Reasoning goes back under the names that it came in. */
function reasoningOf({ content }: Reply): object {
  const part = content.find(candidate => candidate.type === 'reasoning')
  const { field, details } = (part?.native ?? {}) as JsonObject
  return { ...(typeof field === 'string' && { [field]: part?.text }), reasoning_details: details }
}
