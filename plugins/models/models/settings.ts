import type { JsonObject } from 'taploop'
import type { ModelInfo, ModelOptions, Quirks } from 'taploop/kit'
import { basicToken, objectSchema, schemaProblem } from 'taploop/kit'
import {
  arePlainHeaders,
  clouds,
  efforts,
  namedProviders,
  protocolOf,
  takesCacheControl,
  vendorOf,
  writtenField,
} from 'taploop/kit/models'
import type { Model } from './registry.ts'

type Options = Readonly<Record<string, ModelOptions | undefined>>

const flag = { type: 'boolean' }
const count = { type: 'integer', minimum: 1 }
const dollars = { type: 'number', minimum: 0 }
const rates = { input: dollars, output: dollars, cacheRead: dollars, cacheWrite: dollars }

const quirks: { readonly [Key in keyof Quirks]-?: JsonObject } = {
  finishMarker: flag,
  body: { type: 'object' },
  efforts: objectSchema(Object.fromEntries(efforts.map(level => [level, { type: 'object' }]))),
  limitField: { enum: ['max_tokens', 'max_completion_tokens'] },
  reasoning: { enum: ['kept', 'always', 'never'] },
  thoughtSignatures: flag,
  shortIds: flag,
  streamOptions: flag,
  cacheControl: flag,
}
/** The quirks of the built-in adapters that do not have them all. */
const quirksByProvider = new Map([
  ['anthropic', ['body', 'efforts', 'finishMarker']],
  ['openai', ['body']],
])
const properties: { readonly [Key in keyof ModelOptions]-?: JsonObject } = {
  provider: { type: 'string', minLength: 1 },
  model: { type: 'string', minLength: 1 },
  // It may be a function, for which JSON Schema has no type.
  apiKey: {},
  baseUrl: { type: 'string' },
  // It becomes part of a host's name.
  region: { type: 'string', pattern: '^[a-z0-9-]+$' },
  project: { type: 'string', minLength: 1 },
  contextWindow: count,
  maxOutputTokens: count,
  headers: { type: 'object', additionalProperties: { type: 'string' } },
  promptCache: { enum: [true, false, '1h'] },
  webSearch: flag,
  effort: { enum: efforts },
  proxy: { type: 'string' },
  price: objectSchema(
    {
      ...rates,
      search: dollars,
      above: objectSchema({ tokens: count, ...rates }, 'tokens', 'input', 'output'),
    },
    'input',
    'output',
  ),
  images: flag,
  quirks: objectSchema(quirks),
}
const model = objectSchema(properties, 'provider', 'model')

/** The JSON Schema of the options. */
export const schema: JsonObject = {
  type: 'object',
  properties: { main: model, quick: model },
  additionalProperties: model,
}

/** Says what is wrong with the options, if anything. It never quotes a value. */
export function optionsProblem(options: Options): string | undefined {
  if (typeof options?.provider === 'string')
    return 'each model needs a name, as in { main: { provider, model } }'
  // The schema lets only a name that it knows be undefined.
  const given = options?.constructor === Object ? Object.fromEntries(defined(options)) : options
  return (
    schemaProblem(schema, given) ??
    defined(options)
      .map(
        ([name, settings]) =>
          settingsProblem(name, settings) ??
          quirksProblem(name, settings) ??
          featuresProblem(name, settings),
      )
      .find(Boolean)
  )
}

function defined(options: Options): [string, ModelOptions][] {
  return Object.entries(options).filter(
    (pair): pair is [string, ModelOptions] => pair[1] !== undefined,
  )
}

function settingsProblem(name: string, settings: ModelOptions): string | undefined {
  const { baseUrl, headers = {} } = settings
  const apiKey = trimmed(settings.apiKey)
  if (!['undefined', 'string', 'function'].includes(typeof apiKey))
    return `"${name}.apiKey" must be string, or a function; only a person's own settings.json can name a command`
  if (typeof apiKey === 'string' && /[^ -~]/.test(apiKey))
    return `"${name}.apiKey" has a line break or another character that no key has; copy it again`
  const stray = (['region', 'project'] as const).find(
    key => settings[key] !== undefined && !clouds.get(settings.provider)?.takes.includes(key),
  )
  if (stray) return `"${name}.${stray}" does not apply to ${settings.provider}; remove it`
  if (!arePlainHeaders(headers))
    return `"${name}.headers" must have plain names, and values of one line of ASCII`
  if (settings.proxy !== undefined && !/^https?:$/.test(URL.parse(settings.proxy)?.protocol ?? ''))
    return `"${name}.proxy" must be a URL that starts with http:// or https://; SOCKS is not supported`
  if (baseUrl === undefined) return undefined
  if (!/^https?:$/.test(URL.parse(baseUrl)?.protocol ?? ''))
    return `"${name}.baseUrl" must be a URL that starts with http:// or https://`
  if (apiKey && basicToken(baseUrl))
    return `"${name}" has both an apiKey and a user in its baseUrl, and only one can be sent`
  return undefined
}

function quirksProblem(name: string, { provider, quirks = {} }: ModelOptions): string | undefined {
  const taken = quirksByProvider.get(protocolOf(provider))
  const [ignored] =
    Object.entries(quirks).find(([key, value]) => value !== undefined && !taken?.includes(key)) ??
    []
  if (taken && ignored)
    return `"${name}.quirks.${ignored}" does not apply to ${provider}, which takes only ${taken.join(', ')}; remove it`
  const added = [quirks.body, ...Object.values(quirks.efforts ?? {})]
  const clash = writtenField(provider, Object.assign({}, ...added))
  return clash && `"${name}.quirks" cannot set the field "${clash}", which the adapter writes`
}

/** An adapter of the user's own may have either. */
function featuresProblem(name: string, options: ModelOptions): string | undefined {
  const settings = { ...options, apiKey: undefined }
  const { provider, promptCache, webSearch } = settings
  const isChat = provider === 'openai-compatible' || Object.hasOwn(namedProviders, provider)
  if (webSearch && isChat && vendorOf(settings) !== 'openrouter')
    return `"${name}.webSearch" does not apply to ${provider}, which has no search that Taploop can use; remove it`
  if (
    promptCache === '1h' &&
    (isChat || protocolOf(provider) === 'openai') &&
    !takesCacheControl(settings)
  )
    return `"${name}.promptCache" can be "1h" only for Anthropic's models; remove it`
  return undefined
}

/** A key that was read from a file often ends in a newline. */
const trimmed = (apiKey: ModelOptions['apiKey']): ModelOptions['apiKey'] =>
  typeof apiKey === 'string' ? apiKey.trim() || undefined : apiKey

/** Frozen copies, with keys trimmed. */
export function settled(options: Options): Map<string, ModelOptions> {
  const configured = new Map<string, ModelOptions>()
  for (const [name, { apiKey, ...settings }] of defined(options))
    configured.set(name, Object.freeze({ ...structuredClone(settings), apiKey: trimmed(apiKey) }))
  return configured
}

/** What other plugins may know of a model: its settings, filled in with what is known of it. */
export function infoOf(model: Model | undefined): ModelInfo | undefined {
  if (!model) return undefined
  const { contextWindow, images, price } = model.profile.facts
  return { ...model.shown, contextWindow, images, price }
}
