import { checkItems, checkName, demandFields, type Item } from './responses-items.ts'
import {
  checkAlternation,
  combinesAtRoot,
  countTokens,
  demand,
  isWellFormedJson,
  matches,
  Refused,
} from './rules.ts'
import type { ServerOptions, ServerRequest } from './types.ts'

interface Body {
  readonly model: string
  readonly input: string | readonly Item[]
  readonly tools?: readonly Tool[]
  readonly store?: boolean
  readonly previous_response_id?: string
  readonly include?: readonly string[]
  readonly max_output_tokens?: number
  readonly prompt_cache_key?: string
  readonly reasoning?: { readonly effort?: string; readonly summary?: string }
}

interface Tool {
  readonly type: string
  readonly name: string
  readonly strict?: boolean
  readonly parameters?: {
    readonly type?: string
    readonly properties?: object
    readonly required?: readonly string[]
    readonly additionalProperties?: unknown
  }
}

/** Without `temperature` and `top_p`, which reasoning models refuse. */
const bodyFields =
  'model input instructions tools tool_choice parallel_tool_calls stream stream_options store ' +
  'previous_response_id include max_output_tokens max_tool_calls reasoning text truncation metadata user ' +
  'service_tier safety_identifier prompt_cache_key prompt_cache_options prompt_cache_retention'

/** Refuses what OpenAI's Responses API refuses. */
export function checkResponses(
  request: ServerRequest,
  options: ServerOptions,
  secret: string,
): void {
  const key = request.headers.authorization?.replace(/^Bearer /, '')
  if (options.apiKey && key !== options.apiKey)
    throw new Refused(`Incorrect API key provided: ${key ?? ''}.`, 401, 'invalid_api_key')
  demand(isWellFormedJson(request.raw), 'Invalid body: failed to parse JSON value.')

  const json = request.body
  const body = json as unknown as Body
  demandFields(body, bodyFields, '')
  demand(matches(body.model, /./), "Missing required parameter: 'model'.")
  if (options.models && !options.models.includes(body.model))
    throw new Refused(`The model \`${body.model}\` does not exist`, 404, 'model_not_found')
  checkSettings(body)
  checkReasoning(body)
  checkTools(body)
  demand(body.input?.length > 0, "Missing required parameter: 'input'.")
  const items =
    typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : body.input
  checkItems(items, secret)
  if (options.alternatingRoles) checkAlternation(items.map(({ role = 'tool' }) => ({ role })))

  if (options.contextWindow && countTokens(json) > options.contextWindow)
    throw new Refused(
      'Your input exceeds the context window of this model.',
      400,
      'context_length_exceeded',
    )
}

function checkSettings(body: Body): void {
  const { max_output_tokens: limit = 16, prompt_cache_key: cacheKey = '' } = body
  demand(
    Number.isInteger(limit) && limit >= 16,
    `Invalid 'max_output_tokens': expected an integer >= 16, but got ${limit} instead.`,
  )
  demand(cacheKey.length <= 64, "Invalid 'prompt_cache_key': expected at most 64 characters.")
  demand(body.store === false, 'The scripted server stores nothing. Send store: false.')
  demand(
    !body.previous_response_id,
    `Previous response with id '${body.previous_response_id}' not found.`,
  )
}

/** The levels of effort that a model of this name takes. Without any, it does not reason. */
function effortsOf(model: string): string[] {
  const version = Number(/^gpt-(\d+(\.\d+)?)/.exec(model)?.[1] ?? Infinity)
  if (version < 5) return []
  if (version === 5) return ['minimal', 'low', 'medium', 'high']
  const off = /astra|^gpt-6\.[12]-sol/.test(model) ? [] : ['none']
  return [...off, 'low', 'medium', 'high', 'xhigh', ...(version >= 5.6 ? ['max'] : [])]
}

function checkReasoning({ model, reasoning = {}, include = [] }: Body): void {
  demandFields(reasoning, 'effort summary context mode', 'reasoning.')
  const efforts = effortsOf(model)
  for (const field of Object.keys(reasoning))
    demand(
      efforts.length > 0,
      `Unsupported parameter: 'reasoning.${field}' is not supported with this model.`,
    )
  for (const name of include) {
    if (name === 'web_search_call.action.sources') continue
    demand(name === 'reasoning.encrypted_content', `Invalid value for 'include': '${name}'.`)
    demand(efforts.length > 0, 'Encrypted content is not supported with this model.')
  }
  const { effort, summary = 'auto' } = reasoning
  demand(
    effort === undefined || efforts.includes(effort),
    `Unsupported value: '${effort}' is not supported with the '${model}' model. Supported values are: '${efforts.join("', '")}'.`,
  )
  demand(matches(summary, /^(auto|concise|detailed)$/), "Invalid value for 'reasoning.summary'.")
}

function checkTools({ model, tools = [] }: Body): void {
  for (const [index, tool] of tools.entries()) {
    if (tool.type === 'web_search') continue
    const at = `tools[${index}]`
    const isCustom = tool.type === 'custom' && effortsOf(model).length > 0
    demand(tool.type === 'function' || isCustom, `Invalid value for '${at}.type'.`)
    demand('name' in tool, `Missing required parameter: '${at}.name'.`)
    const own = isCustom ? 'format' : 'parameters strict'
    demandFields(tool, `type name description defer_loading ${own}`, `${at}.`)
    checkName(tool.name, at)
    if (isCustom) continue
    const { parameters: schema = {}, strict = true } = tool
    const invalid = `Invalid schema for function '${tool.name}'`
    demand(
      schema.type === 'object' && !combinesAtRoot(schema),
      `${invalid}: schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level.`,
    )
    const allRequired = Object.keys(schema.properties ?? {}).every(name =>
      schema.required?.includes(name),
    )
    demand(
      !strict || (schema.additionalProperties === false && allRequired),
      `${invalid}: a strict schema must require every property, and set 'additionalProperties' to false.`,
    )
  }
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, 'Tool names must be unique.')
}
