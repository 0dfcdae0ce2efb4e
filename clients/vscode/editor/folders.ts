import { mkdirSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { liesIn } from 'taploop/kit/workspace'
import * as vscode from 'vscode'

/** The folders that a session of this window may work in. */
export class Folders {
  readonly #scratch: string

  constructor({ globalStorageUri }: vscode.ExtensionContext) {
    this.#scratch = join(globalStorageUri.fsPath, 'scratch')
  }

  /** With no folder open it is an empty one, so that nothing of the person's can be read unasked. */
  get all(): string[] {
    const open = vscode.workspace.workspaceFolders?.filter(({ uri }) => uri.scheme === 'file') ?? []
    return open.length > 0 ? open.map(({ uri }) => uri.fsPath) : [this.#scratch]
  }

  /** That of the active editor, or else the first. */
  likely(): string {
    const uri = vscode.window.activeTextEditor?.document.uri
    const active = uri && vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath
    const folder = this.all.find(each => each === active) ?? this.all[0] ?? this.#scratch
    if (folder === this.#scratch) mkdirSync(folder, { recursive: true, mode: 0o700 })
    return folder
  }

  /** Asks only if there are several. */
  async choose(): Promise<string | undefined> {
    if (this.all.length === 1) return this.likely()
    const placeHolder = 'The folder for the new session'
    return (await vscode.window.showWorkspaceFolderPick({ placeHolder }))?.uri.fsPath
  }

  /** Whether a folder lies in this workspace, and so is covered by its trust. */
  has(folder: string | undefined): folder is string {
    return this.all.some(root => {
      try {
        return liesIn(realpathSync(root), realpathSync(folder ?? '\0'))
      } catch {
        return false
      }
    })
  }
}
