import type { Actions } from 'taploop'
import { type ArgsOf, callList, type ItemOf, type ListAction } from '../actions.ts'
import { type Conversation, type Follower, follow } from '../conversation/index.ts'
import { Draft } from './draft.ts'
import { problemOf } from './problems.ts'
import { Replies } from './requests/replies.ts'
import type { Connection, ConversationOptions, ViewSession } from './types.ts'

/** How many items the view holds. */
const maxItems = 2000

/** All that the view of one session holds. It keeps up while the page is hidden and draws nothing. */
export class Store {
  readonly session: ViewSession
  readonly host: ConversationOptions
  readonly draft: Draft
  readonly replies: Replies
  connection: Connection = { type: 'connected' }
  /** Why the last thing that the person asked for failed. */
  problem: string | undefined
  /** Counts what the person has sent. */
  sent = 0
  readonly #follower: Follower
  readonly #changed: () => void
  #sending: Conversation['sending'] | undefined

  constructor(session: ViewSession, host: ConversationOptions, changed: () => void) {
    this.session = session
    this.host = host
    this.#changed = changed
    this.draft = new Draft(host.draft ?? '', host.images ?? [], text =>
      this.attempt(() => host.onDraft?.(text)),
    )
    this.replies = new Replies(host.replies ?? {}, all => this.attempt(() => host.onReplies?.(all)))
    // A session gives its earlier events at once, before there is a follower.
    this.#follower = follow(session, state => this.#follower && this.#took(state), {
      maxItems,
      unsent: host.unsent,
    })
    this.#took(this.state)
  }

  get state(): Conversation {
    return this.#follower.state
  }

  /** Whether there is anything to stop. */
  get isBusy(): boolean {
    return Boolean(this.state.turn) || this.state.agents.length > 0
  }

  /** Sends what is in the input. If that fails, it comes back. */
  send(): void {
    const content = this.draft.take()
    if (content.length === 0) return
    this.problem = undefined
    this.sent++
    void this.#follower.track(content, async () => this.session.send(content))
  }

  stop(): void {
    void this.attempt(() => this.session.interrupt())
  }

  /** Calls an action for the person. */
  act<Name extends keyof Actions>(action: Name, ...args: ArgsOf<Name>): Promise<void> {
    this.tell(undefined)
    return this.attempt(() => this.session.call(action, ...args))
  }

  /** An action's list, or an empty one. */
  list<Name extends ListAction>(action: Name): Promise<readonly ItemOf<Name>[]> {
    return callList(this.session, action).catch(() => [])
  }

  /** Runs something of the host's or the session's, and shows why if it fails. */
  async attempt(work: () => unknown): Promise<void> {
    try {
      await work()
    } catch (error) {
      this.tell(problemOf(error))
    }
  }

  tell(problem: string | undefined): void {
    this.problem = problem
    this.#took(this.state)
  }

  setConnection(connection: Connection): void {
    this.connection = connection
    if (connection.type === 'connected') this.refresh()
    this.#changed()
  }

  refresh(): void {
    void this.#follower.refresh()
  }

  reload(): void {
    void this.#follower.reload()
  }

  showEarlier(): void {
    void this.attempt(() => this.#follower.showEarlier())
  }

  dispose(): void {
    this.#follower.stop()
  }

  #took({ returned, sending, isReady, requests }: Conversation): void {
    const unanswered = isReady ? this.replies.takeEnded(requests) : []
    if (unanswered.length > 0)
      this.draft.restore([unanswered.map(text => ({ type: 'text', text }))])
    if (returned.length > 0) {
      this.draft.restore(returned)
      this.#follower.apply({ type: 'client.refreshed', fields: { returned: [] } })
    }
    if (sending !== this.#sending) {
      // What an earlier mounting left is kept until it is known what became of it.
      const unsent = [...((!isReady && this.host.unsent) || []), ...sending]
      void this.attempt(() => this.host.onUnsent?.(unsent))
      this.#sending = sending
    }
    this.#changed()
  }
}

/** Which wording of a request this is. */
export function revisionOf(request: Conversation['requests'][number]): number {
  return request.type === 'approval' ? request.revision : 0
}
