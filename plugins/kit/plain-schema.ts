import type { Json, JsonObject } from 'taploop'
import { isObject, isPlainObject } from './objects.ts'
import { compilesQuickly, Pattern } from './patterns.ts'

/** `true` if a value surely fits. `false` proves nothing. */
export type Fits = (value: unknown) => boolean

/** Gives `undefined` if the keyword's argument is malformed, or holds a schema that is not plain. */
type Keyword = (given: Json, schema: JsonObject) => Fits | undefined

const always: Fits = () => true
const isNumber = (value: unknown): value is number => typeof value === 'number'
const isString = (value: unknown): value is string => typeof value === 'string'
const has = (value: JsonObject, key: string): boolean =>
  Object.hasOwn(value, key) && value[key] !== undefined

const types = new Map<unknown, Fits>([
  ['string', isString],
  ['number', Number.isFinite],
  ['integer', Number.isInteger],
  ['boolean', value => typeof value === 'boolean'],
  ['null', value => value === null],
  ['array', Array.isArray],
  ['object', isObject],
])

/** A keyword says nothing of a value of another type. */
function only<Value>(applies: (value: unknown) => value is Value, fits: (value: Value) => boolean) {
  return (value: unknown): boolean => !applies(value) || fits(value)
}

function bound<Value>(
  applies: (value: unknown) => value is Value,
  fits: (value: Value, limit: number) => boolean,
): Keyword {
  return limit => (isNumber(limit) ? only(applies, value => fits(value, limit)) : undefined)
}

const whole = (checks: readonly (Fits | undefined)[]): checks is Fits[] => checks.every(Boolean)

function oneOrMore(checks: readonly (Fits | undefined)[]): Fits | undefined {
  if (checks.length === 0 || !whole(checks)) return undefined
  return checks.length > 1 ? value => checks.some(fits => fits(value)) : checks[0]
}

/** None of these negates, so to doubt a part can never make the whole pass. */
const keywords: Readonly<Record<string, Keyword>> = {
  $schema: given => (isString(given) ? always : undefined),
  title: given => (isString(given) ? always : undefined),
  description: given => (isString(given) ? always : undefined),
  format: given => (isString(given) ? always : undefined),
  default: () => always,
  type: given => oneOrMore([given].flat().map(name => types.get(name))),
  enum: given =>
    Array.isArray(given) && given.length > 0 ? value => given.includes(value) : undefined,
  anyOf: given => (Array.isArray(given) ? oneOrMore(given.map(plainCheck)) : undefined),
  minimum: bound(isNumber, (value, limit) => value >= limit),
  maximum: bound(isNumber, (value, limit) => value <= limit),
  exclusiveMinimum: bound(isNumber, (value, limit) => value > limit),
  // Lengths count code points, each of which takes one unit or two.
  minLength: bound(
    isString,
    (text, limit) => text.length >= 2 * limit || [...text].length >= limit,
  ),
  maxLength: bound(isString, (text, limit) => text.length <= limit),
  minItems: bound(Array.isArray, (list, limit) => list.length >= limit),
  maxItems: bound(Array.isArray, (list, limit) => list.length <= limit),
  pattern(given) {
    const pattern = isString(given) && compilesQuickly(given) ? new Pattern(given) : undefined
    return pattern && only(isString, text => pattern.quickTest(text) === true)
  },
  items(given) {
    const fits = plainCheck(given)
    // Unlike `every`, `findIndex` visits the holes of a sparse array.
    return fits && only(Array.isArray, list => list.findIndex(item => !fits(item)) < 0)
  },
  required: given =>
    Array.isArray(given) && given.every(isString)
      ? only(isObject, value => given.every(key => has(value, key)))
      : undefined,
  properties(given) {
    if (!isObject(given) || Object.hasOwn(given, '__proto__')) return undefined
    const keys = Object.keys(given)
    const checks = Object.values(given).map(plainCheck)
    if (!whole(checks)) return undefined
    return only(isObject, value =>
      keys.every((key, at) => !has(value, key) || checks[at]?.(value[key])),
    )
  },
  additionalProperties(given, { properties }) {
    const fits = plainCheck(given)
    const known = (key: string): boolean => isObject(properties) && Object.hasOwn(properties, key)
    return (
      fits && only(isObject, value => Object.keys(value).every(k => known(k) || fits(value[k])))
    )
  },
}

function allOf(checks: readonly (Fits | undefined)[]): Fits | undefined {
  if (!whole(checks)) return undefined
  const needed = checks.filter(fits => fits !== always)
  return needed.length > 1 ? value => needed.every(fits => fits(value)) : (needed[0] ?? always)
}

/**
 * A check for a schema that has only the commonest keywords. It keeps Ajv out of a cold start, which
 * would take twice as long. It passes nothing that Ajv would refuse. Any other schema gets none.
 */
export function plainCheck(schema: unknown): Fits | undefined {
  if (typeof schema === 'boolean') return () => schema
  if (!isPlainObject(schema)) return undefined
  return allOf(
    Object.entries(schema).map(([key, given]) =>
      Object.hasOwn(keywords, key) ? keywords[key]?.(given as Json, schema) : undefined,
    ),
  )
}
