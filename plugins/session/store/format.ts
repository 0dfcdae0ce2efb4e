import { isUtf8 } from 'node:buffer'
import { closeSync, constants, openSync, readSync, statSync } from 'node:fs'
import { type Entry, TaploopError } from 'taploop'
import { checkRegular, runSyncYielding, smallBytes } from 'taploop/kit/workspace'
import { collectEntries } from './collect.ts'

const format = 'taploop-session'
const version = 1

/** The first line of a log file. */
export interface Header {
  readonly id: string
  readonly cwd?: string
}

/** Where the line after an entry starts. */
export interface Position {
  readonly seq: number
  readonly offset: number
}

/** Notes a position if it is far enough from the last, so that a long log has few. */
export function notePosition(positions: Position[], seq: number, offset: number): void {
  if (offset - (positions.at(-1)?.offset ?? 0) >= smallBytes) positions.push({ seq, offset })
}

/** Which part of a log to read. */
export interface Reading {
  /** The header is then left out. */
  readonly from?: Position
  /** Whether this entry is the last that is needed. */
  enough?(entry: Entry): boolean
  readonly resumed?: boolean
}

/** A log file as it was read. */
export interface LogFile {
  readonly header: Header | undefined
  readonly entries: Entry[]
  /** The bytes that hold whole lines. Anything after them was torn by a crash. */
  readonly size: number
  /** The last of those lines is whole, but lacks its line feed. */
  readonly unterminated: boolean
  readonly positions: readonly Position[]
}

export function headerLine({ id, cwd }: Header): string {
  return `${JSON.stringify({ format, version, id, cwd })}\n`
}

/** Reads a log. Changes nothing, whatever it finds. */
export async function readLog(
  path: string,
  { from, enough, resumed }: Reading = {},
): Promise<LogFile> {
  const positions: Position[] = []
  const page: Entry[] = []
  let expected = (from?.seq ?? 0) + 1
  let header: Header | undefined
  let size = from?.offset ?? 0
  let number = from ? expected : 0
  let unterminated = false

  const damaged = (problem: string): TaploopError =>
    new TaploopError(
      'log_damaged',
      `${path} is damaged at line ${number}: ${problem}. It was left as it is. ` +
        'Repair that line, or cut the file off before it.',
    )

  /** Says whether to read on. */
  function take(line: Buffer): boolean {
    number++
    const terminated = line.at(-1) === 0x0a
    let value: Record<string, unknown> | null | undefined
    try {
      if (!isUtf8(line)) throw new SyntaxError()
      // This takes off a byte order mark too.
      const text = line.toString().trimStart()
      value = text === '' ? undefined : JSON.parse(text)
    } catch {
      if (!terminated) return false
      throw damaged('it is not JSON')
    }
    size += line.length
    unterminated = !terminated
    if (value === undefined) return true
    if (!header && !from) {
      if (value?.format !== format) throw damaged('it does not start as a session log')
      checkVersion(path, value.version)
      header = value as unknown as Header
      return true
    }
    if (value?.seq !== expected || typeof value.type !== 'string')
      throw damaged(`entry ${expected} should be there`)
    const entry = value as unknown as Entry
    page.push(entry)
    if (terminated) notePosition(positions, expected, size)
    expected++
    return !enough?.(entry)
  }

  async function* pages(): AsyncGenerator<Entry[]> {
    for await (const lines of linesOf(path, size)) {
      const goesOn = lines.every(take)
      yield page.splice(0)
      if (!goesOn) return
    }
  }

  const entries = await collectEntries(pages(), { resumed })
  return { header, entries, size, unterminated, positions }
}

function checkVersion(path: string, found: unknown): void {
  if (found === version) return
  throw new TaploopError(
    'log_version',
    `${path} has format version ${found}, and this Taploop reads ${version}. Upgrade Taploop.`,
  )
}

/** Each chunk's lines as bytes, with their line feeds. `readline` also splits on other breaks. */
async function* linesOf(path: string, offset: number): AsyncGenerator<Buffer[]> {
  let pieces: Buffer[] = []
  for await (const chunk of chunksOf(path, offset)) {
    const lines: Buffer[] = []
    let start = 0
    for (let end = chunk.indexOf(0x0a); end >= 0; end = chunk.indexOf(0x0a, start)) {
      const last = chunk.subarray(start, end + 1)
      lines.push(pieces.length > 0 ? Buffer.concat([...pieces, last]) : last)
      pieces = []
      start = end + 1
    }
    if (start < chunk.length) pieces.push(chunk.subarray(start))
    yield lines
  }
  if (pieces.length > 0) yield [Buffer.concat(pieces)]
}

/** The chunks start small, since a list of sessions needs only the first lines of each. */
async function* chunksOf(path: string, offset: number): AsyncGenerator<Buffer> {
  const file = await runSyncYielding(() => {
    checkRegular('read', path, statSync(path))
    return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
  })
  try {
    for (let [at, size] = [offset, 2048]; ; size = Math.min(4 * size, smallBytes)) {
      const chunk = Buffer.allocUnsafe(size)
      const length = await runSyncYielding(() => readSync(file, chunk, 0, size, at))
      if (length === 0) return
      at += length
      yield chunk.subarray(0, length)
    }
  } finally {
    closeSync(file)
  }
}
