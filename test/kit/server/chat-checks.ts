import { checkVendor, vendors } from './chat-vendors.ts'
import {
  checkAlternation,
  combinesAtRoot,
  countTokens,
  demand,
  isWellFormedJson,
  matches,
  Refused,
  sniffImage,
  unknownField,
} from './rules.ts'
import type { ServerOptions, ServerRequest } from './types.ts'

interface Body {
  readonly model: string
  readonly messages: readonly Message[]
  readonly tools?: readonly Tool[]
  readonly reasoning_effort?: string
  readonly max_tokens?: number
  readonly max_completion_tokens?: number
}

interface Tool {
  readonly type: string
  readonly function: { readonly name: string; readonly parameters?: { readonly type?: string } }
}

interface Message {
  readonly role: string
  readonly content?: string | null | readonly Part[]
  readonly tool_call_id?: string
  readonly tool_calls?: readonly {
    readonly id: string
    readonly function: { readonly name: string; readonly arguments: string }
  }[]
}

interface Part {
  readonly type: string
  readonly text?: string
  readonly image_url?: { readonly url: string }
}

/** Without `n`, `stop` and `temperature`, which current models refuse. */
const bodyFields =
  'model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens ' +
  'max_completion_tokens reasoning_effort response_format seed store metadata user verbosity ' +
  'service_tier safety_identifier prompt_cache_key prompt_cache_options'
const messageFields = new Map([
  ['system', 'name'],
  ['user', 'name'],
  ['assistant', 'name tool_calls refusal reasoning_content reasoning reasoning_details'],
  ['tool', 'tool_call_id'],
])
const functionName = /^[a-zA-Z0-9_-]{1,64}$/

/** Refuses what OpenAI's Chat Completions, or a common server that imitates it, refuses. */
export function checkChat(request: ServerRequest, options: ServerOptions): void {
  const key = request.headers.authorization?.replace(/^Bearer /, '')
  if (options.apiKey && key !== options.apiKey)
    throw new Refused(`Incorrect API key provided: ${key ?? ''}.`, 401, 'invalid_api_key')
  demand(isWellFormedJson(request.raw), 'We could not parse the JSON body of your request.')

  const json = request.body
  const body = json as unknown as Body
  const { vendor } = options
  const extra = unknownField(body, vendor ? `${bodyFields} ${vendors[vendor].fields}` : bodyFields)
  demand(!extra, `Unrecognized request argument supplied: ${extra}`)
  demand(matches(body.model, /./), 'you must provide a model parameter')
  if (options.models && !options.models.includes(body.model))
    throw new Refused(`The model \`${body.model}\` does not exist`, 404, 'model_not_found')
  if (body.tools && body.tools[0]?.type !== 'openrouter:web_search') checkTools(body.tools)
  demand(body.messages?.length > 0, "Invalid 'messages': empty array.")
  body.messages.forEach(checkMessage)
  checkPairing(body.messages)
  if (vendor) checkVendor(vendor, json)
  else if (body.tools) checkReasoningWithTools(body)
  demand(body.messages.at(-1)?.role !== 'assistant', 'Expected last role User or Tool')
  if (options.alternatingRoles) checkAlternation(body.messages)

  const { contextWindow } = options
  if (!contextWindow) return
  const tokens = countTokens(json) + (body.max_completion_tokens ?? body.max_tokens ?? 0)
  if (tokens > contextWindow)
    throw new Refused(
      `This model's maximum context length is ${contextWindow} tokens. However, you requested ${tokens} tokens.`,
      400,
      'context_length_exceeded',
    )
}

function checkTools(tools: readonly Tool[]): void {
  demand(tools.length > 0, "Invalid 'tools': empty array.")
  demand(tools.length <= 128, "Invalid 'tools': array too long. Expected at most 128.")
  for (const [index, tool] of tools.entries()) {
    demand(tool.type === 'function', `Invalid value for 'tools[${index}].type'.`)
    const { name, parameters = { type: 'object' } } = tool.function
    checkName(name, `tools[${index}]`)
    demand(
      parameters.type === 'object' && !combinesAtRoot(parameters),
      `Invalid schema for function '${name}': schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level.`,
    )
  }
  const names = new Set(tools.map(tool => tool.function.name))
  demand(names.size === tools.length, 'Tool names must be unique.')
}

/** From 5.6 on, a GPT model reasons unless it is told not to. */
function checkReasoningWithTools({ model, reasoning_effort: effort }: Body): void {
  const version = Number(/^gpt-(\d+(\.\d+)?)/.exec(model)?.[1] ?? 0)
  const reasons = effort ? effort !== 'none' : version >= 5.6
  demand(
    version < 5.4 || !reasons,
    `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. Please use /v1/responses instead.`,
  )
}

function checkName(name: string, at: string): void {
  demand(
    matches(name, functionName),
    `Invalid '${at}.function.name': string does not match pattern '${functionName.source}'.`,
  )
}

function checkMessage(message: Message, index: number): void {
  const at = `messages[${index}]`
  const { role, content, tool_calls: calls } = message
  demand(messageFields.has(role), `Invalid value for '${at}.role': '${role}'.`)
  const extra = unknownField(message, `role content ${messageFields.get(role)}`)
  demand(!extra, `Unknown parameter: '${at}.${extra}'.`)
  demand(role !== 'system' || index === 0, 'System message must be at the beginning.')
  demand(calls?.length !== 0, `Invalid '${at}.tool_calls': empty array.`)
  demand(content?.length || calls, `Invalid value for '${at}.content': it must not be empty.`)
  if (typeof content === 'string') {
    if (content) checkPart({ type: 'text', text: content }, role, at)
  } else if (content) {
    demand(role !== 'assistant', `Invalid type for '${at}.content': expected a string.`)
    for (const part of content) checkPart(part, role, at)
  }
  for (const [place, call] of (calls ?? []).entries()) {
    const path = `${at}.tool_calls[${place}]`
    demand(matches(call.id, /^.{1,40}$/s), `Invalid '${path}.id': expected 1 to 40 characters.`)
    checkName(call.function.name, path)
    const { arguments: input } = call.function
    demand(
      typeof input === 'string' && isWellFormedJson(Buffer.from(input)),
      `Invalid '${path}.function.arguments': expected a JSON object in a string.`,
    )
  }
}

function checkPart({ type, text, image_url }: Part, role: string, at: string): void {
  if (type === 'text') {
    demand(text?.trim(), `Invalid '${at}.content': text must not be blank.`)
    return
  }
  demand(type === 'image_url' && image_url, `Invalid value for '${at}.content': '${type}'.`)
  demand(
    role === 'user',
    `Invalid '${at}'. Image URLs are only allowed for messages with role 'user'.`,
  )
  const [header, data = ''] = image_url.url.split(',')
  demand(
    header === `data:${sniffImage(data)?.mediaType};base64`,
    'You uploaded an unsupported image.',
  )
}

function checkPairing(messages: readonly Message[]): void {
  const seen = new Set<string>()
  const open = new Set<string | undefined>()
  const demandAnswers = (): void =>
    demand(
      open.size === 0,
      "An assistant message with 'tool_calls' must be followed by tool messages responding to " +
        `each 'tool_call_id'. The following tool_call_ids did not have response messages: ${[...open]}`,
    )
  for (const { role, tool_call_id, tool_calls = [] } of messages) {
    if (role !== 'tool') demandAnswers()
    demand(
      role !== 'tool' || open.delete(tool_call_id),
      "Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.",
    )
    for (const { id } of tool_calls) {
      demand(!seen.has(id), `Duplicate value for 'tool_call_id' of '${id}'.`)
      seen.add(id)
      open.add(id)
    }
  }
  demandAnswers()
}
