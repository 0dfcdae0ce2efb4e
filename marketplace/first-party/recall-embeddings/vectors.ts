/** Vectors of one size, a multiple of four, one after the other, with a byte for each number. */
export interface Vectors {
  readonly count: number
  readonly values: Int8Array
}

/** The length of a vector. Few of its numbers are then too large for a byte. */
const length = 400

/** For each group of vectors, the direction of its sum. */
export function pack(groups: readonly (readonly Float32Array[])[]): Vectors {
  const size = 4 * Math.ceil((groups[0]?.[0]?.length ?? 0) / 4)
  const values = new Int8Array(groups.length * size)
  for (const [index, group] of groups.entries()) {
    const sum = group.reduce((a, b) => a.map((value, at) => value + (b[at] as number)))
    const scale = length / Math.hypot(...sum)
    for (let at = 0; at < sum.length; at++)
      values[index * size + at] = Math.max(
        -127,
        Math.min(127, Math.round(scale * (sum[at] as number))),
      )
  }
  return { count: groups.length, values }
}

/** Late interaction: for each of a query's vectors, the cosine with the nearest of a passage's. */
export function nearest({ count, values: wanted }: Vectors, { values }: Vectors): number[] {
  const size = wanted.length / count
  const cosines: number[] = []
  for (let from = 0; from < wanted.length; from += size) {
    let best = 0
    for (let start = 0; start < values.length; start += size)
      best = Math.max(best, dot(wanted, from, values, start, size))
    cosines.push(best / length ** 2)
  }
  return cosines
}

/** A search spends most of its time here, and four at a time take a third less. */
function dot(a: Int8Array, inA: number, b: Int8Array, inB: number, size: number): number {
  let sum = 0
  for (let i = inA, j = inB; i < inA + size; i += 4, j += 4)
    sum +=
      (a[i] as number) * (b[j] as number) +
      (a[i + 1] as number) * (b[j + 1] as number) +
      (a[i + 2] as number) * (b[j + 2] as number) +
      (a[i + 3] as number) * (b[j + 3] as number)
  return sum
}
