import { isUtf8 } from 'node:buffer'
import { TaploopError } from 'taploop'
import { head, yieldThread } from 'taploop/kit'
import { bufferOf, lineCutMark, lineLabel } from 'taploop/kit/tools'

const maxLineChars = 2000
/** Of one result. */
export const maxChars = 50_000
/** More than any UTF-16 unit takes, so a line that is cut in bytes is also cut once decoded. */
const bytesPerChar = 4

/** A file's bytes, in order. */
export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>

/** The lines to show. With `column`, the first starts there, and long ones are not cut short. */
export interface LineRange {
  readonly first: number
  readonly limit: number
  readonly column?: number
}

/** A range of lines as the model sees it, with notes on whatever is not shown as it is. */
export async function numberedLines(
  chunks: Chunks,
  { first, limit, column }: LineRange,
  signal: AbortSignal,
): Promise<{ readonly text: string; readonly notUtf8?: true }> {
  const width = column ? maxChars : maxLineChars
  const skipped = (column ?? 1) - 1
  const shown: string[] = []
  let cutNote: string | undefined
  let moreNote: string | undefined
  let notUtf8: true | undefined
  let size = 0
  const maxLineBytes = (skipped + width) * bytesPerChar
  const count = await eachLine(chunks, first, maxLineBytes, signal, (line, bytes, from, to) => {
    const text = bytes.toString('utf8', from, to > from && bytes[to - 1] === 13 ? to - 1 : to)
    const whole = line === 1 ? text.replace(/^\uFEFF/, '') : text
    const rest = line === first ? fromColumn(whole, skipped + 1, line) : whole
    const start = whole.length - rest.length + 1
    const kept = head(rest, width)
    const next = kept === rest ? undefined : start + kept.length
    const row = lineLabel({ line, column: start }) + kept + (next ? lineCutMark(next) : '')
    size += row.length + 1
    if (shown.length === limit || (size > maxChars && shown.length > 0)) {
      moreNote = `[The file goes on. Continue with ${column ? 'column 1 and ' : ''}offset ${line}.]`
      return false
    }
    if (next) cutNote ??= `[To see past a cut, read with offset ${line} and column ${next}.]`
    if (kept.includes('\uFFFD') && !isUtf8(bytes.subarray(from, to))) notUtf8 = true
    shown.push(row)
    return true
  })
  if (count === 0) return { text: '[The file is empty.]' }
  if (shown.length === 0)
    throw new TaploopError('bad_offset', `Offset ${first} is past the last line, ${count}.`)
  const encodingNote = notUtf8 && '[The file is not UTF-8: "\uFFFD" stands for other bytes.]'
  const notes = [cutNote, encodingNote, moreNote].filter(note => note !== undefined)
  return { text: [...shown, ...notes].join('\n'), notUtf8 }
}

function fromColumn(text: string, column: number, line: number): string {
  if (column <= Math.max(1, text.length)) return text.slice(head(text, column - 1).length)
  throw new TaploopError('bad_offset', `Line ${line} ends at column ${text.length}.`)
}

/**
 * Gives `take` the start of each line from `first` on, until it returns false, and returns the
 * number of the last line reached. Holds no more than one chunk and the start of one line.
 */
async function eachLine(
  chunks: Chunks,
  first: number,
  maxLineBytes: number,
  signal: AbortSignal,
  take: (number: number, bytes: Buffer, from: number, to: number) => boolean,
): Promise<number> {
  const pieces: Buffer[] = []
  let length = 0
  let number = 1
  let isOpen = false
  const takePieces = (): boolean => take(number, Buffer.concat(pieces.splice(0)), 0, length)
  for await (const bytes of chunks) {
    signal.throwIfAborted()
    const chunk = bufferOf(bytes)
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(10, start)
      isOpen = newline === -1
      const end = Math.min(isOpen ? chunk.length : newline, start + maxLineBytes - length)
      if (number >= first && end > start && (isOpen || length > 0)) {
        // A copy, since the stream may use its chunk again.
        pieces.push(Buffer.from(chunk.subarray(start, end)))
        length += end - start
      }
      if (isOpen) break
      if (number >= first && !(length > 0 ? takePieces() : take(number, chunk, start, end)))
        return number
      start = newline + 1
      length = 0
      if (++number % 10_000 === 0) await yieldThread()
    }
  }
  if (!isOpen) return number - 1
  if (number >= first) takePieces()
  return number
}
