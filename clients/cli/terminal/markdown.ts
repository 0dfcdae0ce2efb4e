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
const fenceLine = /^(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/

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
  /** Whether the next row starts a new block. */
  #gap = false
  #started = false

  /** Gives the rows that this text has made final. */
  write(text: string, width: number): string[] {
    const pieces =
      (this.#line + text).match(new RegExp(`[^\n]{0,${maxBlock}}\n|[^\n]{1,${maxBlock}}`, 'gu')) ??
      []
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
    copy.#block = this.#block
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
    const isFull = this.#block.length + line.length > maxBlock
    const rows = isNew || isFull ? this.#endBlock(width, isNew) : []
    if (line.trim() !== '') this.#block += `${line}\n`
    else if (this.#block !== '') this.#block += '\n'
    return rows
  }

  #endBlock(width: number, gap = true): string[] {
    const rows = this.#emit(proseRows(this.#block, width))
    this.#block = ''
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
