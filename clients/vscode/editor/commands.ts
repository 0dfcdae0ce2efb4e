import { messageOf } from 'taploop'
import * as vscode from 'vscode'
import { withoutLinks } from '../core/prompts.ts'

/** Shows a failure. Its message may quote a model or a server, so it gets to make no link. */
export function report(error: unknown): void {
  void vscode.window.showErrorMessage(withoutLinks(messageOf(error)))
}

/** Registers commands under `taploop.`, whose failures are shown. */
export function commands(
  byName: Readonly<Record<string, (argument: never) => unknown>>,
): vscode.Disposable {
  return vscode.Disposable.from(
    ...Object.entries(byName).map(([name, run]) =>
      vscode.commands.registerCommand(`taploop.${name}`, (argument: unknown) =>
        Promise.resolve(argument as never)
          .then(run)
          .catch(report),
      ),
    ),
  )
}
