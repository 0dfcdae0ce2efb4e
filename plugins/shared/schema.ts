import { createRequire } from 'node:module'
import { unescape as decode } from 'node:querystring'
import type { Ajv, ErrorObject, ValidateFunction } from 'ajv'
import type { JsonObject } from 'taploop'
import { type Fits, plainCheck, regExp } from './plain-schema.ts'

/** Keyed weakly, so a schema's code goes when the schema does. It holds no data that was checked. */
const compiled = new WeakMap<JsonObject, ValidateFunction>()
const plain = new WeakMap<JsonObject, Fits | undefined>()

/** The Ajv for a schema's draft. It loads on first use, which most processes never come to. */
export function draftOf({ $schema }: JsonObject): typeof Ajv {
  const require = createRequire(import.meta.url)
  return /draft-0/.test(String($schema)) ? require('ajv') : require('ajv/dist/2020.js')
}

/** An Ajv keeps all it ever compiled, so each schema gets its own, without the slow meta-schema. */
function compile(schema: JsonObject): ValidateFunction {
  const Draft = draftOf(schema)
  const ajv = new Draft({
    code: { regExp },
    strict: false,
    meta: false,
    validateSchema: false,
    validateFormats: false,
    ownProperties: true,
    allErrors: true,
    verbose: true,
  })
  return ajv.compile(schema)
}

/** Says what is wrong with a value, if anything. It never quotes the value, which may be a key. */
export function schemaProblem(schema: JsonObject, value: unknown): string | undefined {
  if (!plain.has(schema)) plain.set(schema, plainCheck(schema))
  if (plain.get(schema)?.(value)) return undefined
  const validate = compiled.get(schema) ?? compile(schema)
  compiled.set(schema, validate)
  if (validate(value)) return undefined
  const problems = new Set(validate.errors?.map(describe))
  validate.errors = null
  return [...problems].slice(0, 5).join('; ')
}

function describe({ instancePath, keyword, params, message, parentSchema }: ErrorObject): string {
  const path = instancePath.slice(1).replaceAll('/', '.')
  const child = (name: string): string => `"${path ? `${path}.` : ''}${name}"`
  const subject = path ? `"${path}"` : 'the value'
  if (keyword === 'required') return `${child(params.missingProperty)} is missing`
  if (keyword === 'enum') return `${subject} must be one of ${params.allowedValues.join(', ')}`
  if (keyword !== 'additionalProperties') return `${subject} ${message}`
  const known = Object.keys(parentSchema?.properties ?? {}).join(', ') || 'none'
  return `${child(params.additionalProperty)} is unknown (known: ${known})`
}

/** What a `$ref` within the schema `root` points at. */
export function referredTo(ref: unknown, root: JsonObject): unknown {
  if (typeof ref !== 'string' || !ref.startsWith('#/')) return undefined
  return decode(ref.slice(2))
    .split('/')
    .map(key => key.replaceAll('~1', '/').replaceAll('~0', '~'))
    .reduce<unknown>((value, key) => (value as JsonObject | undefined)?.[key], root)
}
