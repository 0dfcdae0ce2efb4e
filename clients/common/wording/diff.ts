/** A line of a diff, or a gap between its hunks. */
export interface DiffLine {
  readonly kind: 'added' | 'removed' | 'same' | 'gap'
  readonly number?: number
  readonly text: string
}

const kinds: Record<string, DiffLine['kind']> = { '+': 'added', '-': 'removed', ' ': 'same' }
const hunkHeader = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/
/** A line of either version, not the name of one, that ends with a line feed alone. */
const endsWithLf = /\n(?!\+\+\+ |--- )[-+ ][^\n]*(?<!\r)\n(?!\\)/

/** Whether a diff was so long that it came without its middle. */
export function isAbridged(diff: string): boolean {
  return /^\[… \d+ characters left out …\]$/m.test(diff)
}

/** A diff to read. A carriage return stays only where lines differ in having one. */
export function diffText(diff: string): string {
  return (endsWithLf.test(diff) ? diff : diff.replaceAll('\r\n', '\n')).replace(/\n$/, '')
}

/** The lines of one file's diff, less the names at its top. After a cut, numbers are unknown. */
export function diffLines(diff: string): DiffLine[] {
  const lines = diffText(diff).split('\n')
  const first = lines.findIndex(line => hunkHeader.test(line))
  let at: { removed: number; added: number } | undefined
  return lines.slice(Math.max(0, first)).flatMap((line, index): DiffLine[] => {
    const header = hunkHeader.exec(line)
    if (header) {
      at = { removed: Number(header[1]), added: Number(header[2]) }
      return index === 0 ? [] : [{ kind: 'gap', text: '⋯' }]
    }
    const kind = kinds[line.charAt(0)]
    if (!kind) {
      if (!line.startsWith('\\')) at = undefined
      return [{ kind: 'gap', text: line }]
    }
    const number = kind === 'removed' ? at?.removed : at?.added
    if (at && kind !== 'added') at.removed++
    if (at && kind !== 'removed') at.added++
    return [{ kind, number, text: line.slice(1) }]
  })
}

/** How many lines a diff adds and removes, less a count of none. */
export type DiffCounts = readonly { readonly kind: 'added' | 'removed'; readonly count: number }[]

/** Counts the lines of all its files, with those that an abridged diff says it lacks. */
export function diffCounts(diff: string): DiffCounts {
  const hunks = diffFiles(diff).map(file => file.diff)
  const lines = diffLines(hunks.join(''))
  const gaps = [...diff.matchAll(/^\\ Left out: \+(?<added>\d+) -(?<removed>\d+)$/gm)]
  return (['added', 'removed'] as const)
    .map(kind => {
      const shown = lines.filter(line => line.kind === kind).length
      return { kind, count: gaps.reduce((sum, { groups }) => sum + Number(groups?.[kind]), shown) }
    })
    .filter(({ count }) => count > 0)
}

const fileHeader = /^(?:diff .*\r?\n(?:[a-z].*\r?\n){0,6})?--- (.*)\r?\n\+\+\+ (.*)\r?\n(?=@@ )/m

/** A diff that may cover several files, file by file. What comes before the first has no `path`. */
export function diffFiles(diff: string): { path?: string; diff: string }[] {
  const [start = '', ...rest] = diff.split(fileHeader)
  const files: { path?: string; diff: string }[] = start ? [{ diff: start }] : []
  for (let at = 0; at < rest.length; at += 3) {
    const [before = '', after = '', hunks = ''] = rest.slice(at, at + 3)
    const name = after.startsWith('/dev/null') ? before : after
    files.push({ path: name.replace(/^[ab]\/|\t.*/g, ''), diff: hunks })
  }
  return files
}
