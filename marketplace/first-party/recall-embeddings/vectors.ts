/** The cosine of two vectors of length 1. */
export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number)
  return sum
}

/** The direction of these vectors' sum, with length 1. */
export function direction(vectors: readonly Float32Array[]): Float32Array {
  const sum = new Float32Array(vectors[0]?.length ?? 0)
  for (const vector of vectors)
    for (let at = 0; at < sum.length; at++) sum[at] = (sum[at] as number) + (vector[at] as number)
  const length = Math.sqrt(dot(sum, sum))
  for (let at = 0; at < sum.length; at++) sum[at] = (sum[at] as number) / length
  return sum
}

/** Late interaction: how near each of a query's tokens is to its best match, on average. */
export function tokenSimilarity(
  query: readonly Float32Array[],
  passage: readonly Float32Array[],
): number {
  let sum = 0
  for (const wanted of query) sum += Math.max(0, ...passage.map(token => dot(wanted, token)))
  return sum / (query.length || 1)
}
