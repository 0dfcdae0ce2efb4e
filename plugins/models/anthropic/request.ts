import type { Content, JsonObject, ModelRequest, Reply, Result } from 'taploop'
import type { Endpoint } from 'taploop/kit/models'
import {
  bodyEnd,
  cacheMarker,
  type Encoded,
  hasText,
  mergeFields,
  portableId,
  portableName,
  resultContent,
  splitResult,
  type WireFormat,
} from 'taploop/kit/models'

/** Every input turn ends by closing its last block, its content and itself. */
const turnEnd = '}]}'

/** The Messages form of a conversation. */
export function messagesFormat(endpoint: Endpoint): WireFormat {
  const { promptCache = true } = endpoint
  return {
    head(text, specs) {
      const tools = specs.map(({ name, description, inputSchema }) => ({
        name,
        description,
        input_schema: inputSchema,
      }))
      const system = text ? [{ type: 'text', text }] : []
      // Tools and system prompt get a cache entry of their own, which other sessions can read.
      const last = system[0] ?? tools.at(-1)
      if (promptCache && last) Object.assign(last, cacheMarker(endpoint))
      return { fields: { ...(tools.length > 0 && { tools }), ...(text && { system }) } }
    },

    input(results, content) {
      const answers = results.map(answerOf)
      const rest = [...answers.flatMap(({ moved }) => moved), ...content].map(blockOf)
      return [{ role: 'user', content: [...answers.map(({ block }) => block), ...rest] }]
    },

    reply({ content }, replay) {
      // A message may not end in thinking.
      const end = content.findLastIndex(part => part.type === 'call' || hasText(part)) + 1
      const blocks = content.slice(0, end).flatMap(part => replyBlockOf(part, replay) ?? [])
      return [{ role: 'assistant', content: blocks }]
    },
  }
}

/**
 * The body of a request. Cache markers sit on blocks, since not every gateway knows the top-level
 * one. A marker looks back only 20 blocks, so the end of the request before gets one too,
 * unless the request's own cache points need the room.
 */
export function bodyOf(
  { head, bytes, turns }: Encoded,
  request: ModelRequest,
  endpoint: Endpoint,
  settings: JsonObject,
): Buffer[] {
  const { promptCache = true, quirks } = endpoint
  const markerField = Buffer.from(`,${JSON.stringify(cacheMarker(endpoint)).slice(1, -1)}`)
  const body = [head]
  let start = 0
  const fields = mergeFields(quirks?.body, settings)
  const points = (request.cachePoints ?? []).map(at => turns.find(({ next }) => next > at))
  // Four are allowed. The head has one, and the user may have set the top-level one.
  const room = (fields.cache_control ?? request.providerFields?.cache_control) ? 2 : 3
  const marked = [...new Set([turns.at(-1), ...points, turns.at(-3)])]
    .flatMap(turn => (turn && !turn.isReply && promptCache ? turn : []))
    .slice(0, room)
  for (const turn of marked.sort((a, b) => a.end - b.end)) {
    const end = turn.end - turnEnd.length
    body.push(bytes.subarray(start, end), markerField)
    start = end
  }
  return [...body, bytes.subarray(start), bodyEnd(fields, request)]
}

function blockOf(part: Content): object {
  if (part.type === 'text') return { type: 'text', text: part.text }
  return { type: 'image', source: { type: 'base64', media_type: part.mediaType, data: part.data } }
}

/** An error result may hold only text, so its images move behind the results. */
function answerOf(result: Result): { block: object; moved: readonly Content[] } {
  const id = portableId(result.callId)
  const failed = result.status !== 'ok'
  const { kept, moved } = failed
    ? splitResult(result, id)
    : { kept: resultContent(result), moved: [] }
  const block = { type: 'tool_result', tool_use_id: id, content: kept.map(blockOf) }
  return { block: failed ? { ...block, is_error: true } : block, moved }
}

function replyBlockOf(part: Reply['content'][number], replay: boolean): object | undefined {
  if (part.type === 'text') return hasText(part) ? blockOf(part) : undefined
  if (part.type === 'call') {
    const { id, name, input } = part
    return { type: 'tool_use', id: portableId(id), name: portableName(name), input }
  }
  const { signature, redacted } = (replay && (part.native as JsonObject | undefined)) || {}
  if (redacted) return { type: 'redacted_thinking', data: redacted }
  return signature ? { type: 'thinking', thinking: part.text, signature } : undefined
}
