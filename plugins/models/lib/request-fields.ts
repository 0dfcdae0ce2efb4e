import { type JsonObject, type ModelRequest, type Prompt, TaploopError } from 'taploop'
import { isObject } from 'taploop/kit'
import { protocolOf } from './clouds.ts'
import { mergeFields } from './json.ts'

const knownFields: Record<keyof ModelRequest, true> = {
  system: true,
  tools: true,
  messages: true,
  model: true,
  effort: true,
  maxOutputTokens: true,
  temperature: true,
  headers: true,
  providerFields: true,
  purpose: true,
  signal: true,
  onDelta: true,
  conversation: true,
  cachePoints: true,
}

/** A field that the adapter writes itself, if these have one. */
export function writtenField(provider: string, fields: JsonObject = {}): string | undefined {
  const ofResponses = protocolOf(provider) === 'openai' ? ['input', 'instructions', 'store'] : []
  return ['model', 'messages', 'system', 'tools', 'stream', ...ofResponses].find(
    field => field in fields,
  )
}

/** Whether these can be sent as they are. A line break in a value would start another header. */
export function arePlainHeaders(headers: unknown): boolean {
  const isPlain = ([name, value]: [string, unknown]): boolean =>
    /^[\w-]+$/.test(name) && typeof value === 'string' && !/[^ -~]/.test(value)
  return isObject(headers) && Object.entries(headers).every(isPlain)
}

/** A plugin that has set a field must not believe that it was sent, if it cannot be. */
export function checkFields(request: ModelRequest, provider: string): void {
  const problem = problemWith(request, provider)
  if (problem) throw new TaploopError('invalid_request', `A plugin ${problem}.`)
}

function problemWith(request: ModelRequest, provider: string): string | undefined {
  const { temperature = 0, headers = {}, providerFields = {} } = request
  for (const [field, value] of Object.entries(request))
    if (value !== undefined && !Object.hasOwn(knownFields, field))
      return `added "${field}" to the request, and this adapter does not send it. If the provider takes it, put it in providerFields`
  if (!(Number.isFinite(temperature) && temperature >= 0))
    return "set the request's temperature to something other than a number from 0"
  if (!arePlainHeaders(headers))
    return "set a request's header that has no plain name, or whose value is not one line of ASCII"
  if (!isObject(providerFields)) return 'set providerFields to something other than an object'
  const written = writtenField(provider, providerFields)
  return written && `set "${written}" in providerFields, which the adapter writes`
}

/** An adapter's settings for a request, with what plugins have set over them. */
export function withRequestFields(
  settings: JsonObject,
  { temperature, providerFields }: Prompt,
): JsonObject {
  return mergeFields(
    temperature === undefined ? settings : { ...settings, temperature },
    providerFields,
  )
}
