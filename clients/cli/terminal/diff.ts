import { type DiffCounts, diffLines } from '../../common/wording/index.ts'
import { dim, green, plain, red, type Style } from './style.ts'
import { fold } from './text.ts'

const signs = { added: '+', removed: '-', same: ' ', gap: ' ' }

/** The look of one line of a unified diff. */
export function diffStyle(line: string): Style {
  if (line.startsWith('@@')) return dim
  return line.startsWith('+') ? green : line.startsWith('-') ? red : plain
}

/** How many lines it adds and removes, as `+3 -1`. */
export function diffSummary(all: DiffCounts = []): string {
  const counts = all.map(({ kind, count }) => signs[kind] + count)
  return counts.map(text => diffStyle(text)(text)).join(' ')
}

/** One file's diff, already safe, with line numbers. A long line goes on in rows with no number. */
export function diffRows(diff: string, width: number): string[] {
  const lines = diffLines(diff)
  const digits = String(lines.reduce((most, { number = 0 }) => Math.max(most, number), 0)).length
  return lines.flatMap(({ kind, number = '', text }) => {
    const style = diffStyle(signs[kind])
    return fold(text, width - digits - 3, true).map((row, index) =>
      index === 0
        ? `${dim(String(number).padStart(digits))} ${style(`${signs[kind]} ${row}`)}`
        : `${' '.repeat(digits)} ${dim('↪')} ${style(row)}`,
    )
  })
}
