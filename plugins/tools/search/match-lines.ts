import { createRequire } from 'node:module'
import { pathToFileURL } from 'node:url'
import type * as Re2 from 're2js'
import { messageOf, TaploopError } from 'taploop'
import { inlineMs, runInThread, withCpuLimit, withTimeLimit, yieldThread } from 'taploop/kit'
import { ifPossible } from 'taploop/kit/workspace'
import { maxColumns, maxStarts } from './long-lines.ts'
import { failure } from './ripgrep.ts'

/** A regex as `Grep` takes it. */
export interface Regex {
  readonly pattern: string
  readonly ignoreCase?: boolean
  readonly multiline?: boolean
}

/** The numbers of the lines that match, from 0 and in order, and what `count` says of them. */
export interface Matches {
  readonly lines: readonly number[]
  readonly count: number
  /** For each long line, where its first matches start. */
  readonly starts: ReadonlyMap<number, readonly number[]>
}

/** Finds up to `most` matches in each text. `starts` are looked for only if the lines are `shown`. */
export type Matcher = (texts: readonly string[], most: number, shown: boolean) => Promise<Matches[]>

interface Job {
  readonly source: string
  readonly flags: number
  readonly multiline: boolean | undefined
  readonly native: RegExp | undefined
  /** Every match starts with this. */
  readonly lead: string
  readonly text: string
  readonly most: number
  readonly maxColumns: number
  readonly maxStarts: number
}

const sliceMs = 5
const compileMs = 150

/** In Rust these classes cover Unicode, and in RE2 only ASCII. */
const classes: Readonly<Record<string, string>> = {
  w: String.raw`\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}`,
  d: String.raw`\p{Nd}`,
  s: String.raw`\t-\r\x85\p{Z}`,
}

const tokens =
  /\\b\{(?:start|end)\}|\\[uU]\{?[\da-fA-F]{1,8}\}?|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\$/gs

/** Rewrites what RE2 reads otherwise than Rust does. */
function translated(source: string, inSet = false): string {
  return source.replace(inSet ? /\\[uU]\{?[\da-fA-F]{1,8}\}?|\\./gs : tokens, token => {
    if (token === '$') return String.raw`(?:\r?$)`
    if (token.startsWith('[')) return translated(token, true)
    const code = /^\\(?:[uU]\{(\w+)\}|u(\w{4})|U(\w{8}))(.*)/.exec(token)
    if (code) return `\\x{${code[1] ?? code[2] ?? code[3]}}${code[4]}`
    if (!inSet && /^\\([<>]|b\{.+)$/.test(token)) return String.raw`\b`
    const letter = token.slice(1)
    const members = classes[letter.toLowerCase()]
    if (!members) return token
    if (letter in classes) return inSet ? members : `[${members}]`
    return inSet ? token : `[^${members}]`
  })
}

/** Compiles a regex of Rust's syntax for RE2, which does not backtrack. */
export async function compileRegex(
  { pattern, ignoreCase, multiline }: Regex,
  signal: AbortSignal,
): Promise<Matcher> {
  const [lineEnd] = /[\n\r]|\\[nr]/.exec(pattern.replace(/\[[^\]]*\]|\\[^nr]/gs, '')) ?? []
  if (!multiline && lineEnd)
    throw failure(`the literal "\\${/[\rr]/.test(lineEnd) ? 'r' : 'n'}" is not allowed in a regex`)
  if (pattern.includes('\0')) throw failure('the pattern has a NUL, and is impossible to match')
  const { RE2JS } = await import('re2js')
  const flags =
    (ignoreCase ? RE2JS.CASE_INSENSITIVE : 0) | (multiline ? RE2JS.DOTALL | RE2JS.MULTILINE : 0)
  const source = translated(pattern)
  const compile = (written: string): Re2.RE2JS => {
    try {
      return withCpuLimit(compileMs, () => RE2JS.compile(written, flags), tooSlow)
    } catch (error) {
      if (error instanceof TaploopError) throw error
      throw failure(`regex parse error: ${messageOf(error).replace(/^error parsing regexp: /, '')}`)
    }
  }
  // First as it was written, so that an error quotes that.
  if (!/\\[uU]/.test(pattern)) compile(pattern)
  let regex = compile(source)
  const lead = ignoreCase ? '' : leadOf(pattern)
  const fixed = {
    source,
    flags,
    multiline,
    native: nativeOf(pattern, ignoreCase),
    lead,
    maxColumns,
  }

  return async (texts, most, shown) => {
    const jobs = texts.map(text => ({ ...fixed, text, most, maxStarts: shown ? maxStarts : 0 }))
    const found: Matches[] = []
    // The texts share their time limits, since each limit starts a thread.
    function* rest(): Generator<void, void> {
      for (const job of jobs.slice(found.length))
        found.push(yield* (multiline ? acrossLines : byLine)(job, regex))
    }
    for (let steps = rest(); found.length < jobs.length; ) {
      await yieldThread()
      signal.throwIfAborted()
      const slice = (): unknown => advance(steps, sliceMs)
      if (withTimeLimit(inlineMs, slice, () => undefined)) continue
      // It was stopped in mid-match, with its caches in any state.
      regex = compile(source)
      const slow = jobs[found.length]
      if (slow) found.push(await matchInThread(slow, signal))
      steps = rest()
    }
    return found
  }
}

/** The plain characters at the start of a pattern, which are far quicker to look for than it is. */
function leadOf(pattern: string): string {
  if (pattern.includes('|')) return ''
  return /^(?:\^|\\b)?([\w ,:;=<>'"/@#-]{1,64})(?![*?{+(\\])/.exec(pattern)?.[1] ?? ''
}

/** RE2 takes linear time, but a long pattern on a very long line can still take too much of it. */
async function matchInThread(job: Job, signal: AbortSignal): Promise<Matches> {
  return runInThread(matchAll, job, {
    libraries: [pathToFileURL(createRequire(import.meta.url).resolve('re2js')).href],
    helpers: [advance, byLine, acrossLines],
    timeoutMs: 3000 + job.text.length / 1000,
    heapMb: 512,
    signal,
  }).catch(error => {
    if (['job_timeout', 'ERR_WORKER_OUT_OF_MEMORY'].includes(error.code)) tooSlow()
    throw error
  })
}

function tooSlow(): never {
  const message = 'The pattern takes too long. Simplify it, or search fewer or smaller files.'
  throw new TaploopError('pattern_timeout', message)
}

/**
 * RE2's `\b` takes `é` for the end of a word. In a line with such a letter, JavaScript's own engine
 * decides if it can read the pattern, and the time limit keeps it from backtracking for long.
 */
function nativeOf(pattern: string, ignoreCase = false): RegExp | undefined {
  const word = `[${classes.w}]`
  const boundary = `(?:(?<=${word})(?!${word})|(?<!${word})(?=${word}))`
  const plain = translated(pattern).replace(/^\(\?i\)/, '')
  const source = plain.replace(/\\./gs, token => (token === '\\b' ? boundary : token))
  const flags = ignoreCase || pattern.startsWith('(?i)') ? 'iu' : 'u'
  return source === plain ? undefined : ifPossible(() => new RegExp(source, flags))
}

// A thread runs the source of what follows, so it may refer to nothing above.

type Steps = Generator<void, Matches>

function matchAll(job: Job, { default: { RE2JS } }: { default: typeof Re2 }): Matches {
  const steps = (job.multiline ? acrossLines : byLine)(job, RE2JS.compile(job.source, job.flags))
  return advance(steps, Number.POSITIVE_INFINITY).value as Matches
}

function advance<Value>(steps: Generator<void, Value>, ms: number): IteratorResult<void, Value> {
  const end = performance.now() + ms
  let step = steps.next()
  while (!step.done && performance.now() < end) step = steps.next()
  return step
}

function* byLine(
  { text, native, lead, most, maxColumns, maxStarts }: Job,
  regex: Re2.RE2JS,
): Steps {
  const lines: number[] = []
  const starts = new Map<number, number[]>()
  if (!text.includes(lead)) return { lines, count: 0, starts }
  for (let [number, begin] = [0, 0]; begin < text.length && lines.length < most; number++) {
    yield
    const end = text.indexOf('\n', begin)
    const line = text.slice(begin, end < 0 ? undefined : end - (text[end - 1] === '\r' ? 1 : 0))
    begin = end < 0 ? text.length : end + 1
    if (!line.includes(lead)) continue
    if (!(native && /\P{ASCII}/u.test(line) ? native : regex).test(line)) continue
    lines.push(number)
    if (line.length <= maxColumns) continue
    const found: number[] = []
    starts.set(number, found)
    for (const matcher = regex.matcher(line); found.length < maxStarts && matcher.find(); yield)
      found.push(matcher.start())
  }
  return { lines, count: lines.length, starts }
}

function* acrossLines({ text, most, maxColumns, maxStarts }: Job, regex: Re2.RE2JS): Steps {
  const found = new Set<number>()
  const starts = new Map<number, number[]>()
  const matcher = regex.matcher(text)
  let [line, begin, end, count, spans] = [0, 0, text.indexOf('\n'), 0, false]
  const lineAt = (offset: number): number => {
    while (end >= 0 && end < offset)
      [line, begin, end] = [line + 1, end + 1, text.indexOf('\n', end + 1)]
    return line
  }
  for (; count < most && matcher.find(); count++) {
    const first = lineAt(matcher.start())
    if (begin === text.length) break
    const known = starts.get(first) ?? []
    if ((end < 0 ? text.length : end) - begin > maxColumns && known.length < maxStarts) {
      known.push(matcher.start() - begin)
      starts.set(first, known)
    }
    const last = lineAt(matcher.end() - 1)
    for (let each = first; each <= last; each++) found.add(each)
    spans ||= last > first
    yield
  }
  return { lines: [...found], count: spans ? count : found.size, starts }
}
