import type { JsonObject } from 'taploop'
import { isObject } from 'taploop/kit'

/** JSON with every lone surrogate replaced, since providers refuse a body that has one. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value)
  if (!json.includes('\\ud')) return json
  // JSON.stringify escapes a surrogate only if it is alone. An escaped backslash is stepped over.
  return json.replace(/\\\\|\\ud[89a-f]../g, found => (found.length > 2 ? '\ufffd' : found))
}

/** The value of a JSON text, or `undefined` if it is none. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** Fields of a request over others. Objects merge one level deep, unless their `type`s differ. */
export function mergeFields(under: JsonObject = {}, over: JsonObject = {}): JsonObject {
  const fields = { ...under, ...over }
  for (const [name, upper] of Object.entries(over)) {
    const lower = under[name]
    if (!isObject(lower) || !isObject(upper)) continue
    if (!lower.type || !upper.type || lower.type === upper.type)
      fields[name] = { ...lower, ...upper }
  }
  return fields
}

const stringsAndNumbers = /"[^"\\]*(?:\\.[^"\\]*)*"?|\d[\d.e+-]*/gi

/** Parsing rounds a long integer in silence, and an id would then name something else. */
export function lostNumber(json: string): string | undefined {
  if (!/\d{16}|\de\+?\d{3}/i.test(json)) return undefined
  const isLost = (token: string): boolean =>
    /^\d+$/.test(token) ? String(Number(token)) !== token : Number(token) === Infinity
  const lost = json.match(stringsAndNumbers)?.find(isLost)
  return lost && `the number ${lost.slice(0, 40)} is too large to be held exactly`
}
