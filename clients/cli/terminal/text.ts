import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui'
import { counted, escapeControls } from '../../common/wording/index.ts'
import { plain, type Style } from './style.ts'

const graphemes = new Intl.Segmenter()

/** Text from outside, with nothing in it that a terminal would act on. */
export function safe(text: string): string {
  return escapeControls(text).replaceAll('\t', '    ')
}

/** Safe text on one line. */
export function inline(text: string): string {
  return safe(text).replace(/\s+/g, ' ').trim()
}

/** One line, cut to a width. */
export function cut(line: string, width: number): string {
  if (visibleWidth(line) <= width) return line
  const shorter = truncateToWidth(line, Math.max(1, width), '…')
  return line.includes('\x1b') ? shorter : shorter.replaceAll('\x1b[0m', '')
}

/** Wraps between words, behind a mark that the later lines are indented by. */
export function hang(mark: string, text: string, width: number, style: Style = plain): string[] {
  const indent = ' '.repeat(visibleWidth(mark))
  return wrapTextWithAnsi(text, Math.max(2, width - indent.length)).map(
    (line, index) => (index === 0 ? mark : indent) + style(line),
  )
}

/** Breaks one unstyled line at the width. It drops no space: with `atWords`, one starts the next row. */
export function fold(line: string, width: number, atWords = false): string[] {
  const rows: string[] = []
  let [row, used] = ['', 0]
  // In pieces, since the segmenter's time grows with the square of the length.
  for (const piece of line.match(/.{1,1000}/gsu) ?? []) {
    const isAscii = /^[ -~]*$/.test(piece)
    for (const each of isAscii ? piece : Array.from(graphemes.segment(piece), g => g.segment)) {
      const size = isAscii ? 1 : visibleWidth(each)
      if (used + size > width && row !== '') {
        const space = atWords && each !== ' ' ? row.search(/(?<=\S) +\S*$/) : -1
        const fits = space > 0 && visibleWidth(row.slice(space)) + size <= width
        rows.push(fits ? row.slice(0, space) : row)
        row = fits ? row.slice(space) : ''
        used = visibleWidth(row)
      }
      row += each
      used += size
    }
  }
  return [...rows, row]
}

/** How long ago a time was, roughly. */
export function ago(time: number): string {
  const minutes = Math.floor((Date.now() - time) / 60_000)
  if (minutes < 1) return 'just now'
  if (minutes < 60) return `${minutes} min ago`
  return minutes < 1440
    ? `${Math.floor(minutes / 60)} h ago`
    : `${counted(Math.floor(minutes / 1440), 'day')} ago`
}
