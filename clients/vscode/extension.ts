import * as vscode from 'vscode'
import { addModel } from './editor/add-model.ts'
import { Approvals } from './editor/approvals.ts'
import { Changes } from './editor/changes.ts'
import { commands, report } from './editor/commands.ts'
import { pickSession, watchBackground } from './editor/history.ts'
import { removeModel, switchModel } from './editor/models.ts'
import { remindWhileHidden } from './editor/reminders.ts'
import { editorFor } from './editor/requests.ts'
import { OfferedSelection } from './editor/selection.ts'
import { Views } from './editor/views.ts'
import { Window } from './editor/window.ts'

let active: Window | undefined

/** VS Code calls this when a view or a command is first used. */
export function activate(context: vscode.ExtensionContext): void {
  const window = new Window(context)
  const { sessions, folders } = window
  const approvals = new Approvals(sessions, context)
  const changes = new Changes(sessions, context)
  const selection = new OfferedSelection(context)
  const editor = editorFor(window, approvals, changes, selection)
  const views = new Views(context, sessions, editor, selection, () => void window.start())
  active = window

  sessions.on('problem', error => {
    report(error)
    void window.start()
  })

  context.subscriptions.push(
    watchBackground(sessions),
    remindWhileHidden(sessions, views),
    commands({
      open() {
        selection.renew()
        return views.focus()
      },
      async newSession() {
        const cwd = await folders.choose()
        if (cwd === undefined) return
        await sessions.show({ cwd })
        await views.focus()
      },
      history: async () => pickSession(await window.stored(), sessions, folders),
      marketplace: () => views.openMarketplace(),
      stop: () => sessions.current?.session.interrupt(),
      switchModel: () => switchModel(sessions),
      addModel: () => addModel(context.secrets, window),
      removeModel: () => removeModel(context.secrets),
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => window.refresh()),
    vscode.workspace.onDidChangeConfiguration(
      change => change.affectsConfiguration('taploop.models') && window.updateModels(),
    ),
    vscode.workspace.onDidChangeWorkspaceFolders(() =>
      sessions.drop(({ cwd }) => !folders.has(cwd)).then(() => window.start(), report),
    ),
  )
}

/** Ends every turn, task and server. */
export async function deactivate(): Promise<void> {
  await active?.close()
}
