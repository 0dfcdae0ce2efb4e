import { TaploopError } from 'taploop'

const utf8 = new TextDecoder('utf-8', { fatal: true })

/** The text in UTF-8 bytes, less any BOM. Otherwise throws `not_utf8`, which starts with `name`. */
export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    const text = utf8.decode(bytes)
    // NUL is valid UTF-8, but no text has it, and UTF-16 is full of it.
    if (!text.includes('\0')) return text
  } catch {}
  throw new TaploopError('not_utf8', `${name} is not UTF-8 text. Save it as UTF-8.`)
}

const isLowSurrogate = (code: number): boolean => code >= 0xdc00 && code <= 0xdfff

/** At most the first `length` UTF-16 units of a text, never half a character. */
export function head(text: string, length: number): string {
  return text.slice(0, isLowSurrogate(text.charCodeAt(length)) ? length - 1 : length)
}

/** At most the last `length` UTF-16 units of a text, never half a character. */
export function tail(text: string, length: number): string {
  const start = Math.max(0, text.length - length)
  return text.slice(start > 0 && isLowSurrogate(text.charCodeAt(start)) ? start + 1 : start)
}

/** Keeps `limit` characters from both ends of a longer text, and says how many went. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text
  const start = head(text, Math.ceil(limit / 2))
  const end = tail(text, Math.floor(limit / 2))
  const omitted = text.length - start.length - end.length
  return `${start}\n[… ${omitted} characters left out …]\n${end}`
}
