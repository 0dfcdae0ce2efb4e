import { errorInfo, type SessionEvent, TaploopError } from 'taploop'
import { wordsOf } from '../../common/wording/index.ts'
import type { EmptyState, FromView, Methods, Panel, ToView } from './protocol.ts'
import { checkRequest } from './requests.ts'
import type { Open, Sessions } from './sessions.ts'

type Handlers<Name extends keyof Methods> = {
  readonly [Method in Name]: (args: Methods[Method], open: Open) => unknown
}
type OfSession = 'call' | 'send' | 'interrupt' | 'draft'

/** What only the editor can do for a webview. */
export interface Editor extends Handlers<Exclude<keyof Methods, OfSession>> {
  absence(): EmptyState
  setUp(): unknown
}

const interests: Readonly<Record<Panel, RegExp>> = {
  chat: /^/,
  todos: /^todos\./,
  tasks: /^task\./,
  marketplace: /^marketplace\./,
}

/** The host's end of one webview, which it keeps on the session that is shown. */
export class Bridge {
  readonly #panel: Panel
  readonly #sessions: Sessions
  readonly #editor: Editor
  readonly #post: (message: ToView) => void
  #isReady = false
  #shown: Open | undefined

  constructor(panel: Panel, sessions: Sessions, editor: Editor, post: (message: ToView) => void) {
    this.#panel = panel
    this.#sessions = sessions
    this.#editor = editor
    this.#post = post
    sessions.on('changed', this.#update).on('event', this.#forward)
  }

  /** Takes whatever the webview has posted. */
  async receive(message: unknown): Promise<void> {
    const given = (message ?? {}) as FromView
    if (given.type === 'ready') {
      this.#isReady = true
      this.#shown = undefined
      this.#update()
    }
    if (given.type === 'setUp') await this.#editor.setUp()
    if (given.type !== 'request' || typeof given.id !== 'number') return
    const { id, sessionId, method, args } = given
    try {
      checkRequest(this.#panel, method, args)
      this.#post({ type: 'reply', id, value: await this.#answer(sessionId, method, args) })
    } catch (error) {
      this.#post({ type: 'reply', id, error: errorInfo(error) })
    }
  }

  /** Tells the webview what it is to show, unless it does. */
  readonly #update = (): void => {
    const open = this.#sessions.current
    if (!this.#isReady || (open && open === this.#shown)) return
    this.#shown = open
    if (open) this.#post({ type: 'session', ...this.#snapshot(open) })
    else this.#post({ type: 'absent', ...this.#editor.absence() })
  }

  /** The webview is gone. The next one says when it is ready. */
  detach(): void {
    this.#shown = undefined
    this.#isReady = false
  }

  #snapshot({ session, cwd }: Open) {
    const draft = this.#panel === 'chat' ? this.#sessions.drafts.get(session.id) : undefined
    return { sessionId: session.id, cwd, busy: session.busy, draft }
  }

  readonly #forward = (open: Open, event: SessionEvent): void => {
    if (open === this.#shown && interests[this.#panel].test(event.type))
      this.#post({ type: 'event', event })
  }

  async #answer(sessionId: string, method: keyof Methods, args: unknown): Promise<unknown> {
    const { drafts } = this.#sessions
    if (method === 'draft') return void drafts.set(sessionId, (args as Methods['draft']).text)
    const open = await this.#sessions.find(sessionId)
    if (open) {
      const handlers: Handlers<Exclude<keyof Methods, 'draft'>> = {
        ...this.#editor,
        call: ({ action, args }) => open.session.call(action, args),
        send: ({ content }) => open.session.send(content),
        interrupt: () => open.session.interrupt(),
      }
      return handlers[method](args as never, open)
    }
    // The view that would take the input back is about to be replaced, or has been.
    if (method === 'send')
      this.#sessions.handBack(sessionId, wordsOf((args as Methods['send']).content))
    throw new TaploopError('session_closed', 'That session is no longer open.')
  }
}
