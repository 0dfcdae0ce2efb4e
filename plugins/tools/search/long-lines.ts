import { head } from 'taploop/kit'

/** A longer line is cut. */
export const maxColumns = 500

/** How ripgrep ends a line that it has cut. */
export const cutByRipgrep = ' [... omitted end of long line]'

const [charsBefore, charsAfter, maxParts] = [80, 420, 3]
/** A match that starts this near to the end of a part does not count as shown. */
const margin = 60

/** More matches than the parts of a line can hold. */
export const maxStarts = maxParts * charsAfter + 1

/** The start of a line, as ripgrep prints it. */
export function preview(line: string): string {
  if (Buffer.byteLength(line) < maxColumns) return line
  return [...line.slice(0, 2 * maxColumns)].slice(0, maxColumns).join('') + cutByRipgrep
}

/** A line, or of a long one the parts around its first matches, each with its column for `Read`. */
export function aroundMatches(line: string, starts: readonly number[] = []): string {
  if (line.length <= maxColumns) return line
  const nextMatch = (from: number) => starts.find(start => start >= from)
  const parts: string[] = []
  let match = nextMatch(0)
  while (match !== undefined && parts.length < maxParts) {
    const start = head(line, Math.max(0, match - charsBefore)).length
    const end = head(line, match + charsAfter).length
    const [lead, trail] = [start > 0 ? '…' : '', end < line.length ? '…' : '']
    parts.push(`[column ${start + 1}] ${lead}${line.slice(start, end)}${trail}`)
    match = trail ? nextMatch(head(line, end - margin).length) : undefined
    // Engines differ on an empty match at the very end.
    if (match === line.length) match = undefined
  }
  if (match !== undefined) parts.push(`[more matches from column ${match + 1}]`)
  return parts.join(' ') || preview(line)
}

/** A character that Unicode keeps out of texts. ripgrep is asked to put it before each match. */
export const matchMark = '\uFDD0'

/** More than the parts of a line can hold, so the rest of the line is never shown. */
const maxMarks = 10_000

/** As `aroundMatches`, for a line with marks. In bytes, since an empty match may split a character. */
export function aroundMarks(marked: Buffer): string {
  const [mark, decoder] = [Buffer.from(matchMark), new TextDecoder()]
  const starts: number[] = []
  let line = ''
  for (let from = 0; starts.length < maxMarks; ) {
    const at = marked.indexOf(mark, from)
    line += decoder.decode(marked.subarray(from, at < 0 ? undefined : at), { stream: at >= 0 })
    if (at < 0) break
    starts.push(line.length)
    from = at + mark.length
  }
  return aroundMatches(line, starts)
}
