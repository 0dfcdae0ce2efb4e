import { dim, green, plain, red, type Style } from './style.ts'
import { fold } from './text.ts'

const hunkHeader = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/

/** The look of one line of a unified diff. */
export function diffStyle(line: string): Style {
  if (line.startsWith('@@')) return dim
  return line.startsWith('+') ? green : line.startsWith('-') ? red : plain
}

/** The lines of one file's diff, less the names at its top. */
function hunksOf(diff: string): string[] {
  const lines = diff.replace(/\n$/, '').split('\n')
  return lines.slice(
    Math.max(
      0,
      lines.findIndex(line => hunkHeader.test(line)),
    ),
  )
}

/** How many lines it adds and removes, as `+3 -1`. */
export function diffCounts(diff: string): string {
  const lines = hunksOf(diff)
  const tally = (sign: string, style: Style): string[] => {
    const { length } = lines.filter(line => line.startsWith(sign))
    return length > 0 ? [style(`${sign}${length}`)] : []
  }
  return [...tally('+', green), ...tally('-', red)].join(' ')
}

/** One file's diff, already safe, with line numbers. A long line goes on in rows with no number. */
export function diffRows(diff: string, width: number): string[] {
  let [old, next] = [0, 0]
  const numbered = hunksOf(diff).flatMap((line, index) => {
    const header = hunkHeader.exec(line)
    if (header) [old, next] = [Number(header[1]), Number(header[2])]
    if (header) return index === 0 ? [] : [{ number: '⋮', line: '' }]
    if (!/^[-+ ]/.test(line)) return [{ number: '', line: ` ${line}` }]
    const number = line.startsWith('-') ? old++ : next++
    if (line.startsWith(' ')) old++
    return [{ number: String(number), line }]
  })
  const digits = String(Math.max(old, next)).length
  return numbered.flatMap(({ number, line }) => {
    const style = diffStyle(line)
    return fold(line.slice(1), width - digits - 3).map((row, index) =>
      index === 0
        ? `${dim(number.padStart(digits))} ${style(`${line.charAt(0)} ${row}`)}`
        : `${' '.repeat(digits)} ${dim('↪')} ${style(row)}`,
    )
  })
}
