const units = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
] as const

/** A duration for people, such as `1.5 minutes`. */
export function formatDuration(ms: number): string {
  const [unit, size] = units.find(([, size]) => ms >= size) ?? ['millisecond', 1]
  const amount = Number((ms / size).toFixed(size === 1 ? 0 : 1))
  return `${amount} ${unit}${amount === 1 ? '' : 's'}`
}
