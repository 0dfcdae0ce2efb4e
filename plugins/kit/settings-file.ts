import type { ParseError } from 'jsonc-parser'
import { type JsonObject, TaploopError } from 'taploop'
import { decodeText } from './text.ts'

const version = 1

/**
 * Reads a settings file: a JSON object, in which comments and trailing commas are allowed.
 * An error names the line, and never quotes it, since it may hold a key. In another program's file,
 * which is not `versioned`, the key `version` is one like any other.
 */
export async function parseSettings(
  bytes: Uint8Array,
  path: string,
  { versioned = true } = {},
): Promise<JsonObject> {
  const { parse, printParseErrorCode, visit } = await import('jsonc-parser')
  const refuse = (problem: string): never => {
    throw new TaploopError('invalid_settings', `${path} ${problem}`)
  }
  const text = decodeText(bytes, path)
  const errors: ParseError[] = []
  const value = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {}
  for (const { error, offset } of errors) {
    const line = text.slice(0, offset).split('\n').length
    const words = printParseErrorCode(error)
      .replace(/\B[A-Z]/g, ' $&')
      .toLowerCase()
    refuse(`is not valid JSON at line ${line}: ${words}. Fix that line.`)
  }
  // A second "permissions" would otherwise drop the first one's deny rules in silence.
  const keys = new Set<string>()
  visit(text, {
    onObjectProperty(key, _offset, _length, line, _column, pathOf) {
      const whole = JSON.stringify([...pathOf(), key])
      if (keys.has(whole)) refuse(`has "${key}" a second time at line ${line + 1}. Merge the two.`)
      keys.add(whole)
    },
  })
  if (typeof value !== 'object' || Array.isArray(value)) refuse('must hold a JSON object: { … }.')
  const { $schema: _schema, ...written } = value
  if (!versioned) return written
  const { version: found = version, ...settings } = written
  if (found !== version)
    refuse(`has version ${JSON.stringify(found)}, and this Taploop reads version ${version}.`)
  return settings
}
