import {
  CURSOR_MARKER,
  isKeyRelease,
  matchesKey,
  type Terminal,
  visibleWidth,
} from '@earendil-works/pi-tui'

/** What is on the screen below the finished output. */
export interface View {
  /** Its lines, with `CURSOR_MARKER` where the cursor goes. It may `print` meanwhile. */
  render(width: number, height: number): string[]
  press(key: string): void
}

const csi = '\x1b['
const frameMs = 25
/** How long a terminal may take to say where its cursor is. */
const replyMs = 3000
const cursorReport = /^\p{Cc}\[\d+;\d+R$/u
const colourOrControl = /(\p{Cc}\[[\d;]*m)|[\p{Cc}\p{Bidi_Control}]/gu

/** The last defence: whatever a line holds, only colours reach the terminal. */
function scrub(line: string): string {
  return line.replace(colourOrControl, (_, colour) => (colour?.startsWith(csi) ? colour : '�'))
}

/**
 * Finished lines are written once and left to the terminal's scrollback. Only the view below them
 * is drawn again, so a frame costs the same however long the session is.
 */
export class Screen {
  readonly terminal: Terminal
  onSuspend = (): void => {}
  #view: View | undefined
  #finished: string[] = []
  #drawn: string[] = []
  #cursor = { row: 0, column: 0 }
  #width = 0
  #running = false
  #isCalling = false
  #timer: NodeJS.Timeout | undefined
  readonly #awaitingReport: (() => void)[] = []

  constructor(terminal: Terminal) {
    this.terminal = terminal
  }

  get width(): number {
    return Math.max(12, this.terminal.columns)
  }

  start(): void {
    if (this.#running) return
    this.#running = true
    this.terminal.start(
      key => this.#press(key),
      () => this.requestRender(),
    )
    this.requestRender()
  }

  /** Writes what is finished, takes the view away, and leaves the terminal as it was found. */
  stop(): void {
    if (!this.#running) return
    this.callFor(undefined)
    this.#running = false
    this.#draw([])
    this.terminal.showCursor()
    this.terminal.stop()
  }

  show(view: View | undefined): void {
    this.#view = view
    this.requestRender()
  }

  /** Empties the window. What has scrolled out of it stays in the scrollback. */
  clear(): void {
    this.terminal.write(`${csi}H${csi}K\r\n${csi}J${csi}H`)
    this.#finished = []
    this.#drawn = []
    this.#cursor = { row: 0, column: 0 }
  }

  /** Rings the bell and sets the window's title, or with no title puts the earlier one back. */
  callFor(title: string | undefined): void {
    if (!this.#running || this.#isCalling === (title !== undefined)) return
    this.#isCalling = title !== undefined
    // Not every terminal can put a title back, so a neutral one is set first.
    const set = `\x1b]2;${scrub(title ?? 'Taploop')}\x1b\\`
    this.terminal.write(this.#isCalling ? `${csi}22;2t${set}\x07` : `${set}${csi}23;2t`)
  }

  print(lines: readonly string[]): void {
    this.#finished = this.#finished.concat(lines)
    this.requestRender()
  }

  requestRender(delayMs = frameMs): void {
    if (delayMs > 0 && this.#timer) return
    clearTimeout(this.#timer)
    this.#timer = setTimeout(() => this.render(), delayMs)
  }

  render(): void {
    // A line that has scrolled off the top could never be taken back.
    const height = Math.max(1, this.terminal.rows - 1)
    if (this.#running) this.#draw(this.#view?.render(this.width, height).slice(-height) ?? [])
    clearTimeout(this.#timer)
    this.#timer = undefined
  }

  /**
   * Resolves once the terminal has shown the next frame. Its reply comes behind every key that
   * was pressed before then, however slow the line is.
   */
  shown(): Promise<void> {
    return new Promise(resolve => {
      const ask = (): void => {
        if (!this.#running) return void setTimeout(ask, frameMs).unref()
        this.render()
        this.#awaitingReport.push(resolve)
        this.terminal.write(`${csi}6n`)
        setTimeout(resolve, replyMs).unref()
      }
      setImmediate(ask)
    })
  }

  #press(key: string): void {
    if (cursorReport.test(key)) this.#awaitingReport.shift()?.()
    else if (isKeyRelease(key)) return
    else if (matchesKey(key, 'ctrl+z')) this.onSuspend()
    else this.#view?.press(key)
    this.requestRender(0)
  }

  /** How far the view's first line is above the cursor, once a narrower window has wrapped it. */
  #rowsAbove(width: number): number {
    const { row, column } = this.#cursor
    if (width >= this.#width) return row
    const rowsOf = (line: string): number => Math.max(1, Math.ceil(visibleWidth(line) / width))
    const above = this.#drawn.slice(0, row).reduce((sum, line) => sum + rowsOf(line), 0)
    return above + Math.floor(column / width)
  }

  #draw(view: readonly string[]): void {
    const { width } = this
    const marked = view.findLastIndex(line => line.includes(CURSOR_MARKER))
    const lines = view.map(line => scrub(line.replace(CURSOR_MARKER, '').trimEnd()))
    const finished = this.#finished.splice(0)
    const isFresh =
      finished.length > 0 || width !== this.#width || lines.length < this.#drawn.length
    const up = (rows: number): string => (rows > 0 ? `${csi}${rows}A\r` : '\r')

    let out = `${csi}?2026h${csi}?25l${up(this.#rowsAbove(width))}`
    // Erasing all below the top corner would make some terminals copy it to the scrollback.
    const eraseBelow = `\r\n${csi}J${up(1)}`
    if (finished.length > 0) out += `${csi}K${eraseBelow}`
    for (const line of finished) out += `${scrub(line.trimEnd())}\r\n`
    // Without wrapping, a character that is wider than expected cannot upset the count of rows.
    out += `${csi}?7l`
    const rows = lines.length > 0 ? lines : ['']
    out += rows
      .map((line, row) => (isFresh || line !== this.#drawn[row] ? `${csi}K${line}${csi}m` : ''))
      .join('\r\n')
    if (isFresh) out += eraseBelow
    const row = marked < 0 ? rows.length - 1 : marked
    const column = marked < 0 ? 0 : visibleWidth(view[row]?.split(CURSOR_MARKER)[0] ?? '')
    out += `${csi}?7h${up(rows.length - 1 - row)}${csi}${column + 1}G`
    this.terminal.write(`${out}${marked < 0 ? '' : `${csi}?25h`}${csi}?2026l`)
    this.#drawn = lines
    this.#cursor = { row, column }
    this.#width = width
  }
}
