import type { Content, Json, JsonObject, SessionEvent } from 'taploop'
import type {} from 'taploop/client'
import { type Conversation, type Follower, follow, startFrom } from '../conversation/index.ts'
import { wordsOf } from '../wording/index.ts'
import { Draft } from './draft.ts'
import { isUnavailable, problemOf } from './problems.ts'
import type { Connection, ConversationOptions, ViewSession } from './types.ts'

/** How many items the view holds. */
export const maxItems = 2000

/** All that the view of one session holds. It keeps up while the page is hidden and draws nothing. */
export class Store {
  readonly session: ViewSession
  readonly host: ConversationOptions
  readonly draft: Draft
  /** The checkpoint of each edit, by its item's key. */
  readonly checkpoints = new Map<number, string>()
  connection: Connection = { type: 'connected' }
  /** Why the last thing that the person asked for failed. */
  problem: string | undefined
  /** Counts what the person has sent. */
  sent = 0
  readonly #follower: Follower
  readonly #changed: () => void
  readonly #off: () => void
  #checkpoint: string | undefined
  #waiting: Conversation['requests'] = []

  constructor(session: ViewSession, host: ConversationOptions, changed: () => void) {
    this.session = session
    this.host = host
    this.#changed = changed
    this.draft = new Draft(host.draft ?? '', text => this.attempt(() => host.onDraft?.(text)))
    let pass: (event: SessionEvent) => unknown
    const source = {
      cwd: session.cwd,
      busy: session.busy,
      get messages() {
        return session.messages
      },
      on(listener: typeof pass) {
        pass = listener
        return () => {}
      },
      // What may not be read is left out, as if its plugin were absent.
      call: (action: string) =>
        session.call(action).catch(error => {
          throw isUnavailable(error) ? { code: 'unknown_action' } : error
        }),
    }
    this.#follower = follow(source, state => this.#took(state), maxItems)
    // One listener only, since a session gives its earlier events to the first.
    this.#off = session.on(event => {
      pass(event)
      this.#note(event)
    })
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
  act(action: string, args?: JsonObject): Promise<void> {
    this.tell(undefined)
    return this.attempt(() => this.session.call(action, args))
  }

  /** An action's list, or an empty one. */
  async list<T>(action: string): Promise<readonly T[]> {
    const answer: Json = await this.session.call(action).catch(() => [])
    return answer as unknown as readonly T[]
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
    this.#changed()
  }

  setConnection(connection: Connection): void {
    this.connection = connection
    if (connection.type === 'connected') this.refresh()
    this.#changed()
  }

  refresh(): void {
    void this.#follower.refresh()
  }

  dispose(): void {
    this.#off()
    this.#follower.stop()
  }

  #took({ returned, requests }: Conversation): void {
    const before = this.#waiting
    this.#waiting = requests
    const same = (request: (typeof requests)[number]) =>
      before.some(each => each.id === request.id && revisionOf(each) === revisionOf(request))
    if (before.length !== requests.length || !requests.every(same))
      void this.attempt(() => this.host.onWaiting?.(requests))
    if (returned.length > 0) {
      this.#follower.apply({ type: 'client.refreshed', fields: { returned: [] } })
      this.draft.restore(returned)
    }
    this.#changed()
  }

  #note(event: SessionEvent): void {
    if (event.type === 'checkpoint.updated') this.#checkpoint = event.id
    if (event.type === 'stream.reset') this.#reset()
    if (event.type !== 'tool.ended' || !event.result.details?.diff || !this.#checkpoint) return
    const item = this.state.items.findLast(
      each => each.type === 'tool' && each.callId === event.call.id,
    )
    if (item) this.checkpoints.set(item.key, this.#checkpoint)
  }

  /** Shows the history afresh. Input on its way stays, unless the history ends with it. */
  #reset(): void {
    const { nextKey, sending, cwd } = this.state
    const fresh = startFrom(this.session.messages, cwd, maxItems)
    const last = fresh.items.findLast(item => item.type === 'user')?.text
    const isNew = ({ content }: { content: readonly Content[] }) => wordsOf(content) !== last
    const fields = {
      items: fresh.items.map(item => ({ ...item, key: item.key + nextKey })),
      nextKey: fresh.nextKey + nextKey,
      turn: this.session.busy ? { spoke: false } : undefined,
      sending: sending.filter(isNew),
    }
    this.#checkpoint = undefined
    this.#follower.apply({ type: 'client.refreshed', fields })
    this.refresh()
  }
}

/** Which wording of a request this is. */
export function revisionOf(request: Conversation['requests'][number]): number {
  return request.type === 'approval' ? request.revision : 0
}
