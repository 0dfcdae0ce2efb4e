import { setMaxListeners } from 'node:events'
import { promisify } from 'node:util'
import type { FullTap } from 'tapable'
import { createAgent } from './agent.ts'
import { Bus } from './bus.ts'
import { fail, TaploopError } from './errors.ts'
import { EventStream } from './events.ts'
import { send } from './input.ts'
import { Log } from './log.ts'
import { applyPlugins, type Composition } from './plugins.ts'
import { type Runtime, StepLock } from './runtime.ts'
import { streamTurn } from './stream.ts'
import { invoke, type Tap } from './taps.ts'
import type { Agent } from './types/agent.ts'
import type { Session, SessionInfo } from './types/engine.ts'
import type { Json } from './types/messages.ts'
import type { Entry, SessionEvent } from './types/records.ts'
import { abortable, promised } from './waiting.ts'

const closedMessage = 'This session is closed. Open it again by its id.'

/** Starts to open a session. `loaded` runs once its log is loaded, before anything else opens. */
export function createSession(
  info: SessionInfo,
  composition: Composition,
  on: { loaded(): unknown; closed(): void },
): { session: Session; opened: Promise<void> } {
  const { graceMs, timeoutMs } = composition
  const bus = new Bus()
  const log = new Log(
    entry => bus.run('record', entry),
    entry => {
      for (const each of agents) if (each.id === entry.agentId) bus.hooks.appended.call(entry, each)
    },
  )
  const events = new EventStream(info.id, event => bus.hooks.emit.call(event) as SessionEvent)
  events.on(event => bus.hooks.event.call(event))
  const [agents, stepLock] = [new Set<Agent>(), new StepLock()]
  const runtime: Runtime = { bus, log, events, agents, stepLock, graceMs, phase: 'opening' }
  const agent = createAgent(runtime)
  const lifetime = new AbortController()
  const { signal } = lifetime
  setMaxListeners(0, signal)
  /** One for each `send` that has not resolved, so that an interrupt reaches input with no turn. */
  const inputs = new Set<AbortController>()
  let closed: Promise<void> | undefined

  async function open(): Promise<void> {
    const kernel = { name: 'kernel', rank: -1, active: true, report: events.report }
    bus.hooksFor(kernel).open.tap({ name: 'kernel', stage: 'prepare' }, async () => {
      signal.throwIfAborted()
      await on.loaded()
    })
    await applyPlugins(composition, runtime, { session: info, agent, signal })
    signal.throwIfAborted()
    const stored = {
      entries: [] as readonly Entry[],
      load(entries: readonly Entry[]): void {
        log.load(entries)
        stored.entries = entries
      },
    }
    await bus.run('open', stored, agent)
    bus.opened()
    for (const [agentId, history] of log.histories) {
      for (const result of history.syntheticResults('the engine stopped'))
        await log.append(agentId, { type: 'result', result })
      if (![...agents].some(({ id }) => id === agentId)) log.histories.delete(agentId)
    }
  }

  async function close(): Promise<void> {
    lifetime.abort(new TaploopError('session_closed', closedMessage))
    await session.interrupt()
    const unfinished = Promise.allSettled([opening, stepLock.waiting])
    await abortable(unfinished, signal, timeoutMs).catch(() => {})

    const failures: unknown[] = []
    const late = `A plugin or the store took over ${timeoutMs} ms to close, so Taploop stopped waiting for it.`
    const failed = (error: unknown): void =>
      void failures.push(error === signal.reason ? new TaploopError('close_timeout', late) : error)
    /** Nothing that fails or hangs may keep the rest from cleaning up. */
    const attempt = (work: Promise<unknown>): Promise<unknown> =>
      abortable(work, signal, timeoutMs).then(() => true, failed)
    // A tap may append, so the log is flushed after each, and thus before the store closes.
    let isStoring = await attempt(log.flush())
    // tapable would stop at the first tap that fails, so each is given a form that cannot.
    async function settle(work: Promise<unknown>): Promise<void> {
      await attempt(work)
      if (isStoring) isStoring = await attempt(log.flush())
    }
    function register(tap: FullTap): FullTap {
      const fn = () => settle(promisify(tap.fn.bind(tap))(agent))
      // Unlike `fn`, it also runs for a plugin that has just been removed.
      const handler = () => settle(promised(() => invoke(tap as Tap, [agent])))
      return { ...tap, type: 'promise', fn, handler } as FullTap
    }
    bus.hooks.close.intercept({ register })
    await bus.run('close', agent).catch(failed)
    if (failures.length > 0) throw failures[0]
  }

  const checkOpen = (): unknown => runtime.phase === 'open' || fail('session_closed', closedMessage)
  const session: Session = {
    ...info,
    get messages() {
      return agent.messages
    },
    get busy() {
      return agent.busy
    },
    send: (input, options) => send({ runtime, agent, inputs, checkOpen }, input, options),
    stream: (input, options) => streamTurn(session, input, options),
    on: listener => events.on(listener),
    async call(action: string, args: unknown = {}) {
      checkOpen()
      const answer = await abortable(bus.run('action', action, args as Json, agent), signal)
      if (answer !== undefined) return answer as never
      return fail('unknown_action', `No plugin of this engine has the action "${action}".`)
    },
    async interrupt() {
      for (const input of [...inputs]) input.abort()
      const released = [...agents].map(each => each.interrupt())
      bus.hooks.interrupt.call(agent)
      await Promise.all(released)
    },
    close() {
      if (!closed) runtime.phase = 'closing'
      // Deferred, so that a listener which closes again during the interrupt finds this promise.
      closed ??= Promise.resolve()
        .then(close)
        .finally(() => {
          runtime.phase = 'closed'
          on.closed()
        })
      return closed
    },
    [Symbol.asyncDispose]: () => session.close(),
  }

  const opening = open()
  const opened = abortable(opening, signal).then(() => {
    if (closed) fail('session_closed', closedMessage)
    runtime.phase = 'open'
    events.opened()
  })
  return { session, opened }
}
