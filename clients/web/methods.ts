import type { Awaitable, JsonObject } from 'taploop'
import { objectSchema } from 'taploop/kit'
import type { StoredKey } from 'taploop/server'

/** Something that a page asks for. It runs only for a login, with arguments that fit. */
export interface Method {
  readonly schema: JsonObject
  run(args: never, login: StoredKey): Awaitable<unknown>
}

/** By their names. */
export type Methods = Readonly<Record<string, Method>>

/** The schema of a name, an id or a path. */
export const text = { type: 'string', minLength: 1, maxLength: 4096 }

/** The schema of arguments: those that must be given, and those that may. */
export function takes(required: JsonObject = {}, optional: JsonObject = {}): JsonObject {
  return objectSchema({ ...required, ...optional }, ...Object.keys(required))
}
