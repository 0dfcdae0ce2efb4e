import { setMaxListeners } from 'node:events'
import type { Bus } from './bus.ts'
import { errorInfo, kernelError } from './errors.ts'
import type { History } from './history.ts'
import { addUsage, frozenJson, noUsage } from './messages.ts'
import type { Runtime } from './runtime.ts'
import type { ActiveAgent, Subagent } from './types/agent.ts'
import type { Delta, Prompt, Reply } from './types/messages.ts'
import type { Ending, EntryDraft, TurnResult } from './types/records.ts'
import { abortable } from './waiting.ts'

/** The state of one turn: its signal, its waits, what it has used, and how it ends. */
export class Turn {
  readonly agent: ActiveAgent
  readonly runtime: Runtime
  readonly bus: Bus
  readonly history: History
  /** The agents that it spawned, which end with it. */
  readonly children = new Set<Subagent>()
  /** The text of the last reply. */
  text = ''
  /** The turn that spawned its agent, which its usage counts for too. */
  readonly #parent: Turn | undefined
  readonly #controller = new AbortController()
  #usage = noUsage
  #ending: Ending | undefined

  constructor(
    runtime: Runtime,
    history: History,
    parent: Turn | undefined,
    agentFor: (turn: Turn, signal: AbortSignal) => ActiveAgent,
  ) {
    this.runtime = runtime
    this.bus = runtime.bus
    this.history = history
    this.#parent = parent
    setMaxListeners(0, this.#controller.signal)
    this.agent = agentFor(this, this.#controller.signal)
  }

  /** Ends every wait of this turn. Returns the ending that counts, which is the first. */
  end(ending: Ending): Ending {
    if (this.#ending) return this.#ending
    this.#ending = ending
    this.#controller.abort(kernelError('turn_ended', `The turn has ended (${ending.status}).`))
    for (const child of this.children) void child.interrupt()
    return ending
  }

  fail(error: unknown): Ending {
    return this.end({ status: 'failed', error: errorInfo(error) })
  }

  /** What the turn came to. `otherwise` is its ending, unless it has had one. */
  result(otherwise: Ending): TurnResult {
    const { status, text = this.text, error } = this.#ending ?? otherwise
    return { status, text, usage: this.#usage, ...(error && { error }) }
  }

  /** Why the turn stopped short, in words for the model. */
  get reason(): string {
    const status = this.#ending?.status
    if (status === 'interrupted') return 'the user interrupted'
    return status === 'refused' ? 'the turn was refused' : 'the turn ended'
  }

  /** Waits for the changes of plugins that are due. `thenLock` keeps more from coming. */
  async betweenSteps({ thenLock = false } = {}): Promise<void> {
    const { stepLock } = this.runtime
    if (this.agent.parentId) return
    stepLock.endStep()
    while (stepLock.waiting) await this.wait(stepLock.waiting)
    if (thenLock) stepLock.beginStep()
  }

  /** Does `work` until no change of plugins has come in between, as can happen to a sub-agent. */
  async retryOnPluginChange<Value>(work: () => Promise<Value>): Promise<Value> {
    const { stepLock } = this.runtime
    for (;;) {
      const { latestChange } = stepLock
      if (latestChange) await this.wait(latestChange)
      const value = await work()
      if (stepLock.latestChange === latestChange) return value
    }
  }

  /** Waits until the turn ends, at most. */
  wait<Value>(work: Promise<Value>): Promise<Value> {
    return abortable(work, this.agent.signal)
  }

  /** Like `wait`, with a short grace for work that has something to hand in. */
  waitWithGrace<Value>(work: Promise<Value>): Promise<Value> {
    return abortable(work, this.agent.signal, this.runtime.graceMs)
  }

  /** Appends one of the loop's own entries. A store that fails, fails the turn. */
  async record(draft: EntryDraft): Promise<void> {
    await this.waitWithGrace(this.runtime.log.append(this.agent.id, draft)).catch(error => {
      const { error: cause } = this.fail(error)
      const info = errorInfo(error)
      // The turn had already ended otherwise, so its result will not tell of the store.
      if (error !== this.agent.signal.reason && cause?.message !== info.message)
        this.agent.emit({ type: 'diagnostic', level: 'error', ...info })
    })
  }

  /** Makes one model request, and counts its usage for this turn and those that own it. */
  async ask(prompt: Prompt, purpose: string, onDelta: (delta: Delta) => void): Promise<Reply> {
    const { signal } = this.agent
    signal.throwIfAborted()
    const model = this.bus.wrap('model', noModel, this.agent)
    const reply = await this.wait(model({ ...prompt, purpose, signal, onDelta }))
    const { usage, origin } = frozenJson({ usage: reply.usage, origin: reply.origin })
    if (!usage) return reply
    for (let turn: Turn | undefined = this; turn; turn = turn.#parent)
      turn.#usage = Object.freeze(addUsage(turn.#usage, usage))
    this.agent.emit({ type: 'usage', usage, purpose, ...(origin && { origin }) })
    return reply
  }
}

async function noModel(): Promise<never> {
  const advice = 'Configure models.main, and include its adapter.'
  throw kernelError('no_model', `No plugin answered the model request. ${advice}`)
}
