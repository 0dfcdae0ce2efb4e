import { Markdown, type MarkdownTheme, setCapabilities } from '@earendil-works/pi-tui'
import { diffStyle } from './diff.ts'
import { accent, bold, dim, italic, plain, struck, underline } from './style.ts'
import { fold, hang, safe } from './text.ts'

// A link shows where it leads, instead of hiding that behind its text.
setCapabilities({ images: null, trueColor: false, hyperlinks: false })

const theme: MarkdownTheme = {
  heading: plain,
  link: plain,
  linkUrl: dim,
  code: accent,
  codeBlock: accent,
  codeBlockBorder: dim,
  quote: plain,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic,
  strikethrough: struck,
  underline,
}

/** An unfinished block is parsed again for each frame, so a longer one is ended early. */
const maxBlock = 8000
/** A line, or as much of a longer one as fits in a block, up to a space if it has one. */
const linePiece = new RegExp(
  `[^\n]{0,${maxBlock}}\n|(?=[^\n]{${maxBlock + 1}})[^\n]{1,${maxBlock - 1}} |[^\n]{1,${maxBlock}}`,
  'gu',
)
/** A table is laid out whole, so that its columns line up. Past this, it starts again. */
const maxTable = 200_000
/** How much of the end of a long table is shown while it comes. */
const maxTablePreview = 2000
const fenceLine = /^(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/

/** The last two lines of a block, from `start`, if the second makes the first a table's heading. */
function headOf(block: string, start: number): string | undefined {
  const [, rule = ''] = block.slice(start).split('\n')
  return /^[ |:-]+$/.test(rule) && /\|/.test(rule) && /-/.test(rule)
    ? block.slice(start)
    : undefined
}

function proseRows(source: string, width: number): string[] {
  try {
    const rows = new Markdown(safe(source), 0, 0, theme).render(width).map(row => row.trimEnd())
    return rows.slice(0, rows.findLastIndex(row => row !== '') + 1)
  } catch {
    // The parser recurses, and text can nest deeper than the stack.
    return hang('', safe(source), width)
  }
}

/** Turns Markdown into rows as it arrives. Rows are final once a block, or a line of code, has ended. */
export class MarkdownStream {
  /** The unfinished line, and the whole lines of the unfinished block before it. */
  #line = ''
  #block = ''
  #fence: { readonly mark: string; readonly language: string } | undefined
  /** The two lines that head the table which the block ends with. */
  #head: string | undefined
  /** Whether the next row starts a new block. */
  #gap = false
  #started = false

  /** Gives the rows that this text has made final. */
  write(text: string, width: number): string[] {
    const pieces = (this.#line + text).match(linePiece) ?? []
    this.#line = pieces.at(-1)?.endsWith('\n') ? '' : (pieces.pop() ?? '')
    return pieces.flatMap(line => this.#take(line.replace(/\r?\n$/, ''), width))
  }

  /** Gives all the rows that are left. */
  end(width: number): string[] {
    const rows = this.#line === '' ? [] : this.write('\n', width)
    return [...rows, ...this.#endBlock(width)]
  }

  /** How the rest looks so far. */
  preview(width: number): string[] {
    const copy = new MarkdownStream()
    copy.#line = this.#line
    const cut = this.#block.indexOf('\n', this.#block.length - maxTablePreview) + 1
    const isLong = this.#head && this.#block.length > maxBlock
    copy.#block = isLong ? this.#head + this.#block.slice(cut) : this.#block
    copy.#head = this.#head
    copy.#fence = this.#fence
    copy.#gap = this.#gap
    copy.#started = this.#started
    return copy.end(width)
  }

  #take(line: string, width: number): string[] {
    const [, mark, language = ''] =
      fenceLine.exec(this.#fence ? line.replace(/^ {1,3}/, '') : line) ?? []
    if (this.#fence) {
      if (mark?.startsWith(this.#fence.mark) && language === '') {
        this.#fence = undefined
        this.#gap = true
        return []
      }
      const style = this.#fence.language === 'diff' ? diffStyle(line) : accent
      return this.#emit(fold(safe(line), width - 2).map(row => `  ${style(row)}`))
    }
    if (mark) {
      const rows = this.#endBlock(width)
      this.#fence = { mark, language }
      return rows
    }
    // An indented line may still belong to a list item, and a numbered one takes its number from it.
    const continues = /^\d+[.)] /.test(line) && /^\d+[.)] /.test(this.#block)
    const isNew = this.#block.endsWith('\n\n') && /^\S/.test(line) && !continues
    const head = this.#block.endsWith('\n\n') ? undefined : this.#head
    const isFull = this.#block.length + line.length > (head ? maxTable : maxBlock)
    const rows = isNew || isFull ? this.#endBlock(width, isNew) : []
    if (isFull && head) this.#block = head
    const previous = this.#block.lastIndexOf('\n', this.#block.length - 2) + 1
    if (line.trim() !== '') this.#block += `${line}\n`
    else if (this.#block !== '') this.#block += '\n'
    this.#head = head ?? headOf(this.#block, previous)
    return rows
  }

  #endBlock(width: number, gap = true): string[] {
    const rows = this.#emit(proseRows(this.#block, width))
    this.#block = ''
    this.#head = undefined
    this.#gap = gap
    return rows
  }

  #emit(rows: string[]): string[] {
    if (rows.length === 0) return rows
    const spaced = this.#gap && this.#started ? ['', ...rows] : rows
    this.#gap = false
    this.#started = true
    return spaced
  }
}

/** A whole text's rows. */
export function markdownRows(text: string, width: number): string[] {
  const stream = new MarkdownStream()
  return [...stream.write(text, width), ...stream.end(width)]
}
