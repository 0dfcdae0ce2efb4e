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

/** The JSON of a value. Throws if that would not give the value back, as for a Date, a Map or NaN. */
export function plainJsonOf(value: unknown): string {
  return JSON.stringify(value, function (this: Record<string, unknown>, key, converted: unknown) {
    const own = this[key]
    // In a list, `undefined` would come back as `null`.
    const isAbsent = own === undefined && !Array.isArray(this)
    if (isAbsent || isJsonItself(own)) return converted
    const kind =
      typeof own === 'number' || own === undefined
        ? own
        : `of the type ${Object(own).constructor?.name}`
    throw new Error(`${key ? `"${key}"` : 'it'} is ${kind}`)
  })
}

function isJsonItself(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value)
  if (typeof value !== 'object') return ['string', 'boolean'].includes(typeof value)
  return value === null || Array.isArray(value) || isPlainObject(value)
}

/** A copy that can be spread. A spread alone would drop a class's methods, and what is not enumerable. */
export function boundCopy<Value extends object>(value: Value): Value {
  const copy = {}
  for (let from: object | null = value; from; from = Object.getPrototypeOf(from))
    for (const key of Reflect.ownKeys(from).filter(key => !(key in copy))) {
      const field: unknown = Reflect.get(value, key)
      Reflect.set(copy, key, typeof field === 'function' ? field.bind(value) : field)
    }
  return copy as Value
}
