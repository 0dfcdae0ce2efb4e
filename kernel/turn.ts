import { randomUUID } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import type { AgentCore } from './agent.ts'
import type { Bus } from './bus.ts'
import { newCallId, runSideCall } from './calls.ts'
import { errorInfo, kernelError } from './errors.ts'
import type { History } from './history.ts'
import { runSteps } from './loop.ts'
import { addUsage, frozenJson, noUsage } from './messages.ts'
import { checkPromptFields } from './rules.ts'
import type { ActiveAgent } from './types/agent.ts'
import type { Call, Delta, Prompt, Reply } from './types/messages.ts'
import type { Ending, EntryDraft, TurnResult } from './types/records.ts'
import { abortable } from './waiting.ts'

/** The life of one turn: its signal, its waits, what it has used, and how it ends. */
export class Turn {
  readonly agent: ActiveAgent
  readonly bus: Bus
  readonly history: History
  /** The text of the last reply. */
  text = ''
  /** The agents that it spawned, which end with it. */
  readonly children = new Set<AgentCore>()
  readonly #core: AgentCore
  readonly #controller = new AbortController()
  #usage = noUsage
  #ending: Ending | undefined

  constructor(core: AgentCore) {
    this.#core = core
    this.bus = core.runtime.bus
    this.history = core.history
    const { signal } = this.#controller
    setMaxListeners(0, signal)
    const verbs = {
      turnId: randomUUID(),
      signal,
      ask: (prompt: Prompt, purpose: string) => this.ask(prompt, purpose, () => {}),
      run: (call: Omit<Call, 'id'>) => runSideCall(this, { ...call, id: newCallId() }),
      end: (ending: Ending) => this.end(ending),
    }
    this.agent = core.handleWith(verbs, this)
  }

  /** Runs the turn inside its wrappers. Never rejects, and leaves no call without a result. */
  async run(begin: (agent: ActiveAgent) => unknown): Promise<TurnResult> {
    this.agent.emit({ type: 'turn.started', turnId: this.agent.turnId })
    let steps: Promise<TurnResult> | undefined
    let over = false
    const loop = async (): Promise<TurnResult> => {
      if (over) this.agent.signal.throwIfAborted()
      steps ??= this.#steps(begin)
      return steps
    }
    const wrapped = await this.finish(this.bus.wrap('turn', loop, this.agent)()).catch(error => {
      this.fail(error)
      return undefined
    })
    over = true
    // A wrapper may have returned without waiting for the loop.
    const ending = this.end(wrapped ?? { status: 'interrupted' })
    await Promise.all([steps, ...[...this.children].map(child => child.close())])
    return wrapped ?? this.#result(ending)
  }

  async #steps(begin: (agent: ActiveAgent) => unknown): Promise<TurnResult> {
    let ending: Ending
    try {
      await this.finish(Promise.resolve(begin(this.agent)))
      // An interrupt or a crash may have come between a splice and its restoring.
      this.agent.signal.throwIfAborted()
      await this.wait(this.#core.restore(this.agent))
      ending = await runSteps(this)
    } catch (error) {
      ending = this.fail(error)
    }
    if (!this.agent.parentId) this.#core.runtime.steps.end()
    return this.#result(this.#ending ?? ending)
  }

  #result({ status, text = this.text, error }: Ending): TurnResult {
    return { status, text, usage: this.#usage, ...(error && { error }) }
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

  /** Why the turn stopped short, in words for the model. */
  get reason(): string {
    const status = this.#ending?.status
    if (status === 'interrupted') return 'the user interrupted'
    return status === 'refused' ? 'the turn was refused' : 'the turn ended'
  }

  /** Lets plugins change between the main agent's steps. With `then`, the next step begins. */
  async pause(then?: 'step'): Promise<void> {
    const { steps } = this.#core.runtime
    if (this.agent.parentId) return
    steps.end()
    while (steps.changing) await this.wait(steps.changing)
    if (then) steps.begin()
  }

  /** Does `work` until no change of plugins has come in between, as can happen to a sub-agent. */
  async undisturbed<Value>(work: () => Promise<Value>): Promise<Value> {
    const { steps } = this.#core.runtime
    for (;;) {
      const { latest } = steps
      if (latest) await this.wait(latest)
      const value = await work()
      if (steps.latest === latest) return value
    }
  }

  /** Waits until the turn ends, at most. */
  wait<Value>(work: Promise<Value>): Promise<Value> {
    return abortable(work, this.agent.signal)
  }

  /** Like `wait`, with a short grace for work that has something to hand in. */
  finish<Value>(work: Promise<Value>): Promise<Value> {
    return abortable(work, this.agent.signal, this.#core.runtime.graceMs)
  }

  /** Appends one of the loop's own entries. A store that fails, fails the turn. */
  async record(draft: EntryDraft): Promise<void> {
    const stored = this.#core.runtime.log.append(this.agent.id, draft)
    await this.finish(stored).catch(error => {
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
    checkPromptFields(prompt)
    const model = this.bus.wrap('model', noModel, this.agent)
    const reply = await this.wait(model({ ...prompt, purpose, signal, onDelta }))
    const { usage, origin } = frozenJson({ usage: reply.usage, origin: reply.origin })
    if (!usage) return reply
    for (let turn: Turn | undefined = this; turn; turn = turn.#core.owner)
      turn.#usage = Object.freeze(addUsage(turn.#usage, usage))
    this.agent.emit({ type: 'usage', usage, purpose, ...(origin && { origin }) })
    return reply
  }
}

async function noModel(): Promise<never> {
  throw kernelError(
    'no_model',
    'No plugin answered the model request. Configure models.main, and include its adapter.',
  )
}
