import { setMaxListeners } from 'node:events'
import { AgentCore, type Runtime } from './agent.ts'
import { Bus, stages } from './bus.ts'
import { errorInfo, TaploopError } from './errors.ts'
import { EventStream } from './events.ts'
import { Log } from './log.ts'
import { frozenJson, isContent, noUsage, textOf } from './messages.ts'
import { type Composition, Roster } from './roster.ts'
import type { Session, SessionInfo } from './types/engine.ts'
import type { Input, StoredLog } from './types/hooks.ts'
import type { Content, Json } from './types/messages.ts'
import type { Entry, TurnResult } from './types/records.ts'
import { abortable, runAll, Steps } from './waiting.ts'

/** The kernel's side of a session: plugins are applied, then it opens, and at last it closes. */
export class SessionCore {
  readonly handle: Session
  readonly #roster: Roster
  readonly #runtime: Runtime
  readonly #main: AgentCore
  readonly #onClosed: () => void
  /** One for each `send` that has not resolved, so that an interrupt reaches input with no turn. */
  readonly #inputs = new Set<AbortController>()
  readonly #lifetime = new AbortController()
  #opening: Promise<unknown> | undefined
  #closed: Promise<void> | undefined

  constructor(
    info: SessionInfo,
    composition: Composition,
    limits: Pick<Runtime, 'graceMs' | 'timeoutMs'>,
    onClosed: () => void,
  ) {
    const events: EventStream = new EventStream(info.id, event => bus.rewrite(event))
    const bus = new Bus((error, observed) => events.report(error, observed))
    const log = new Log(entry => bus.run('record', entry))
    events.on(event => bus.notify('event', event))
    this.#runtime = {
      bus,
      log,
      events,
      agents: new Set(),
      steps: new Steps(),
      ...limits,
      phase: 'opening',
    }
    setMaxListeners(0, this.#lifetime.signal)
    this.#onClosed = onClosed
    const main = new AgentCore(this.#runtime)
    this.#main = main
    this.#roster = new Roster(this.#runtime, composition, { session: info, agent: main.handle })
    this.handle = {
      ...info,
      get messages() {
        return main.handle.messages
      },
      get busy() {
        return main.handle.busy
      },
      send: (input, options) => this.#send(input, options),
      on: listener => events.on(listener),
      call: (action, args) => this.#call(action, args),
      interrupt: () => this.#interrupt(),
      close: () => this.close(),
    }
  }

  /**
   * Applies the plugins and restores the log. `staged` runs once the log is loaded, before anything
   * else opens. Starts no turn.
   */
  async open(staged: () => unknown): Promise<void> {
    const { bus, events } = this.#runtime
    const { signal } = this.#lifetime
    bus
      .hooksFor({ name: 'kernel', active: true, rank: 0 })
      .open.tap({ name: 'staged', stage: stages.first + 1 }, async () => {
        signal.throwIfAborted()
        await staged()
      })
    this.#opening = this.#roster.applyAll().then(() => this.#restore())
    await abortable(this.#opening, signal)
    signal.throwIfAborted()
    this.#runtime.phase = 'open'
    events.opened()
  }

  /** Runs the `open` hook, and closes the calls that the log left unanswered. */
  async #restore(): Promise<void> {
    const { agents, bus, log } = this.#runtime
    this.#lifetime.signal.throwIfAborted()
    const stored = {
      entries: [] as readonly Entry[],
      load(entries: readonly Entry[]): void {
        log.load(entries)
        stored.entries = entries
      },
    } satisfies StoredLog
    await bus.run('open', stored, this.#main.handle)

    const live = new Set([...agents].map(agent => agent.id))
    for (const [agentId, history] of log.histories) {
      for (const result of history.standIns('the engine stopped'))
        await log.append(agentId, { type: 'result', result })
      if (!live.has(agentId)) log.histories.delete(agentId)
    }
  }

  close(): Promise<void> {
    if (this.#closed) return this.#closed
    const { bus, timeoutMs, log, steps } = this.#runtime
    const { signal } = this.#lifetime
    this.#runtime.phase = 'closing'
    // Nothing that hangs may keep the rest from cleaning up.
    const bounded = (work: unknown): Promise<unknown> =>
      abortable(Promise.resolve(work), signal, timeoutMs).catch(error => {
        if (error !== signal.reason) throw error
        const message = `A plugin or the store took over ${timeoutMs} ms to close, and was left.`
        throw new TaploopError('close_timeout', message)
      })
    let stuck = false
    const flush = (): unknown =>
      stuck ||
      bounded(log.flush()).catch(error => {
        stuck = true
        throw error
      })
    // Deferred, so that a listener which closes again during the interrupt finds this promise.
    this.#closed = Promise.resolve()
      .then(async () => {
        this.#lifetime.abort(closedError())
        this.#roster.end(signal.reason)
        await this.#interrupt()
        await bounded(Promise.allSettled([this.#opening, steps.changing])).catch(() => {})
        // A tap may append, so the log is flushed after each, and thus before the store closes.
        const taps = bus
          .calls('close', undefined, this.#main.handle)
          .flatMap(tap => [() => bounded(tap()), flush])
        await runAll([flush, ...taps, () => bounded(this.#roster.release())])
      })
      .finally(() => {
        this.#runtime.phase = 'closed'
        this.#onClosed()
      })
    return this.#closed
  }

  async #send(...[sent, given]: Parameters<Session['send']>): Promise<TurnResult> {
    this.#checkOpen()
    const { signal, ...rest } = given ?? {}
    if (signal !== undefined && typeof signal?.addEventListener !== 'function')
      throw new TaploopError('invalid_options', 'send: "signal" must be an AbortSignal.')
    const options = frozenJson(rest)
    const content = contentOf(sent)
    const controller = new AbortController()
    const abort = (): void => controller.abort()
    if (signal?.aborted) abort()
    signal?.addEventListener('abort', abort)
    this.#inputs.add(controller)
    try {
      const stored = Object.keys(options).length > 0 && { options }
      return await this.#deliver({ content, ...stored, signal: controller.signal })
    } finally {
      signal?.removeEventListener('abort', abort)
      this.#inputs.delete(controller)
    }
  }

  /** Offers input to the `input` hook, and starts a turn with it if no tap claims it. */
  async #deliver(input: Input): Promise<TurnResult> {
    const { bus, graceMs } = this.#runtime
    const agent = this.#main.handle
    const { signal } = input
    try {
      // Without taps the turn is claimed before `send` returns.
      if (bus.isUsed('input')) {
        // A tap that started a turn resolves with that turn, which needs a moment to wind up.
        const claimed = await abortable(bus.run('input', input, agent), signal, graceMs * 3)
        if (claimed) return claimed
      }
      signal.throwIfAborted()
    } catch (error) {
      const unsent = { text: '', usage: noUsage, returned: input.content }
      if (signal.aborted) return { status: 'interrupted', ...unsent }
      return { status: 'failed', ...unsent, error: errorInfo(error) }
    }
    this.#checkOpen()
    const turn = agent.claim(active => {
      const stop = (): void => active.end({ status: 'interrupted' })
      if (signal.aborted) stop()
      else signal.addEventListener('abort', stop)
      const { content, options } = input
      return active.append({ type: 'message', message: { role: 'user', content, options } })
    })
    if (turn) return turn
    throw new TaploopError(
      'session_busy',
      'A turn is running. Await it or interrupt it before you send again.',
    )
  }

  async #call(action: string, args: Json = {}): Promise<Json> {
    this.#checkOpen()
    const asked = this.#runtime.bus.run('action', action, args, this.#main.handle)
    const answer = await abortable(asked, this.#lifetime.signal)
    if (answer !== undefined) return answer
    throw new TaploopError('unknown_action', `No plugin of this engine has the action "${action}".`)
  }

  async #interrupt(): Promise<void> {
    for (const input of [...this.#inputs]) input.abort()
    await Promise.all([...this.#runtime.agents].map(agent => agent.interrupt()))
  }

  #checkOpen(): void {
    if (this.#runtime.phase !== 'open') throw closedError()
  }
}

function closedError(): TaploopError {
  return new TaploopError('session_closed', 'This session is closed. Open it again by its id.')
}

function contentOf(input: unknown): readonly Content[] {
  const content = typeof input === 'string' ? [{ type: 'text', text: input }] : input
  if (!isContent(content))
    throw new TaploopError('invalid_input', 'Send a string, or a list of text and image parts.')
  if (!content.some(part => part.type === 'image') && textOf({ content }).trim() === '')
    throw new TaploopError('invalid_input', 'The input is empty. Send some text or an image.')
  return frozenJson(content)
}
