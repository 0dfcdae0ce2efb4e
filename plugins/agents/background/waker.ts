import type { Agent, Reply, SessionEvent } from 'taploop'
import type { TaskRegistry } from './registry.ts'
import type { Task } from './task.ts'

/** Decides when the end of a task may set the main agent to work. */
export class Waker {
  /** Notices wait for a turn that somebody else starts. */
  held = false
  /** Each is called when the agent may have come to rest. */
  readonly listeners = new Set<() => void>()
  readonly #main: Agent
  readonly #registry: TaskRegistry
  /** The ids of the input that waits in the queue. */
  readonly #queued = new Set<string>()
  /** The running turn is meant for the model: it is no mere command. */
  #asksModel = false

  constructor(main: Agent, registry: TaskRegistry) {
    this.#main = main
    this.#registry = registry
    registry.listeners.add(task => this.#taskEnded(task))
  }

  /** Whether a notice wants an answer. */
  get due(): boolean {
    return !this.held && this.#registry.unreported.length > 0
  }

  /** The main agent is about to ask its model. */
  stepping(): void {
    this.held = false
    this.#asksModel = true
  }

  /** Not past a cut-off reply, ahead of waiting input, or in a turn that was to run alone. */
  continuesTurn({ stop }: Reply): boolean {
    if (!this.due || stop !== 'end' || this.#queued.size > 0) return false
    const input = this.#main.messages.findLast(one => one.role === 'user' && !one.source)
    return !(input?.role === 'user' && input.options)
  }

  /** Starts a turn, which takes the notices in at its first step, if a limit leaves room for one. */
  wake(): void {
    if (this.due)
      void this.#main.claim(() => {
        this.#asksModel = true
      })
    for (const listener of [...this.listeners]) listener()
  }

  observe(event: SessionEvent): void {
    if (event.type === 'input.queued') this.#queued.add(event.id)
    else if (event.type === 'input.returned') this.#queued.delete(event.id)
    else if (event.type === 'input.delivered') for (const id of event.ids) this.#queued.delete(id)
    if (event.type !== 'turn.ended') return

    const { status, error } = event
    if (event.agentId !== this.#main.id) {
      // A refusal with no error is a person's rejection.
      if (status === 'refused' && !error) this.held = true
      return
    }
    // A turn that fails before it takes its notices in would otherwise be woken for ever.
    if (status === 'failed' ? this.#asksModel : status !== 'done') this.held = true
    this.#asksModel = false
    if (status !== 'interrupted') return
    for (const task of this.#registry.running) if (task.info.kind === 'agent') void task.stop()
  }

  #taskEnded(task: Task): void {
    // Only so does an interrupt show that came while the main agent was idle.
    if (task.info.status === 'stopped' && !task.askedToStop) this.held = true
    // Deferred, so that it cannot slip in between the end of a turn and the queue's next.
    queueMicrotask(() => this.wake())
  }
}
