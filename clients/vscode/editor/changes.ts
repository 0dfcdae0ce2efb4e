import { basename, dirname } from 'node:path'
import { TaploopError } from 'taploop'
import type { Checkpoint, FileChange, FileVersions } from 'taploop/plugins'
import * as vscode from 'vscode'
import { shortPath } from '../../common/wording/index.ts'
import { Arming } from '../core/arming.ts'
import { type Change, checkpointsWithFiles, revert } from '../core/changes.ts'
import { withoutLinks } from '../core/prompts.ts'
import type { Open, Sessions } from '../core/sessions.ts'
import { commands, report } from './commands.ts'
import { Documents } from './documents.ts'

type Row = Checkpoint | (Change & FileChange)

/** The list of what each turn of the shown session changed, with diffs and reverts. */
export class Changes implements vscode.TreeDataProvider<Row> {
  readonly #changed = new vscode.EventEmitter<void>()
  readonly onDidChangeTreeData = this.#changed.event
  readonly #sessions: Sessions
  /** A revert closes its diff, and so moves another under the second half of a double click. */
  readonly #arming = new Arming()
  readonly #documents: Documents<Change>

  constructor(sessions: Sessions, context: vscode.ExtensionContext) {
    this.#sessions = sessions
    this.#documents = new Documents('taploop-change', context)
    sessions.on('event', (open, { type }) => {
      if (open === sessions.current && type.startsWith('checkpoint.')) this.#changed.fire()
    })
    sessions.on('changed', () => {
      this.#changed.fire()
      const shown = sessions.current?.session.id
      this.#documents.close(({ sessionId }) => sessionId !== shown).catch(report)
    })
    context.subscriptions.push(
      this.#changed,
      vscode.window.registerTreeDataProvider('taploop.changes', this),
      commands({
        showChange: (change: Change) => this.show(change),
        revert: (from?: Change | vscode.Uri) => {
          const change = from && 'sessionId' in from ? from : this.#documents.subjectOf(from)
          if (!change || !this.#arming.isArmed) return
          this.#arming.moved()
          return this.revert(change)
        },
      }),
    )
  }

  async getChildren(row?: Row): Promise<Row[]> {
    const session = this.#sessions.current?.session
    if (!session) return []
    if (!row) return checkpointsWithFiles(session)
    const files = 'files' in row ? row.files : []
    return files.map(file => ({ ...file, id: row.id, sessionId: session.id }))
  }

  getTreeItem(row: Row): vscode.TreeItem {
    if ('files' in row) {
      const label = row.text.replace(/\s+/g, ' ') || `Turn ${row.number}`
      return { id: row.id, label, collapsibleState: vscode.TreeItemCollapsibleState.Expanded }
    }
    const folder = dirname(shortPath(row.path, this.#sessions.current?.cwd))
    const change = row.revertedBy ? 'reverted' : row.change
    return {
      resourceUri: vscode.Uri.file(row.path),
      description: folder === '.' ? change : `${folder} · ${change}`,
      contextValue: row.revertedBy ? 'reverted' : 'file',
      command: { command: 'taploop.showChange', title: 'Show Change', arguments: [row] },
    }
  }

  /** The file before and after that turn. */
  async show(change: Change): Promise<void> {
    const { path, before = '', after = '' } = await this.#versions(change)
    const title = `${basename(path)} (changed by Taploop)`
    await this.#documents.showDiff({ ...change, path }, { path, title }, before, after)
  }

  async revert(change: Change): Promise<void> {
    const { status, files } = await revert(this.#open(change).session, change)
    const name = withoutLinks(basename(change.path))
    if (status === 'conflict') {
      const message = `${name} was not reverted, since it may hold changes that are not that turn's.`
      this.#offerComparison(change, message).catch(report)
      return
    }
    await this.#documents.close(({ id, path }) => id === change.id && path === files[0]?.path)
    const outcome = files.length > 0 ? `Reverted ${name}.` : `${name} is already as it was.`
    vscode.window.setStatusBarMessage(outcome, 8000)
  }

  /** Beside the real file, the diff editor lets the person take back one hunk at a time. */
  async #offerComparison(change: Change, message: string): Promise<void> {
    if (!(await vscode.window.showWarningMessage(message, 'Compare'))) return
    const { path, before = '' } = await this.#versions(change)
    const title = `${basename(path)} (before Taploop ↔ now)`
    await this.#documents.showDiff(change, { path, title }, before, vscode.Uri.file(path))
  }

  async #versions(change: Change): Promise<FileVersions> {
    const { id, path } = change
    const versions = await this.#open(change).session.call('checkpoint.contents', { id, path })
    if (!versions.omitted) return versions
    const why = versions.omitted.replaceAll('_', ' ')
    throw new TaploopError('no_diff', `There is no diff of ${basename(path)} (${why}).`)
  }

  #open({ sessionId }: Change): Open {
    const open = this.#sessions.open.get(sessionId)
    if (open) return open
    throw new TaploopError('session_closed', 'Open the session that made this change first.')
  }
}
