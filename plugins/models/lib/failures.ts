import { messageOf } from 'taploop'
import { bareUrl, type Endpoint } from './address.ts'
import { clouds } from './clouds.ts'
import { ModelError, type ModelErrorCode } from './error.ts'
import { parseJson } from './json.ts'
import { badTool, refusalCause } from './refusal-causes.ts'

/** How a server said no. An error inside a stream has no status or headers. */
export interface Refusal {
  readonly status?: number
  readonly headers?: Headers
  /** Parsed JSON, or text. */
  readonly body: unknown
}

const overflow = new RegExp(
  [
    'prompt (is )?too long|input is too long|prompt exceeds max length|request_too_large',
    'context_length_exceeded|exceed_context_size|exceeds the available context size',
    'exceeds the context window|context window exceed|maximum (context|prompt) length',
    'exceeds the maximum allowed input length|input token count.{0,40}exceeds the maximum',
    "(longer|greater) than the (model's )?context length|reduce the length of the messages",
    'range of input length should be|exceeded model token limit',
    'longer than the maximum model length',
  ].join('|'),
  'i',
)
const quota =
  /insufficient_quota|spend_limit_reached|credit balance is too low|specified.{0,20}usage limits|"1308"/i
/** GLM sends it as a 429, also to the key of a coding plan that is used at the general address. */
const noBalance = /\bcode\W{1,6}1113\b/
/** DashScope words its limit on tokens a minute as a spent quota, with the code of a real one. */
const throttle = /error-code#token-limit|Throttling\.AllocationQuota/i
const freeQuota = /free allocated quota exceeded/i
const noModel =
  /model_not_found|\bmodel\b.{0,200}(not found|not exist)|"model: |not a valid model|model identifier is invalid|DeploymentNotFound/i
const statusOfType = new Map([
  ['invalid_request_error', 400],
  ['authentication_error', 401],
  ['billing_error', 402],
  ['permission_error', 403],
  ['rate_limit_error', 429],
  ['rate_limit_exceeded', 429],
  ['throttlingException', 429],
  ['validationException', 400],
])

/** Turns an error answer into a `ModelError`. The server's words come last, as they may be cut. */
export function refusalError(refusal: Refusal, endpoint: Endpoint): ModelError {
  const { status, headers, body } = refusal
  const code = codeOf(refusal)
  const isPage = typeof body === 'string' && body.trimStart().startsWith('<')
  const words = isPage ? 'an HTML page' : wordsOf(body)
  const target = headers?.get('location')
  const moved = target && URL.parse(target, bareUrl(endpoint.baseUrl))?.href
  const answer = [status && `HTTP ${status}`, moved ? `moved to ${bareUrl(moved)}` : words]
  const told = headers?.get('x-should-retry')
  return new ModelError(
    code,
    `${remedyFor(body, endpoint) ?? explain(code, endpoint)} It answered: ${answer.filter(Boolean).join(', ')}`,
    {
      ...refusalCause(code, words, JSON.stringify(body) ?? ''),
      status,
      retryAfterMs: headers && retryAfter(headers),
      retryable: told && code !== 'quota_spent' ? told === 'true' : undefined,
    },
  )
}

function codeOf({ status: http, body }: Refusal): ModelErrorCode {
  const text = typeof body === 'string' ? body : (JSON.stringify(body) ?? '')
  const isPage = text.trimStart().startsWith('<')
  const { type, code } = detailOf(body)
  const inner = Number(code) >= 400 && Number(code) < 600 ? Number(code) : undefined
  const named = statusOfType.get(String(code)) ?? statusOfType.get(String(type))
  // Under HTTP 200, only the body tells what kind of error it is.
  const status = http === undefined || http === 200 ? (inner ?? named ?? 500) : http

  if (throttle.test(text)) return freeQuota.test(text) ? 'quota_spent' : 'rate_limited'
  if (status === 402 || (!isPage && (quota.test(text) || noBalance.test(text))))
    return 'quota_spent'
  // Before overflow, since throttling is also worded as too many tokens.
  if (status === 429) return 'rate_limited'
  if (status === 401 || status === 403 || /api key not valid/i.test(text)) return 'auth_failed'
  if (status === 413 || (!isPage && overflow.test(text))) return 'context_overflow'
  // llama.cpp answers 500 to a schema that it will never take.
  if (status >= 400 && status <= 500 && badTool.test(wordsOf(body))) return 'bad_request'
  if (status >= 500 || status === 408 || status === 409) return 'server_error'
  if (!isPage && noModel.test(text)) return 'model_not_found'
  return isPage || status < 400 || status === 404 || status === 405 ? 'wrong_url' : 'bad_request'
}

/** Advice for the refusals whose usual advice would mislead. */
function remedyFor(body: unknown, { baseUrl }: Endpoint): string | undefined {
  const text = JSON.stringify(body) ?? ''
  const url = bareUrl(baseUrl)
  if (noBalance.test(text) && url.endsWith('/api/paas/v4'))
    return `${url} finds no balance for this key. Add some, or for a coding plan set the base URL to ${url.replace(/paas\/v4$/, 'coding/$&')}.`
  if (/anthropic-workspace-id is required/i.test(text))
    return 'This key needs the id of a workspace. Set the header anthropic-workspace-id (ANTHROPIC_WORKSPACE_ID for the taploop command).'
  if (/more credits, or fewer max_tokens/i.test(text))
    return `The credit at ${url} does not cover the longest reply. Add more, or lower maxOutputTokens.`
  return undefined
}

function explain(code: ModelErrorCode, endpoint: Endpoint): string {
  const { model, provider, apiKey } = endpoint
  const url = bareUrl(endpoint.baseUrl)
  switch (code) {
    case 'auth_failed':
      if (!apiKey && clouds.has(provider))
        return `${url} refused the credentials. Sign in again, and check that they may use "${model}".`
      return apiKey
        ? `${url} refused the API key. Check the key, and that it may use "${model}".`
        : `${url} refused access. Set an API key for it.`
    case 'model_not_found':
      return `${url} has no model "${model}". Check the model's name.`
    case 'wrong_url': {
      if (clouds.has(provider)) return `${url} does not answer as ${provider}. Check its address.`
      const form = provider === 'anthropic' ? 'does not end' : 'usually ends'
      return `${url} does not answer as a model server. Check the base URL: for ${provider} it ${form} in /v1.`
    }
    case 'rate_limited':
      return `${url} is limiting the rate of requests. Wait, then try again.`
    case 'quota_spent':
      return `The quota or credit at ${url} is spent. Add more, or use another key.`
    case 'context_overflow':
      return `The conversation is too long for "${model}" at ${url}. Shorten it, or start a new session.`
    case 'server_error':
      return `${url} failed to answer. Try again in a while.`
    default:
      return `${url} refused the request. Check the settings of "${model}".`
  }
}

/** The object that describes an error, however the server wrapped it. */
function detailOf(body: unknown): Record<string, unknown> {
  if (Array.isArray(body)) return detailOf(body[0])
  if (typeof body !== 'object' || body === null) return { message: body }
  return 'error' in body && typeof body.error === 'object' ? detailOf(body.error) : { ...body }
}

function wordsOf(body: unknown): string {
  const { message, msg, detail, error, metadata } = detailOf(body)
  const words = message ?? msg ?? detail ?? error ?? body ?? ''
  // A router says only that its provider failed, and passes that provider's words on beside it.
  const upstream = (metadata as { raw?: unknown } | undefined)?.raw
  const text = typeof words === 'string' ? words : JSON.stringify(words)
  return typeof upstream === 'string' ? `${text}: ${upstream}` : text
}

function retryAfter(headers: Headers): number | undefined {
  const after = headers.get('retry-after') || undefined
  const waits = [
    Number(headers.get('retry-after-ms') || undefined),
    Number(after) * 1000,
    Date.parse(after ?? '') - Date.now(),
  ]
  const wait = waits.find(Number.isFinite)
  return wait === undefined ? undefined : Math.max(0, wait)
}

/** A successful answer that is no stream of events. */
export function noStreamError(
  status: number,
  headers: Headers,
  body: string,
  endpoint: Endpoint,
): ModelError {
  const parsed = parseJson(body)
  if (typeof parsed === 'object' && parsed !== null && 'error' in parsed)
    return refusalError({ status, headers, body: parsed }, endpoint)
  const type = headers.get('content-type') ?? 'no content type'
  const answer = `HTTP ${status} with ${type.includes('html') ? 'an HTML page' : type}`
  const message = `${explain('wrong_url', endpoint)} It answered: ${answer}, not an event stream.`
  return new ModelError('wrong_url', message, { status })
}

const causes: readonly (readonly [RegExp, advice: string, retryable: boolean])[] = [
  [/ECONNREFUSED/, 'Check the base URL, and that the server is running.', true],
  [/ENOTFOUND/, 'Check the host name in the base URL.', false],
  [
    /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/,
    'Its certificate is not trusted: check the base URL, or name its CA in NODE_EXTRA_CA_CERTS.',
    false,
  ],
  [/ERR_SSL|EPROTO/, 'Check whether the base URL should start with http or https.', false],
]

/** A request that got no answer at all. */
export function connectionError(error: unknown, { baseUrl }: Endpoint): ModelError {
  let root = error as NodeJS.ErrnoException
  while (root.cause instanceof Error) root = root.cause
  if (root instanceof ModelError) return root
  const reason = root.code ?? messageOf(root)
  const [, advice = 'Check the base URL and the network.', retryable] =
    causes.find(([pattern]) => pattern.test(reason)) ?? []
  const message = `Could not reach ${bareUrl(baseUrl)} (${reason}). ${advice}`
  return new ModelError('connection_failed', message, { retryable })
}
