import { createRequire } from 'node:module'
import { pathToFileURL } from 'node:url'
import type * as Diff from 'diff'
import { clip, runBounded } from 'taploop/kit'
import { smallBytes } from 'taploop/kit/workspace'
import { isBinary, isUtf16, sharedEnds } from './contents.ts'

const context = 3
const maxChars = 100_000
/** Any two texts with so few lines are compared in a few milliseconds. */
const quickLines = 300

let library: { readonly loaded: unknown[]; readonly libraries: string[] } | undefined

/** The changed range of a file, and how many lines come before it. */
interface Range {
  readonly skipped: number
  readonly old: Buffer
  readonly next: Buffer
}

interface DiffJob extends Range {
  readonly oldFileName: string
  readonly newFileName: string
  readonly context: number
}

/** A unified diff. Where the shortest would take too long, it replaces the whole changed range. */
export async function unifiedDiff(
  path: string,
  before: Buffer | undefined,
  after: Buffer | undefined,
): Promise<string> {
  if ([before, after].some(bytes => bytes && isBinary(bytes) && !isUtf16(bytes)))
    return `--- ${before ? path : '/dev/null'}\n+++ ${after ? path : '/dev/null'}\n\\ Not text: ${before?.length ?? 0} bytes become ${after?.length ?? 0}.\n`
  const range = changedRange(before ?? Buffer.alloc(0), after ?? Buffer.alloc(0))
  const job = {
    ...range,
    oldFileName: before ? path : '/dev/null',
    newFileName: after ? path : '/dev/null',
    context,
  }
  library ??= {
    loaded: [{ default: await import('diff/lib/patch/create.js') }],
    libraries: [pathToFileURL(createRequire(import.meta.url).resolve('diff')).href],
  }
  const size = range.old.length + range.next.length
  const isQuick =
    size <= smallBytes && (!before || newlinesIn(range.old) + newlinesIn(range.next) <= quickLines)
  const helpers = [wholeHunk, side, newlinesIn]
  const quickSize = isQuick ? size : undefined
  return abridged(await runBounded(diffOf, job, { ...library, size, quickSize, helpers }))
}

/** A diff without its middle if it is long, and with a count of the lines that went. */
export function abridged(diff: string, limit = maxChars): string {
  const short = clip(diff, limit)
  if (short === diff) return diff
  const [all, kept] = [changedLines(diff), changedLines(short)]
  const note = `\\ Left out: +${all.added - kept.added} -${all.removed - kept.removed}`
  return short.replace(/^\[… \d+ characters left out …\]$(?!\n\\ Left out)/m, `$&\n${note}`)
}

/** With those that a note says were left out. It makes nothing for a line, as there may be millions. */
function changedLines(diff: string): { added: number; removed: number } {
  let [added, removed] = [0, 0]
  for (let at = 0; at < diff.length; at = diff.indexOf('\n', at) + 1 || diff.length) {
    const sign = diff[at]
    const isHeader = diff[at + 1] === sign && diff[at + 2] === sign && diff[at + 3] === ' '
    if (sign === '+' && !isHeader) added++
    if (sign === '-' && !isHeader) removed++
  }
  for (const [, more, fewer] of diff.matchAll(/\n\\ Left out: \+(\d+) -(\d+)/g)) {
    added += Number(more)
    removed += Number(fewer)
  }
  return { added, removed }
}

function diffOf(job: DiffJob, { default: library }: { default: typeof Diff }): string {
  const { skipped, oldFileName, newFileName } = job
  // A thread gets them as plain arrays.
  const [old, next] = [job.old, job.next].map(bytes =>
    Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
  ) as [Buffer, Buffer]
  // Diffing is quadratic at worst.
  const effort = { context: job.context, maxEditLength: 1000, timeout: 500 }
  const shortest =
    old.length + next.length <= 2_000_000 && (old.length > 0 || next.length === 0)
      ? library.structuredPatch('', '', `${old}`, `${next}`, '', '', effort)
      : undefined
  const hunks = (shortest?.hunks ?? [wholeHunk(old, next)]).map(hunk => ({
    ...hunk,
    oldStart: hunk.oldStart + skipped,
    newStart: hunk.newStart + skipped,
  }))
  const patch = { oldFileName, newFileName, oldHeader: undefined, newHeader: undefined, hunks }
  return library.formatPatch(patch, library.FILE_HEADERS_ONLY)
}

/** The lines from the first change to the last, with context. */
function changedRange(old: Buffer, next: Buffer): Range {
  const { prefix, suffix } = sharedEnds(old, next)
  let [start, end] = [prefix, old.length - suffix]
  const growth = next.length - old.length
  for (let line = 0; line <= context; line++) {
    const from = line === 0 ? start : start - 1
    start = from > 0 ? old.lastIndexOf(10, from - 1) + 1 : 0
    end = old.indexOf(10, end) + 1 || old.length
  }
  const skipped = newlinesIn(old.subarray(0, start))
  return { skipped, old: old.subarray(start, end), next: next.subarray(start, end + growth) }
}

/** How many line feeds the bytes hold. It looks at four bytes at a time. */
export function newlinesIn(bytes: Buffer): number {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  let count = 0
  let index = 0
  for (const last = bytes.length - 4; index <= last; index += 4) {
    const word = words.getInt32(index, true) ^ 0x0a0a0a0a
    // Sets the top bit of each byte that is now 0, and then adds those bits up.
    const found = ~(((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word | 0x7f7f7f7f)
    count += Math.imul(found >>> 7, 0x01010101) >>> 24
  }
  for (; index < bytes.length; index++) if (bytes[index] === 10) count++
  return count
}

function wholeHunk(old: Buffer, next: Buffer): Diff.StructuredPatchHunk {
  const [removed, added] = [side('-', old), side('+', next)]
  const lines = [removed.text, added.text].filter(Boolean)
  return { oldStart: 1, oldLines: removed.count, newStart: 1, newLines: added.count, lines }
}

function side(sign: string, bytes: Buffer): { count: number; text: string } {
  if (bytes.length === 0) return { count: 0, text: '' }
  const isEnded = bytes.at(-1) === 10
  const body = isEnded ? bytes.subarray(0, -1) : bytes
  const remark = isEnded ? '' : '\n\\ No newline at end of file'
  const count = newlinesIn(body) + 1
  // `replaceAll` would need hundreds of megabytes for millions of lines.
  const signed = Buffer.alloc(body.length + count, sign)
  for (let from = 0, to = 1; from < body.length; from++) {
    signed[to] = body[from] as number
    to += body[from] === 10 ? 2 : 1
  }
  return { count, text: signed.toString() + remark }
}
