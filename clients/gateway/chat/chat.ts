import { EventEmitter, once, setMaxListeners } from 'node:events'
import type { ActionResult, Actions, JsonObject } from 'taploop'
import { inOrder } from 'taploop/kit'
import { writeStored } from 'taploop/kit/workspace'
import { type Api, type Caller, traceOf } from 'taploop/server'
import type { ArgsOf } from '../../common/actions.ts'
import type { ChannelRunner } from '../channel-runner.ts'
import type { Accounts } from '../people/accounts.ts'
import { backOff, pause } from '../waits.ts'
import { type ChatState, chatFormat } from './state.ts'

const maxSeen = 1000

/** What all chats stand on. */
export interface Services {
  readonly api: Api
  readonly accounts: Accounts
  rootOf(tenant: string): Promise<string>
  /** A user's way into the web interface, if there is one. */
  login(user: string): Promise<string | undefined>
}

/** One person's side of one chat: its state, and the means that the loops which work on it share. */
export class Chat {
  readonly runner: ChannelRunner
  readonly path: string
  readonly state: ChatState
  readonly services: Services
  /** `CHANNEL:ID`. */
  readonly user: string
  /** The tokens of asks whose answer is on its way. */
  readonly answering = new Set<string>()
  /** The session whose events have been asked for. */
  followed: string | undefined
  readonly #life = new AbortController()
  readonly #changes = new EventEmitter().setMaxListeners(0)
  #loops: Promise<void>[] = []
  #nextSave: Promise<void> | undefined

  constructor(runner: ChannelRunner, path: string, state: ChatState, services: Services) {
    this.runner = runner
    this.path = path
    this.state = state
    this.services = services
    this.user = `${runner.name}:${state.user}`
    setMaxListeners(0, this.signal)
  }

  get signal(): AbortSignal {
    return this.#life.signal
  }

  get unsent(): number {
    return this.state.posts.filter(post => post.unsent).length
  }

  /** Starts loops that run until the chat stops. One that fails, as on a full disk, starts again. */
  run(...loops: readonly ((chat: Chat) => Promise<void>)[]): void {
    this.#loops = loops.map(async loop => {
      for (let failures = 0; !this.signal.aborted; failures++) {
        await loop(this).catch(error => this.failed(error))
        await pause(backOff(failures), this.signal)
      }
    })
  }

  async stop(): Promise<void> {
    if (this.signal.aborted) return
    this.#life.abort()
    await Promise.all(this.#loops)
    await this.save().catch(error => this.runner.log('error', 'chat.failed', traceOf(error)))
  }

  failed(error: unknown): void {
    if (this.signal.aborted) return
    this.runner.log('error', 'chat.failed', { user: this.user, ...traceOf(error) })
  }

  /** Whether this is the first delivery of an event. */
  isNew(id: string): boolean {
    const { seen } = this.state
    if (seen.includes(id)) return false
    if (seen.push(id) > maxSeen) seen.shift()
    return true
  }

  /** Wakes whoever waits for the state to change. */
  changed(): void {
    this.#changes.emit('change')
  }

  /** Waits until `find` gives something. Rejects when the chat stops. */
  async until<Value>(find: () => Value | undefined | false): Promise<Value> {
    for (;;) {
      this.signal.throwIfAborted()
      const found = find()
      if (found) return found
      await once(this.#changes, 'change', { signal: this.signal })
    }
  }

  /** Waits until the state reflects the session's events up to `seq`. */
  async caughtUp(sessionId: string, seq: number): Promise<void> {
    await this.until(() => this.state.sessionId !== sessionId || this.state.cursor >= seq)
  }

  /** Resolves when the state is on disk, as it is now or later. */
  save(): Promise<void> {
    this.#nextSave ??= inOrder(this.path, () => {
      this.#nextSave = undefined
      return writeStored(this.path, chatFormat, this.state)
    })
    return this.#nextSave
  }

  /** Acts as the person's tenant, and tries again for as long as the server says to. */
  async asTenant<Value>(work: (api: Api, caller: Caller) => Promise<Value>): Promise<Value> {
    const { api, accounts } = this.services
    for (let failures = 0; ; failures++) {
      this.signal.throwIfAborted()
      const caller = accounts.callerFor(this.user, this.state.name)
      try {
        return await work(api, await caller)
      } catch (error) {
        const { code = '' } = error as { code?: string }
        if (code === 'unauthenticated') accounts.forget(this.user, caller)
        else if (!/^(rate_limited|draining|unavailable)$/.test(code)) throw error
        await pause(backOff(failures), this.signal)
      }
    }
  }

  request<Value>(method: string, params: JsonObject): Promise<Value> {
    const ask = (api: Api, caller: Caller) => api.request(caller, method, params, this.signal)
    return this.asTenant(ask) as Promise<Value>
  }

  call<Name extends keyof Actions>(
    action: Name,
    ...[args]: ArgsOf<Name>
  ): Promise<ActionResult<Name>> {
    return this.request('call', {
      sessionId: this.state.sessionId,
      action,
      ...(args ? { args: args as JsonObject } : {}),
    })
  }
}
