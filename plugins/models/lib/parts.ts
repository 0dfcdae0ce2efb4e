import { createHash } from 'node:crypto'
import type { CallPart, Content, JsonObject, Reply, Result, TextPart } from 'taploop'
import { isObject } from 'taploop/kit'
import { lostNumber, parseJson } from './json.ts'

/** Whether a part is text with something in it. Providers refuse even a single space. */
export function hasText(part: Content | Reply['content'][number]): boolean {
  return part.type === 'text' && /\S/.test(part.text)
}

export function textPart(text: string): TextPart {
  return { type: 'text', text }
}

/** The parts that a provider takes: no blank text, and a note for an image that it cannot read. */
export function sendable(content: readonly Content[]): Content[] {
  return content.flatMap(part => {
    if (part.type === 'text') return hasText(part) ? part : []
    if (part.data && /^image\/(png|jpeg|gif|webp)$/.test(part.mediaType)) return part
    return textPart('[An image was left out: it is no PNG, JPEG, GIF or WebP.]')
  })
}

/** A result's sendable parts, of which there is always one. */
export function resultContent({ status, content }: Result): Content[] {
  const parts = sendable(content)
  return parts.length > 0 ? parts : [textPart(status === 'ok' ? '(no output)' : `(${status})`)]
}

/**
 * Splits a result for a place that holds only text: what stays in it, and what must follow all
 * the results of its round.
 */
export function splitResult(result: Result, id: string): { kept: TextPart[]; moved: Content[] } {
  const parts = resultContent(result)
  const images = parts.filter(part => part.type === 'image')
  return {
    kept: parts.map(part => (part.type === 'text' ? part : textPart('[Image: see below.]'))),
    moved: images.length > 0 ? [textPart(`From the result of call ${id}:`), ...images] : [],
  }
}

/** An id of `length` letters and digits that depends on nothing but the given one. */
export function hashedId(id: string, length: number): string {
  const digest = createHash('sha256').update(id, 'utf16le').digest('base64')
  return digest.replace(/\W/g, '').slice(0, length)
}

/** A call id that every major provider takes: the id itself, if it can be. */
export function portableId(id: string): string {
  return /^[\w-]{1,40}$/.test(id) ? id : `call_${hashedId(id, 24)}`
}

/** Models make names up, and one that is illegal would get every later request refused. */
export function portableName(name: string): string {
  return name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed'
}

/** OpenAI and Gemini refuse an array without `items`. Empty ones allow the same values. */
export function withItems(schema: JsonObject): JsonObject {
  const complete = (value: unknown, areNames = false): unknown => {
    if (Array.isArray(value)) return value.map(each => complete(each))
    if (!isObject(value)) return value
    const entries = Object.entries(value).map(([key, each]) => {
      if (areNames) return [key, complete(each)]
      const isData = /^(const|default|enum|examples?)$/.test(key)
      return [key, isData ? each : complete(each, /^(properties|\$defs|definitions)$/.test(key))]
    })
    const lacks = value.items === undefined && [value.type].flat().includes('array')
    return { ...Object.fromEntries(entries), ...(lacks && { items: {} }) }
  }
  return complete(schema) as JsonObject
}

/** A streamed call. `cutOff` says that the reply hit its limit while this call was the last. */
export function callPart(id: string, name: string, json: string, cutOff: boolean): CallPart {
  const part = { type: 'call', id, name } as const
  if (!cutOff && /^\s*(null\s*)?$/.test(json)) return { ...part, input: {} }
  const parsed = parseJson(json)
  // Some servers encode the arguments twice.
  const input = typeof parsed === 'string' ? parseJson(parsed) : parsed
  if (isObject(input)) {
    const lost = lostNumber(typeof parsed === 'string' ? parsed : json)
    return { ...part, input, ...(lost && { invalid: `Not run: ${lost}. Send it as a string.` }) }
  }
  const invalid = cutOff
    ? 'Not run: the reply reached its output limit inside these arguments. Do it in smaller calls.'
    : 'Not run: the arguments were not a complete JSON object. Make the call again.'
  return { ...part, input: {}, invalid }
}
