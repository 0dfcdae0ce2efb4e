import * as vscode from 'vscode'
import type { Selection } from '../core/protocol.ts'
import { selectionOf } from '../core/selection.ts'

const droppedKey = 'droppedSelections/1'

/** The selection that goes with the next message. Once it is dropped, only a new one is offered. */
export class OfferedSelection {
  readonly #changed = new vscode.EventEmitter<void>()
  /** What `get` gives may be different now. */
  readonly onDidChange = this.#changed.event
  readonly #state: vscode.Memento

  constructor({ workspaceState, subscriptions }: vscode.ExtensionContext) {
    const { window, workspace } = vscode
    this.#state = workspaceState
    subscriptions.push(
      this.#changed,
      // Without a kind, an edit has moved it, or VS Code has restored it.
      window.onDidChangeTextEditorSelection(({ kind, textEditor }) =>
        kind && textEditor === window.activeTextEditor ? this.renew() : this.#changed.fire(),
      ),
      window.onDidChangeActiveTextEditor(() => this.#changed.fire()),
      workspace.onDidChangeTextDocument(({ document }) => {
        if (document === window.activeTextEditor?.document) this.#changed.fire()
      }),
    )
  }

  get(cwd: string): Selection | undefined {
    const { document, selection } = vscode.window.activeTextEditor ?? {}
    if (!document || !selection || selection.isEmpty) return undefined
    if (this.#dropped.includes(`${document.uri}`)) return undefined
    // Any other scheme may show a file that the gate would keep back, as git's view of `.env` does.
    if (document.uri.scheme !== 'file' && !document.isUntitled) return undefined
    const { start, end } = selection
    const [first, last] = [start.line + 1, end.character === 0 ? end.line : end.line + 1]
    const lines = new vscode.Range(start.line, 0, last - 1, Number.MAX_SAFE_INTEGER)
    const text = document.getText(document.isUntitled ? selection : document.validateRange(lines))
    return selectionOf({ path: document.fileName, first, last, text }, cwd, !document.isUntitled)
  }

  drop(): void {
    this.#mark(true)
  }

  renew(): void {
    this.#mark(false)
  }

  /** The documents whose selections are not offered. VS Code restores those after a reload. */
  get #dropped(): readonly string[] {
    return this.#state.get(droppedKey, [])
  }

  #mark(isDropped: boolean): void {
    const uri = vscode.window.activeTextEditor?.document.uri.toString()
    if (uri && this.#dropped.includes(uri) !== isDropped) {
      const others = this.#dropped.filter(each => each !== uri).slice(-99)
      void this.#state.update(droppedKey, isDropped ? [...others, uri] : others)
    }
    this.#changed.fire()
  }
}
