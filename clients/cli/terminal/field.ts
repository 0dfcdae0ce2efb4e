import { CURSOR_MARKER, Editor, type TUI } from '@earendil-works/pi-tui'
import { escapeControls, tabMark } from '../../common/wording/index.ts'
import type { Screen } from './screen.ts'
import { accent, dim, listTheme } from './style.ts'
import { cut } from './text.ts'

const drawnCursor = /\p{Cc}\[7m(.*?)\p{Cc}\[0m/u
export const [pasteStart, pasteEnd] = ['\x1b[200~', '\x1b[201~']

/** The editor would make spaces of a tab, and trim a space, so it holds noncharacters for them. */
const [heldTab, heldSpace] = ['\ufdd0', '\ufdd1']
const held = (text: string): string => text.replaceAll('\t', heldTab)
const given = (text: string): string => text.replaceAll(heldTab, '\t').replaceAll(heldSpace, ' ')

/** The library's editor, with tabs, a prompt, a placeholder and the terminal's own cursor. */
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

  override handleInput(key: string): void {
    // tmux may report a pasted tab as Ctrl-I.
    const isPaste = key.startsWith(pasteStart)
    super.handleInput(isPaste ? held(key.replaceAll('\x1b[105;5u', '\t')) : key)
  }

  override setText(text: string): void {
    super.setText(held(text))
  }

  override insertTextAtCursor(text: string): void {
    super.insertTextAtCursor(held(text))
  }

  override addToHistory(text: string): void {
    // The editor trims it, and a leading space keeps a message from being a command.
    super.addToHistory(held(escapeControls(text)).replace(/^ /, heldSpace))
  }

  override getText(): string {
    return given(super.getText())
  }

  override getExpandedText(): string {
    return given(super.getExpandedText())
  }

  /** Enter would start a new line. */
  get isAfterBackslash(): boolean {
    const { line, col } = this.getCursor()
    return this.getLines()[line]?.[col - 1] === '\\'
  }

  /** Its rows, between two rules and followed by any completions. */
  rows(width: number, placeholder: string, hasCursor: boolean): string[] {
    const cursor = hasCursor ? CURSOR_MARKER : ''
    const rows = this.render(width).map(row =>
      row
        .replace(drawnCursor, `${cursor}$1`)
        .replaceAll(heldTab, dim(tabMark))
        .replaceAll(heldSpace, ' '),
    )
    const first =
      this.getText() === '' ? cursor + dim(cut(placeholder, width - 2)) : rows[1]?.slice(2)
    return rows.with(1, `${(hasCursor ? accent : dim)('›')} ${first}`)
  }
}
