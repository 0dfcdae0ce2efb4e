import type { JsonObject } from 'taploop'

/** Whether a value is a JSON object. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Whether a value is an object that no class made. */
export function isPlainObject(value: unknown): value is JsonObject {
  // Each realm has an `Object.prototype` of its own.
  return isObject(value) && !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value)
}
