import type { Json, JsonObject } from 'taploop'
import { type Bundle, schemaProblem } from 'taploop/kit'

/** The options that a bundle declares, by name. */
export type UserConfig = Readonly<Record<string, Option>>

interface Option {
  readonly type?: string
  readonly default?: Json
  readonly required?: boolean
  readonly sensitive?: boolean
  readonly multiple?: boolean
  readonly options?: Json[]
  readonly min?: number
  readonly max?: number
}

/** What a bundle's options come to. */
export interface Configured extends Required<Omit<Bundle, 'name'>> {
  /** The required ones that have no value. */
  readonly missing: readonly string[]
}

const flag = { type: 'boolean' }

/** The JSON Schema of `userConfig` in a manifest. */
export const userConfigSchema = {
  type: 'object',
  additionalProperties: {
    type: 'object',
    properties: {
      ...{ required: flag, sensitive: flag, multiple: flag },
      ...{ options: { type: 'array' }, min: { type: 'number' }, max: { type: 'number' } },
    },
  },
}

/** Checks the user's values, and makes variables of them and the defaults. Throws what is wrong. */
export function configure(declared: UserConfig, given: JsonObject = {}): Configured {
  const options = Object.entries(declared)
  const properties = Object.fromEntries(options.map(([key, option]) => [key, schemaOf(option)]))
  const problem = schemaProblem({ type: 'object', properties, additionalProperties: false }, given)
  if (problem && options.length === 0)
    throw new Error('it takes no options, since it has no userConfig')
  if (problem) throw new Error(`in its options, ${problem}.`)

  const variables: Record<string, string> = {}
  const [secrets, missing]: [string[], string[]] = [[], []]
  for (const [key, option] of options) {
    const value = [(Object.hasOwn(given, key) ? given[key] : option.default) ?? []].flat().join(',')
    if (option.required && value === '') missing.push(key)
    const names = [
      `user_config.${key}`,
      `CLAUDE_PLUGIN_OPTION_${key.replace(/\W/g, '_').toUpperCase()}`,
    ]
    for (const name of names) variables[name] = value
    if (option.sensitive) secrets.push(...names)
  }
  return { variables, secrets, missing }
}

function schemaOf({ type, multiple, options, min, max }: Option): JsonObject {
  const one = {
    type: type === 'number' || type === 'boolean' ? type : 'string',
    ...(options && { enum: options }),
    ...(min !== undefined && { minimum: min }),
    ...(max !== undefined && { maximum: max }),
  }
  return multiple ? { type: 'array', items: one } : one
}
