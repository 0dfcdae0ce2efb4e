import type { Json, JsonObject, ToolSpec } from 'taploop'
import type { Functions } from './library.ts'

interface Schema {
  readonly type?: string | readonly string[]
  readonly description?: string
  readonly properties?: Readonly<Record<string, Schema>>
  readonly additionalProperties?: unknown
  readonly required?: readonly string[]
  readonly items?: Schema
  readonly enum?: readonly Json[]
  readonly const?: Json
  readonly anyOf?: readonly Schema[]
  readonly oneOf?: readonly Schema[]
}

const scalars = ['string', 'number', 'boolean', 'null']
const anyObject = { type: 'object', additionalProperties: true }
const anything = { oneOf: [{ type: scalars }, anyObject, { type: 'array' }] }

/** The tools, with schemas from which the library can make a grammar. */
export function functionsOf(tools: readonly ToolSpec[]): Functions | undefined {
  if (tools.length === 0) return undefined
  return Object.fromEntries(
    tools.map(({ name, description, inputSchema }) => [
      name,
      { description, params: shapeOf({ ...inputSchema, type: 'object' }) },
    ]),
  )
}

/**
 * A schema's shape alone. The library reads a keyword that it does not know as "only null", and
 * spells out each limit on length. The engine checks a call against the whole schema afterwards.
 */
function shapeOf(schema: Schema | undefined): JsonObject {
  const { type, description, properties, required = [], items } = Object(schema) as Schema
  const said = description === undefined ? {} : { description }
  const values = schema?.const === undefined ? schema?.enum : [schema.const]
  if (values?.every(value => value === null || typeof value !== 'object'))
    return { enum: values, ...said }
  if (typeof type === 'object')
    return { oneOf: type.map(each => shapeOf({ ...schema, type: each })), ...said }
  if (type === 'array') return { type, items: shapeOf(items), ...said }
  // With no names but these, the grammar would allow only `{}` for a map.
  const isMap = schema?.additionalProperties && Object.keys(properties ?? {}).length === 0
  if (properties && !isMap && (type ?? 'object') === 'object') {
    // The grammar demands every property, so null stands for one that is left out.
    const shapes = Object.entries(properties).map(([name, each]) => [
      name,
      required.includes(name) ? shapeOf(each) : orNull(shapeOf(each)),
    ])
    return { type: 'object', properties: Object.fromEntries(shapes), ...said }
  }
  if (type === 'object') return { ...anyObject, ...said }
  if (type) return { type, ...said }
  const options = schema?.anyOf ?? schema?.oneOf
  return { ...(options ? { oneOf: options.map(shapeOf) } : anything), ...said }
}

function orNull({ description, ...shape }: JsonObject): JsonObject {
  return { oneOf: [{ type: 'null' }, shape], ...(description !== undefined && { description }) }
}

/** A call's input without the nulls that stand for optional properties. */
export function withoutUnused<Value extends Json>(value: Value, schema?: Schema): Value {
  const options = (schema?.type ? undefined : (schema?.anyOf ?? schema?.oneOf)) ?? [schema]
  if (Array.isArray(value)) {
    const items = options.find(option => option?.items)?.items
    return value.map(each => withoutUnused(each, items)) as Json as Value
  }
  if (value === null || typeof value !== 'object') return value
  const keys = `${Object.keys(value).sort()}`
  const { properties, required = [] } =
    options.find(option => `${Object.keys(option?.properties ?? {}).sort()}` === keys) ?? {}
  if (!properties) return value
  const kept = Object.entries(value)
    .filter(([name, each]) => each !== null || required.includes(name))
    .map(([name, each]) => [name, withoutUnused(each as Json, properties[name])])
  return Object.fromEntries(kept)
}
