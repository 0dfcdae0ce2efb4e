export function mean(numbers) {
  return numbers.reduce((sum, number) => sum + number, 0) / numbers.length
}

export function median(numbers) {
  const sorted = [...numbers].sort()
  const middle = Math.floor(sorted.length / 2)
  return sorted.length % 2 === 1 ? sorted[middle] : mean(sorted.slice(middle - 1, middle + 1))
}
