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
    loaded: [{ default: await import('diff') }],
    libraries: [pathToFileURL(createRequire(import.meta.url).resolve('diff')).href],
  }
  const size = range.old.length + range.next.length
  const isQuick = size <= smallBytes && newlinesIn(range.old) + newlinesIn(range.next) <= quickLines
  const helpers = [wholeHunk, side, newlinesIn]
  const quickSize = isQuick ? size : undefined
  return abridged(await runBounded(diffOf, job, { ...library, size, quickSize, helpers }))
}

/** A diff without its middle if it is long, and with a count of the lines that went. */
export function abridged(diff: string, limit = maxChars): string {
  const short = clip(diff, limit)
  if (short === diff) return diff
  const [added, removed] = (['added', 'removed'] as const).map(
    kind => count(kind, diff) - count(kind, short),
  )
  const note = `\\ Left out: +${added} -${removed}`
  return short.replace(/^\[… \d+ characters left out …\]$(?!\n\\ Left out)/m, `$&\n${note}`)
}

const counted = {
  added: /^(?:\+(?!\+\+ )|\\ Left out: \+(\d+))/gm,
  removed: /^(?:-(?!-- )|\\ Left out: \S+ -(\d+))/gm,
}

function count(kind: keyof typeof counted, diff: string): number {
  let sum = 0
  for (const [, lines = 1] of diff.matchAll(counted[kind])) sum += Number(lines)
  return sum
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
    old.length + next.length <= 2_000_000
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

/** How many line feeds the bytes hold. */
export function newlinesIn(bytes: Buffer): number {
  let count = 0
  for (let index = 0; index < bytes.length; index++) if (bytes[index] === 10) count++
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
