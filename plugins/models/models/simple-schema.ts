import type { Json, JsonObject } from 'taploop'
import { isObject, referredTo } from 'taploop/kit'

const types: readonly Json[] = ['string', 'number', 'integer', 'boolean', 'array', 'object']
/** Some servers have no way to say "any value". */
const anyValue = ['string', 'number', 'boolean', 'object']
/** The keywords that are put into words, so that the model still knows of them. */
const told = /^(pattern|format|default|enum|const|multipleOf|uniqueItems|(exclusiveM|m)(in|ax)\w+)$/
/** Writing out references and unions can multiply a schema's size. Past this, parts take any value. */
const maxParts = 2000

/**
 * A schema in the part of JSON Schema that every provider reads: one `type`, `description`,
 * `properties`, `required`, `items`, an `enum` of strings, and an `anyOf` that stands alone.
 */
export function simpleSchema(root: JsonObject): JsonObject {
  let parts = 0

  /** `within` are the references that lead here. One that comes again is not followed. */
  function flattened(given: unknown, within: Set<unknown>): JsonObject {
    if (!isObject(given) || parts++ > maxParts) return {}
    const { $ref, allOf, ...own } = given
    const follows = $ref && !within.has($ref)
    within.add($ref)
    const bases = [follows && referredTo($ref, root), ...listOf(allOf)]
    return [...bases.map(base => flattened(base, within)), own].reduce(merged)
  }

  function simple(given: unknown, outer: ReadonlySet<unknown>): JsonObject {
    const within = new Set(outer)
    const { anyOf, oneOf, ...schema } = flattened(given, within)
    const branches = listOf(anyOf ?? oneOf).filter(isObject)
    // Beside properties, a union says only which of them go together.
    const forms = schema.properties ? [] : branches.filter(({ type }) => type !== 'null')
    const options =
      forms.length > 0
        ? forms.map(form => simple(merged(schema, form), within))
        : typesOf(schema).map(type => typed(schema, type, within))
    const all = options.flatMap(option => option.anyOf ?? option)
    return all.length === 1 ? (all[0] as JsonObject) : { anyOf: all }
  }

  function typed(schema: JsonObject, type: Json, within: ReadonlySet<unknown>): JsonObject {
    const values = valuesOf(schema).filter(value => typeof value === 'string')
    const listed = type === 'string' && values.length > 0 && !values.includes('')
    const rest = Object.entries(schema)
      .filter(([key]) => told.test(key) && !(listed && /^(enum|const)$/.test(key)))
      .map(([key, value]) => `(${key}: ${JSON.stringify(value)})`)
    const description = [schema.description ?? [], rest].flat().join(' ')
    const base = { type, ...(description && { description }), ...(listed && { enum: values }) }
    if (type === 'array') {
      const tuple = listOf(schema.prefixItems ?? schema.items)
      return { ...base, items: simple(tuple.length > 0 ? { anyOf: tuple } : schema.items, within) }
    }
    if (type !== 'object' || !isObject(schema.properties)) return base
    const entries = Object.entries(schema.properties).filter(([, each]) => each !== false)
    const properties = Object.fromEntries(entries.map(([key, each]) => [key, simple(each, within)]))
    const required = entries
      .map(([key]) => key)
      .filter(key => listOf(schema.required).includes(key))
    return { ...base, properties, ...(required.length > 0 && { required }) }
  }

  return simple({ properties: {}, ...root, type: 'object' }, new Set())
}

function merged(under: JsonObject, over: JsonObject): JsonObject {
  const both = under.properties &&
    over.properties && { properties: { ...Object(under.properties), ...Object(over.properties) } }
  const required = [...listOf(under.required), ...listOf(over.required)]
  return { ...under, ...over, ...Object(both), required }
}

function typesOf(schema: JsonObject): readonly Json[] {
  const { type, properties, items } = schema
  const implied = properties
    ? 'object'
    : items
      ? 'array'
      : valuesOf(schema).map(each => typeof each)
  const named = [type ?? implied].flat().filter(each => types.includes(each))
  return named.length > 0 ? [...new Set(named)] : anyValue
}

function valuesOf(schema: JsonObject): readonly Json[] {
  return schema.const === undefined ? listOf(schema.enum).filter(v => v !== null) : [schema.const]
}

function listOf(value: Json | undefined): readonly Json[] {
  return Array.isArray(value) ? value : []
}
