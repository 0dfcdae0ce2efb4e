import { checkBlocks, checkFields, checkImageCount, toolName } from './anthropic-blocks.ts'
import { checkThinking } from './anthropic-thinking.ts'
import {
  type Block,
  type Body,
  blocksOf,
  isThinking,
  type Marker,
  type Message,
  type Tool,
} from './anthropic-wire.ts'
import {
  checkAlternation,
  combinesAtRoot,
  countTokens,
  demand,
  isWellFormedJson,
  matches,
  Refused,
} from './rules.ts'
import { checkSignatures } from './signatures.ts'
import type { ServerOptions, ServerRequest } from './types.ts'

const bodyFields =
  'model max_tokens messages system tools tool_choice stream thinking output_config metadata ' +
  'cache_control stop_sequences service_tier container diagnostics inference_geo speed'
const toolFields =
  'name description input_schema type strict cache_control defer_loading eager_input_streaming ' +
  'input_examples allowed_callers'

/** Refuses what the Messages API refuses. */
export function checkMessages(
  request: ServerRequest,
  options: ServerOptions,
  secret: string,
): void {
  const { headers, raw } = request
  const key = headers['x-api-key'] ?? headers.authorization?.replace(/^Bearer /, '')
  if (options.apiKey && key !== options.apiKey) throw new Refused('invalid x-api-key', 401)
  if (raw.length > 32 * 2 ** 20) throw new Refused('Request exceeds the maximum size', 413)
  demand(headers['anthropic-version'], 'anthropic-version: header is required')
  demand(
    isWellFormedJson(raw),
    'The request body is not valid JSON: invalid syntax, or no low surrogate in string',
  )

  const json = request.body
  const body = json as unknown as Body
  const sampling = headers['anthropic-version'] === '2023-06-01' ? ' temperature top_p top_k' : ''
  checkFields(body, bodyFields + sampling, '')
  checkSettings(body)
  checkThinking(body)
  if (options.models && !options.models.includes(body.model))
    throw new Refused(`model: ${body.model}`, 404)
  checkTools(body.tools ?? [])
  checkBlocks(blocksOf(body.system), 'system', 'system')
  checkTurns(body.messages)
  checkPairing(body.messages)
  if (options.alternatingRoles) checkAlternation(body.messages)

  const blocks = [body.system, ...body.messages.map(({ content }) => content)]
    .flatMap(blocksOf)
    .flatMap(block => [...blocksOf(block.content), block])
  checkImageCount(blocks)
  checkMarkers([...(body.tools ?? []), ...blocks, body].flatMap(item => item.cache_control ?? []))
  checkSignatures(secret, body)

  const { contextWindow } = options
  if (!contextWindow) return
  const tokens = countTokens(json)
  demand(tokens <= contextWindow, `prompt is too long: ${tokens} tokens > ${contextWindow} maximum`)
}

function checkSettings({ model, max_tokens, messages, tool_choice }: Body): void {
  demand(matches(model, /./), 'model: Field required')
  demand(Number.isInteger(max_tokens) && max_tokens > 0, 'max_tokens: Field required')
  demand(messages?.length > 0, 'messages: at least one message is required')
  demand(
    !tool_choice || ['auto', 'none'].includes(tool_choice.type),
    'tool_choice: type "tool" and "any" are not supported for this model.',
  )
}

function checkTools(tools: readonly Tool[]): void {
  for (const [index, tool] of tools.entries()) {
    if ('type' in tool && tool.type === 'web_search_20250305') {
      checkFields(tool, 'type name max_uses allowed_domains blocked_domains', `tools.${index}`)
      continue
    }
    const at = `tools.${index}.custom`
    const schema = tool.input_schema
    checkFields(tool, toolFields, at)
    demand(
      matches(tool.name, toolName),
      `${at}.name: String should match pattern '${toolName.source}'`,
    )
    demand(schema?.type === 'object', `${at}.input_schema.type: Input should be 'object'`)
    demand(
      !combinesAtRoot(schema),
      `${at}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`,
    )
    const key = /^[a-zA-Z0-9_.-]{1,64}$/
    demand(
      Object.keys(schema.properties ?? {}).every(name => key.test(name)),
      `${at}.input_schema.properties: Property keys should match pattern '${key.source}'`,
    )
  }
  const names = new Set(tools.map(({ name }) => name))
  demand(names.size === tools.length, 'tools: Tool names must be unique.')
}

function checkTurns(messages: readonly Message[]): void {
  for (const [index, message] of messages.entries()) {
    const at = `messages.${index}`
    const { role } = message
    const blocks = blocksOf(message.content)
    checkFields(message, 'role content', at)
    demand(matches(role, /^(user|assistant|system)$/), `${at}: Unexpected role "${role}"`)
    demand(blocks.length > 0, `${at}: all messages must have non-empty content`)
    checkBlocks(blocks, role, `${at}.content`)
    demand(
      !isThinking(blocks.at(-1)),
      `${at}: The final block in an assistant message cannot be \`thinking\`.`,
    )
    const between = [messages[index - 1]?.role, messages[index + 1]?.role ?? 'assistant']
    demand(
      role !== 'system' || between.join() === 'user,assistant',
      `${at}: a system message must follow a user turn, and be last or precede an assistant turn`,
    )
  }
  demand(
    messages.at(-1)?.role !== 'assistant',
    'This model does not support assistant message prefill. The conversation must end with a user message.',
  )
}

function checkPairing(messages: readonly Message[]): void {
  // The API merges adjacent messages of one role before it looks at them.
  const turns: { role: string; at: string; blocks: Block[] }[] = []
  for (const [index, { role, content }] of messages.entries()) {
    if (turns.at(-1)?.role !== role) turns.push({ role, at: `messages.${index}`, blocks: [] })
    turns.at(-1)?.blocks.push(...blocksOf(content))
  }
  const seen = new Set<string>()
  let asked: string[] = []
  for (const { at, blocks } of turns) {
    const answered = blocks.flatMap(block => block.tool_use_id ?? [])
    for (const [index, id] of answered.entries()) {
      demand(
        asked.includes(id),
        `${at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}`,
      )
      demand(answered.indexOf(id) === index, `${at}: each tool_use must have a single result`)
    }
    const leading = blocks.slice(0, answered.length).map(block => block.tool_use_id)
    const missing = asked.filter(id => !leading.includes(id))
    demand(
      missing.length === 0,
      `${at}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${missing}`,
    )
    asked = blocks.flatMap(block => block.id ?? [])
    for (const id of asked) {
      demand(!seen.has(id), `${at}: \`tool_use\` ids must be unique`)
      seen.add(id)
    }
  }
}

function checkMarkers(markers: readonly Marker[]): void {
  demand(
    markers.every(({ type, ttl = '5m' }) => type === 'ephemeral' && ['5m', '1h'].includes(ttl)),
    "cache_control: Input should be of type 'ephemeral', with a ttl of '5m' or '1h'",
  )
  demand(
    markers.length <= 4,
    `A maximum of 4 blocks with cache_control may be provided. Found ${markers.length}.`,
  )
  demand(
    markers.every(({ ttl }, index) => ttl !== '1h' || !index || markers[index - 1]?.ttl === '1h'),
    "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block",
  )
}
