import { type JsonObject, type Plugin, TaploopError } from 'taploop'
import { type Declarations, declarePlugin } from './declarations.ts'
import { schemaProblem } from './schema.ts'

/** A function from options to a plugin, which carries the JSON Schema of those options. */
export interface Configurable<Options> {
  (options?: Options): Plugin
  readonly pluginName: string
  readonly schema: JsonObject
}

/**
 * Defines a plugin with options. `properties` is the JSON Schema of each one; any other option,
 * or a wrong value, stops `createEngine` before `create` has seen it.
 */
export function configurable<Options extends object, State = unknown>(definition: {
  readonly name: string
  readonly properties?: { readonly [Key in keyof Options]-?: JsonObject }
  create(options: Partial<Options>): Omit<Plugin<State>, 'name'> & Declarations
}): Configurable<Options> {
  const { name, properties = {} } = definition
  const schema = { type: 'object', properties, additionalProperties: false }
  const factory = (options?: Options): Plugin => {
    const problem = options === undefined ? undefined : schemaProblem(schema, options)
    if (!problem) return declarePlugin({ name, ...definition.create(options ?? {}) })
    return { name, check: () => refuseOptions(name, problem) }
  }
  return Object.assign(factory, { pluginName: name, schema })
}

/** A plugin that stops `createEngine`, where every other mistake in composition is reported. */
export function misconfigured(name: string, message: string): Plugin {
  return {
    name,
    check() {
      throw new TaploopError('invalid_options', message)
    },
  }
}

/** For a plugin's `check`: refuses options that fit the schema, and are wrong all the same. */
export function refuseOptions(plugin: string, problem: string): never {
  throw new TaploopError('invalid_options', `The options of "${plugin}" are wrong: ${problem}.`)
}
