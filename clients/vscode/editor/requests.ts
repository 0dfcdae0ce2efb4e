import { resolve } from 'node:path'
import * as vscode from 'vscode'
import type { Editor } from '../core/bridge.ts'
import type { Approvals } from './approvals.ts'
import type { Changes } from './changes.ts'
import type { OfferedSelection } from './selection.ts'
import type { Window } from './window.ts'

/** What the editor does for the webviews. */
export function editorFor(
  window: Window,
  approvals: Approvals,
  changes: Changes,
  selection: OfferedSelection,
): Editor {
  const run = vscode.commands.executeCommand
  return {
    absence: () => window.absence,
    setUp: () =>
      window.absence.remedy === 'Add a model' ? run('taploop.addModel') : window.start(),
    dropSelection: () => selection.drop(),
    copy: ({ text }) => vscode.env.clipboard.writeText(text),
    openLink: ({ url }) => vscode.env.openExternal(vscode.Uri.parse(url, true)),
    openFile: ({ path }, { cwd }) => run('vscode.open', vscode.Uri.file(resolve(cwd, path))),
    openPanel: ({ panel }) => run(`taploop.${panel}.focus`),
    showDiff: ({ path, turnId: id = '', approvalId }, open) =>
      approvalId === undefined
        ? changes.show({ sessionId: open.session.id, id, path })
        : approvals.review(open, approvalId),
  }
}
