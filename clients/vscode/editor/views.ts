import { randomUUID } from 'node:crypto'
import * as vscode from 'vscode'
import { Bridge, type Editor } from '../core/bridge.ts'
import type { Panel, ToView } from '../core/protocol.ts'
import type { Sessions } from '../core/sessions.ts'
import { report } from './commands.ts'
import type { OfferedSelection } from './selection.ts'

type WebviewHost = vscode.WebviewView | vscode.WebviewPanel

/** The webviews: three in the side bar, and the marketplace in a tab. */
export class Views {
  readonly #sessions: Sessions
  readonly #offered: OfferedSelection
  readonly #live = new Map<Panel, WebviewHost>()
  readonly #fillMarketplace: (holder: WebviewHost) => void
  readonly #visibility = new vscode.EventEmitter<void>()
  /** A view has come into sight, or gone out of it. */
  readonly onDidChangeVisibility = this.#visibility.event
  /** As JSON: the one that the chat was last told of. */
  #selection: string | undefined

  constructor(
    context: vscode.ExtensionContext,
    sessions: Sessions,
    editor: Editor,
    offered: OfferedSelection,
    onOpen: () => void,
  ) {
    this.#sessions = sessions
    this.#offered = offered
    const folder = vscode.Uri.joinPath(context.extensionUri, 'webview')
    const filler = (panel: Panel) => {
      const bridge = new Bridge(panel, sessions, editor, message => this.#post(panel, message))
      return (holder: WebviewHost): void => {
        const { webview } = holder
        this.#live.set(panel, holder)
        webview.options = { enableScripts: true, localResourceRoots: [folder] }
        webview.html = page(webview, folder, panel)
        webview.onDidReceiveMessage(message => bridge.receive(message).catch(report))
        holder.onDidDispose(() => {
          this.#live.delete(panel)
          bridge.detach()
          this.#visibility.fire()
        })
        if ('onDidChangeVisibility' in holder)
          holder.onDidChangeVisibility(() => this.#visibility.fire())
        this.#visibility.fire()
        onOpen()
      }
    }
    const register = (panel: Panel): vscode.Disposable =>
      vscode.window.registerWebviewViewProvider(
        `taploop.${panel}`,
        { resolveWebviewView: filler(panel) },
        // A hidden chat keeps its place and its attachments. The others start afresh.
        { webviewOptions: { retainContextWhenHidden: panel === 'chat' } },
      )
    this.#fillMarketplace = filler('marketplace')
    context.subscriptions.push(
      ...(['chat', 'todos', 'tasks'] as const).map(register),
      offered.onDidChange(() => this.#tellSelection()),
    )
  }

  get isChatVisible(): boolean {
    return this.#live.get('chat')?.visible ?? false
  }

  openMarketplace(): void {
    const { window, ViewColumn } = vscode
    const shown = this.#live.get('marketplace') as vscode.WebviewPanel | undefined
    const title = 'Taploop Marketplace'
    if (shown) shown.reveal()
    else
      this.#fillMarketplace(
        window.createWebviewPanel('taploop.marketplace', title, ViewColumn.Active),
      )
  }

  /** Puts the cursor in the chat. */
  async focus(): Promise<void> {
    await vscode.commands.executeCommand('taploop.chat.focus')
    this.#post('chat', { type: 'focus' })
  }

  #post(panel: Panel, message: ToView): void {
    const view = this.#live.get(panel)
    void view?.webview.postMessage(message)
    if (!view || panel !== 'chat' || message.type !== 'session') return
    const chat = view as vscode.WebviewView
    chat.description = vscode.workspace.isTrusted ? undefined : 'Restricted Mode'
    this.#selection = undefined
    this.#tellSelection()
  }

  #tellSelection(): void {
    const cwd = this.#sessions.current?.cwd
    const selection = cwd === undefined ? undefined : this.#offered.get(cwd)
    const told = JSON.stringify(selection ?? null)
    if (told !== this.#selection) this.#post('chat', { type: 'selection', selection })
    this.#selection = told
  }
}

/** It may load its own script and style sheet, and nothing else: no image, font, frame or request. */
function page(webview: vscode.Webview, folder: vscode.Uri, panel: Panel): string {
  const nonce = randomUUID()
  const source = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(folder, name))
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src 'nonce-${nonce}'; img-src data:; base-uri 'none'; form-action 'none'`
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<link nonce="${nonce}" rel="stylesheet" href="${source('view.css')}">
</head>
<body data-panel="${panel}">
<div id="root"></div>
<script nonce="${nonce}" src="${source('view.js')}"></script>
</body>
</html>`
}
