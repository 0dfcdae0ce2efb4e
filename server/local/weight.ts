/** An empty object is two bytes of JSON, and far more of memory. */
const bytesPerValue = 32

/** About how many bytes of memory a JSON value takes. */
export function weightOf(value: unknown): number {
  if (typeof value === 'string') return bytesPerValue + value.length
  if (typeof value !== 'object' || value === null) return bytesPerValue
  let sum = bytesPerValue
  if (Array.isArray(value)) for (const item of value) sum += weightOf(item)
  else for (const [key, item] of Object.entries(value)) sum += key.length + weightOf(item)
  return sum
}
