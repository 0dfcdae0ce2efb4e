import { homedir } from 'node:os'
import { join } from 'node:path'
import { errorInfo } from 'taploop'
import type { SessionSummary } from 'taploop/plugins'
import * as vscode from 'vscode'
import { homeFolder } from '../../common/setup/home.ts'
import { keepDrafts, takeDrafts } from '../core/drafts.ts'
import { askStore, type Host, launch } from '../core/launch.ts'
import type { EmptyState } from '../core/protocol.ts'
import type { SentSelections } from '../core/selection.ts'
import { type Open, Sessions } from '../core/sessions.ts'
import { listUnsaved } from './buffers.ts'
import { report } from './commands.ts'
import { Folders } from './folders.ts'
import { modelsSetting, watchFetching } from './models.ts'

const lastSession = 'lastSession/1'
const opening: EmptyState = { text: 'Opening…' }

/** This window's sessions, and which of them it starts with. */
export class Window {
  readonly sessions: Sessions
  readonly folders: Folders
  /** Why no session is shown, while none is. */
  absence = opening
  readonly #state: vscode.Memento
  /** What a session would get now. */
  readonly host: () => Host
  readonly #drafts: string
  #starting: Promise<void> | undefined

  constructor(context: vscode.ExtensionContext) {
    const { env } = process
    const home = homeFolder(env)
    const log = vscode.window.createOutputChannel('Taploop', { log: true })
    context.subscriptions.push(log)
    this.#state = context.workspaceState
    this.folders = new Folders(context)
    const selections: SentSelections = new Map()
    this.host = () => ({
      home,
      env,
      userHome: homedir(),
      restricted: !vscode.workspace.isTrusted,
      models: modelsSetting(),
      keys: name => context.secrets.get(name),
      unsaved: listUnsaved,
      selections,
      watchFetching,
      warn: text => log.warn(text),
    })
    this.sessions = new Sessions(place => launch(this.host(), place))
    this.#drafts = join((context.storageUri ?? context.globalStorageUri).fsPath, 'drafts.json')
    for (const [id, text] of takeDrafts(this.#drafts)) this.sessions.drafts.set(id, text)
    this.sessions.on('changed', () => {
      const id = this.sessions.current?.session.id
      if (id) void this.#state.update(lastSession, id)
    })
  }

  /** Shows the last session or a new one, unless one is shown. A failure becomes the `absence`. */
  start(): Promise<void> {
    this.#starting ??= this.#resume()
      .then(() => opening, absenceAfter)
      .then(absence => {
        this.#starting = undefined
        this.absence = absence
        this.sessions.emit('changed')
      })
    return this.#starting
  }

  /** Has the sessions take up new settings. If the shown one does not open again, starting says why. */
  async refresh(update?: (open: Open) => Promise<boolean>): Promise<void> {
    await this.sessions.refresh(update).catch(report)
    await this.start()
  }

  /** Gives every session the models as they are now, also one that is at work. */
  updateModels(): Promise<void> {
    return this.refresh(open => open.updateModels(this.host()))
  }

  /** The stored sessions of every folder. */
  stored(): Promise<readonly SessionSummary[]> {
    return askStore(this.host(), store => store.list())
  }

  /** Closing hands queued input back as a draft, so the drafts are kept last. */
  async close(): Promise<void> {
    await this.sessions.close()
    keepDrafts(this.#drafts, this.sessions.drafts)
  }

  async #resume(): Promise<void> {
    const { sessions, folders } = this
    if (sessions.current) return
    const id = this.#state.get<string>(lastSession)
    // One that has no entry yet is not in the store, but may have a draft.
    const found = id
      ? await askStore(this.host(), store => store.find(id)).catch(() => {})
      : undefined
    const cwd = id && (found?.cwd ?? folders.likely())
    // It may be open in another window or a terminal. Any other failure, a new one meets too.
    if (folders.has(cwd) && (await sessions.show({ id, cwd }).catch(() => undefined))) return
    await sessions.show({ cwd: folders.likely() })
  }
}

function absenceAfter(error: unknown): EmptyState {
  const { code, message } = errorInfo(error)
  return { text: message, remedy: code === 'no_model' ? 'Add a model' : 'Try again' }
}
