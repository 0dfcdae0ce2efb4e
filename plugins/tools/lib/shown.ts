import { type Message, textOf } from 'taploop'
import type { ReadHash } from './read-hashes.ts'

// What the model has seen of a file is read off its history. Any plugin may cut a result on its way
// there, so what `Read` meant to show is no proof.

/** A place in a file. Both count from 1. */
export interface Position {
  readonly line: number
  readonly column: number
}

/** Some of a line, from the index `start` on. It may end in words that are not the file's. */
interface Piece {
  readonly start: number
  readonly text: string
}

/** How `Read` starts a line. It has the column only if that is not the first. */
export function lineLabel({ line, column }: Position): string {
  return column === 1 ? `${line}\t` : `${line}:${column}\t`
}
const labelledRows = /(?:^|\n)(\d+)(?::(\d+))?\t([^\n]*)/g

/** How `Read` ends a line that goes on at `column`. */
export function lineCutMark(column: number): string {
  return `[… line cut at column ${column} …]`
}
/** That mark, and the one of `clip`. */
const cutMark = /\[… (?:line cut at column \d+|\d+ characters left out) …\]/g

/** The marks in a text that say that something was left out. */
export function cutMarksIn(text: string): Set<string> {
  return new Set(text.match(cutMark))
}

/** The texts of results and notes in a history, less those known to be of another file. */
export function shownTexts(messages: readonly Message[], realPath?: string): string[] {
  return messages.flatMap(message => {
    if (message.role === 'user') return message.source ? textOf(message) : []
    if (message.role !== 'tool') return []
    return message.results.flatMap(result => {
      const other = (result.details?.seen as ReadHash | undefined)?.realPath
      return realPath && other && other !== realPath ? [] : textOf(result)
    })
  })
}

/** The first place in a file that none of the texts shows under its line number. */
export function firstUnseen(file: string, texts: readonly string[]): Position | undefined {
  const pieces = piecesIn(texts)
  // Only the lines up to the first unseen one are cut out, since a file may have millions.
  let start = file.startsWith('\uFEFF') ? 1 : 0
  for (let number = 1; start < file.length; number++) {
    const blank =
      file[start] === '\n' ? 1 : file[start] === '\r' && file[start + 1] === '\n' ? 2 : 0
    start += blank
    if (blank > 0) continue
    const end = file.indexOf('\n', start) + 1 || file.length + 1
    const line = file.slice(start, end - 1).replace(/\r$/, '')
    const length = shownLength(line, pieces.get(number) ?? [])
    if (length < line.length) return { line: number, column: length + 1 }
    start = end
  }
  return undefined
}

function piecesIn(texts: readonly string[]): Map<number, Piece[]> {
  const pieces = new Map<number, Piece[]>()
  for (const shown of texts.filter(text => text.includes('\t')))
    for (const row of shown.matchAll(labelledRows)) {
      const line = Number(row[1])
      const piece = { start: Number(row[2] ?? 1) - 1, text: row[3] ?? '' }
      if (!pieces.get(line)?.push(piece)) pieces.set(line, [piece])
    }
  return pieces
}

/** How much of a line the pieces cover without a gap. */
function shownLength(line: string, pieces: readonly Piece[]): number {
  let length = 0
  for (const { start, text } of pieces.toSorted((a, b) => a.start - b.start)) {
    if (start > length) break
    let end = line.startsWith(text, start) ? start + text.length : start
    while (end < line.length && line[end] === text[end - start]) end++
    length = Math.max(length, end)
  }
  return length
}
