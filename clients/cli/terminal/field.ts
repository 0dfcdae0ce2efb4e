import { CURSOR_MARKER, Editor, type TUI } from '@earendil-works/pi-tui'
import type { Screen } from './screen.ts'
import { accent, dim, listTheme } from './style.ts'
import { cut } from './text.ts'

const drawnCursor = /\p{Cc}\[7m(.*?)\p{Cc}\[0m/u

/** The library's editor, with a prompt, a placeholder and the terminal's own cursor. */
export class Field extends Editor {
  constructor(screen: Screen) {
    // All that an editor asks of the library's own screen, which would redraw the whole session.
    const host = { terminal: screen.terminal, requestRender: () => screen.requestRender(0) }
    super(
      host as unknown as TUI,
      { borderColor: dim, selectList: listTheme },
      { paddingX: 2, autocompleteMaxVisible: 7 },
    )
  }

  /** Enter would start a new line. */
  get isAfterBackslash(): boolean {
    const { line, col } = this.getCursor()
    return this.getLines()[line]?.[col - 1] === '\\'
  }

  /** Its rows, between two rules and followed by any completions. */
  rows(width: number, placeholder: string, hasCursor: boolean): string[] {
    const cursor = hasCursor ? CURSOR_MARKER : ''
    const rows = this.render(width).map(row => row.replace(drawnCursor, `${cursor}$1`))
    const first =
      this.getText() === '' ? cursor + dim(cut(placeholder, width - 2)) : rows[1]?.slice(2)
    return rows.with(1, `${(hasCursor ? accent : dim)('›')} ${first}`)
  }
}
