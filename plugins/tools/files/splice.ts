import { runBounded } from 'taploop/kit'
import { newlinesIn } from 'taploop/kit/tools'
import { smallBytes } from 'taploop/kit/workspace'

/** A native search for so few characters is quick in any text. */
const maxAnchor = 64

/** One character for each byte, so that string methods work on a file without decoding it. */
export const bytewise = (text: string): string => Buffer.from(text).toString('latin1')

/** The text with every CRLF as LF. Offsets here count in this form unless they are called raw. */
export function withLf(text: string): string {
  return text.split('\r\n').join('\n')
}

/** One text to put in place of another. All texts have a character for each byte. */
interface Replacement {
  readonly raw: string
  readonly old: string
  readonly next: string
  /** Without it, two matches that overlap both count. */
  readonly all: boolean
  readonly maxMatches: number
  readonly maxBytes: number
}

/** The matches of a replacement, and what it makes of the file. */
interface Replaced<Contents> {
  /** The line of each match. There is one more than `maxMatches` if there are too many. */
  readonly lines: readonly number[]
  readonly mayBeInsideCharacter: boolean
  /** Missing if there are too many matches or bytes. */
  readonly result?: { readonly after: Contents; readonly replaces: string }
}

/** Works out a replacement among the lines that may match, in a thread if those are many. */
export async function replace(
  bytes: Buffer,
  terms: Omit<Replacement, 'raw'>,
): Promise<Replaced<Buffer>> {
  const { start, end } = rangeAround(bytes, terms.old)
  const [before, behind] = [bytes.subarray(0, start), bytes.subarray(end)]
  const maxBytes = terms.maxBytes - before.length - behind.length
  const job = { ...terms, raw: bytes.toString('latin1', start, end), maxBytes }
  const helpers = [
    withLf,
    occurrences,
    lineNumbers,
    isAfterLeadByte,
    linesAround,
    splice,
    rawOffsets,
    lineEndings,
  ]
  const size = job.raw.length + job.old.length + job.next.length
  // Only many matches make it more than one pass over its input.
  const mostMatches = job.all ? job.raw.length / job.old.length : 1
  const quickSize = mostMatches * (job.next.length + 16) <= 2 * smallBytes ? smallBytes : undefined
  const { lines, result, ...found } = await runBounded(replaced, job, {
    size,
    quickSize,
    helpers,
    heapMb: 512,
  })
  const skipped = newlinesIn(before)
  return {
    ...found,
    lines: lines.map(line => line + skipped),
    result: result && {
      ...result,
      after: Buffer.concat([before, Buffer.from(result.after, 'latin1'), behind]),
    },
  }
}

/** Whole lines that hold every match of `old`, and the line before them, for its ending. */
function rangeAround(bytes: Buffer, old: string): { start: number; end: number } {
  // Within a line, the file has the very same bytes, whatever its line endings are.
  const longest = old.split('\n', 100).reduce((a, b) => (b.trim().length > a.trim().length ? b : a))
  const anchor = Buffer.from(longest.slice(-maxAnchor), 'latin1')
  const first = bytes.indexOf(anchor)
  if (first < 0) return { start: 0, end: 0 }
  const last = bytes.includes(anchor, first + 1) ? bytes.lastIndexOf(anchor) : first
  const lineStart = (at: number): number => (at > 0 ? bytes.lastIndexOf(10, at - 1) + 1 : 0)
  const reach = 2 * old.length
  return {
    start: lineStart(lineStart(first - reach) - 1),
    end: bytes.indexOf(10, last + reach) + 1 || bytes.length,
  }
}

function replaced({ raw, old, next, all, maxMatches, maxBytes }: Replacement): Replaced<string> {
  const text = withLf(raw)
  const starts = occurrences(text, old, !all, maxMatches + 1)
  const found = {
    lines: lineNumbers(text, starts),
    mayBeInsideCharacter: starts.some(start => isAfterLeadByte(text, start)),
  }
  const length = raw.length + starts.length * (next.length - old.length)
  if (starts.length > (all ? maxMatches : 1) || length > maxBytes) return found
  const replaces = linesAround(text, starts, old.length)
  return { ...found, result: { after: splice(raw, starts, old, next), replaces } }
}

function lineNumbers(text: string, starts: readonly number[]): number[] {
  let line = 1
  let newline = text.indexOf('\n')
  return starts.map(start => {
    for (; newline !== -1 && newline < start; line++) newline = text.indexOf('\n', newline + 1)
    return line
  })
}

/**
 * In GBK, GB18030, Big5 and Shift JIS an ASCII byte from "0" up can be the second of a character,
 * but only after a byte above ASCII. An ASCII match that starts between characters also ends so.
 */
function isAfterLeadByte(text: string, start: number): boolean {
  return text.charCodeAt(start - 1) >= 0x80 && text.charCodeAt(start) >= 0x30
}

/**
 * The first `max` places where `part` starts. This is Knuth-Morris-Pratt, since `indexOf` can block
 * the process for minutes when a long part nearly matches a repetitive file.
 */
export function occurrences(text: string, part: string, overlap: boolean, max: number): number[] {
  const fallback = new Uint32Array(part.length + 1)
  const extend = (matched: number, code: number): number => {
    let length = matched
    while (length > 0 && part.charCodeAt(length) !== code) length = fallback[length] ?? 0
    return part.charCodeAt(length) === code ? length + 1 : 0
  }
  for (let at = 1; at < part.length; at++)
    fallback[at + 1] = extend(fallback[at] ?? 0, part.charCodeAt(at))

  const starts: number[] = []
  const lead = part.slice(0, 16)
  for (let at = 0, matched = 0; at < text.length && starts.length < max; at++) {
    if (matched === 0) at = text.indexOf(lead, at)
    if (at < 0) break
    matched = extend(matched, text.charCodeAt(at))
    if (matched < part.length) continue
    starts.push(at + 1 - matched)
    matched = overlap ? (fallback[matched] ?? 0) : 0
  }
  return starts
}

/** The whole lines that the matches touch, each once. */
function linesAround(text: string, starts: readonly number[], length: number): string {
  let lines = ''
  let covered = 0
  for (const start of starts) {
    if (start + length <= covered) continue
    const from = start === 0 ? 0 : text.lastIndexOf('\n', start - 1) + 1
    const to = text.indexOf('\n', start + length - 1) + 1 || text.length
    lines += text.slice(Math.max(from, covered), to)
    covered = to
  }
  return lines
}

/**
 * Puts `next` in place of `old` at each start. What the two share at either end is not rewritten.
 * New line breaks take the endings of those that they replace, and then that of their line.
 */
function splice(raw: string, starts: readonly number[], old: string, next: string): string {
  const shortest = Math.min(old.length, next.length)
  let prefix = 0
  let suffix = 0
  while (prefix < shortest && old[prefix] === next[prefix]) prefix++
  while (prefix + suffix < shortest && old.at(-1 - suffix) === next.at(-1 - suffix)) suffix++
  const inserted = next.slice(prefix, next.length - suffix)

  const rawOffset = rawOffsets(raw)
  const endingAt = lineEndings(raw)
  let result = ''
  let copied = 0
  for (const start of starts) {
    const from = rawOffset(start + prefix)
    const to = rawOffset(start + old.length - suffix)
    const replaced = raw.slice(from, to).match(/\r?\n/g) ?? []
    let index = 0
    result += raw.slice(copied, from)
    result += inserted.replaceAll('\n', () => replaced[index++] ?? replaced.at(-1) ?? endingAt(to))
    copied = to
  }
  return result + raw.slice(copied)
}

/** Maps ascending offsets to raw ones, never to the middle of a CRLF. */
function rawOffsets(raw: string): (offset: number) => number {
  let shift = 0
  let crlf = raw.indexOf('\r\n')
  return offset => {
    for (; crlf !== -1 && crlf < offset + shift; shift++) crlf = raw.indexOf('\r\n', crlf + 2)
    return offset + shift
  }
}

/** Gives the ending of the line at ascending raw offsets. A line with none takes the one before. */
function lineEndings(raw: string): (offset: number) => string {
  const last = raw.lastIndexOf('\n')
  let newline = -1
  return offset => {
    if (newline < offset) newline = offset > last ? last : raw.indexOf('\n', offset)
    return raw[newline - 1] === '\r' ? '\r\n' : '\n'
  }
}
