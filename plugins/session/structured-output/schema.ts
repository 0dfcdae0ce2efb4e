import { type Json, type JsonObject, messageOf, TaploopError } from 'taploop'
import { checkSchema as checkUsable, clip, draftOf, schemaProblem } from 'taploop/kit'

const maxSchemaChars = 50_000
const maxProblemChars = 2000

/** Throws `invalid_schema` unless answers can be checked against this. */
export function checkSchema(schema: JsonObject): void {
  try {
    if (typeof schema !== 'object' || schema === null || Array.isArray(schema))
      throw new Error('it must be an object, such as { "type": "string" }')
    const { length } = JSON.stringify(schema)
    if (length > maxSchemaChars)
      throw new Error(`it has ${length} characters, and the limit is ${maxSchemaChars}`)
    const { $schema: _draft, ...rules } = schema
    const ajv = new (draftOf(schema))({ strict: false })
    if (!ajv.validateSchema(rules))
      throw new Error(ajv.errorsText(ajv.errors, { dataVar: 'schema' }))
    checkUsable(schema)
  } catch (cause) {
    const message = `The schema cannot be used: ${clip(messageOf(cause), maxProblemChars)}`
    throw new TaploopError('invalid_schema', message, { cause })
  }
}

/** What is wrong with a value, if anything. Throws `schema_timeout` if finding out takes too long. */
export function mismatch(schema: JsonObject, value: Json, timeoutMs: number): string | undefined {
  const problem = schemaProblem(schema, value, timeoutMs, { formats: true })
  return problem && clip(problem, maxProblemChars)
}
