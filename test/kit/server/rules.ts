import { imageMeta } from 'image-meta'
import type { Json } from 'taploop'

/** Thrown by a check, to answer with an error. */
export class Refused extends Error {
  readonly status: number
  readonly code: string | undefined

  constructor(message: string, status = 400, code?: string) {
    super(message)
    this.status = status
    this.code = code
  }
}

/** Refuses the request with a 400 unless the condition holds. */
export function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Refused(message)
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function matches(value: unknown, pattern: RegExp): boolean {
  return typeof value === 'string' && pattern.test(value)
}

/** The first field of an object that is not among the space-separated `known`. */
export function unknownField(value: object, known: string): string | undefined {
  const names = known.split(' ')
  return Object.keys(value).find(name => !names.includes(name))
}

/** Whether the bytes are UTF-8 JSON of an object, with no lone surrogate in any string. */
export function isWellFormedJson(raw: Uint8Array): boolean {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(raw)
    // In UTF-8 only an escape can give a surrogate, and a reviver is slow.
    if (!/\\ud[89a-f]/i.test(text)) return isObject(JSON.parse(text))
    return isObject(
      JSON.parse(text, (key, value) => {
        demand(key.isWellFormed() && (typeof value !== 'string' || value.isWellFormed()), '')
        return value
      }),
    )
  } catch {
    return false
  }
}

/** Whether a tool's schema has a union or intersection at its root. */
export function combinesAtRoot(schema: object): boolean {
  return ['anyOf', 'oneOf', 'allOf'].some(keyword => keyword in schema)
}

/** What base64 data really is, if it is an image of a kind that providers take. */
export function sniffImage(data: string): { mediaType: string; side: number } | undefined {
  try {
    const { type = '', width = 0, height = 0 } = imageMeta(Buffer.from(data, 'base64'))
    if (!['png', 'jpg', 'gif', 'webp'].includes(type)) return undefined
    return { mediaType: `image/${type.replace('jpg', 'jpeg')}`, side: Math.max(width, height) }
  } catch {
    return undefined
  }
}

/** Four bytes a token. An image counts as 1,000, whatever its size. */
export function countTokens(value: Json): number {
  const isImage = (part: unknown): boolean =>
    isObject(part) && matches(part.type, /^(input_)?image(_url)?$/)
  const plain = JSON.stringify(value)
  const text = /"type":"(input_)?image/.test(plain)
    ? JSON.stringify(value, (_key, part) => (isImage(part) ? ' '.repeat(4000) : part))
    : plain
  return Math.ceil(Buffer.byteLength(text) / 4)
}

/** Refuses what a chat template that demands alternating roles refuses. */
export function checkAlternation(messages: readonly { readonly role: string }[]): void {
  demand(
    messages.every(({ role }, index) => role === 'tool' || role !== messages[index - 1]?.role),
    'Conversation roles must alternate user/assistant/user/assistant/...',
  )
}
