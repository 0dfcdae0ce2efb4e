import type { Agent, Entry, EventOf, Reply, StoredLog } from 'taploop'
import { defineSessionValue, isRewind, wake } from 'taploop/kit'
import { type Limits, TaskRegistry } from './registry.ts'
import type { Task } from './task.ts'

/** Each session's waker, which has its tasks. */
export const wakers = defineSessionValue<Waker>()

/** The events that a `Waker` observes. */
export const followed = ['input.queued', 'input.returned', 'input.delivered', 'turn.ended'] as const

/** Decides when the end of a task may set the main agent to work. */
export class Waker {
  /** Notices wait for a turn that somebody else starts. */
  held = false
  readonly registry: TaskRegistry
  readonly #main: Agent
  /** The ids of the input that waits in the queue. */
  #queued: readonly string[] = []
  /** The running turn is meant for the model: it is no mere command. */
  #asksModel = false
  /** Each is called when a task has printed or ended, or the agent may have come to rest. */
  #checks: readonly (() => void)[] = []

  constructor(main: Agent, limits: Limits) {
    this.#main = main
    this.registry = new TaskRegistry(main, limits, {
      printed: () => this.#check(),
      ended: task => this.#taskEnded(task),
    })
  }

  /** Whether a notice wants an answer. */
  get due(): boolean {
    return !this.held && this.registry.unreported.length > 0
  }

  /** The main agent is about to ask its model. */
  stepping(): void {
    this.held = false
    this.#asksModel = true
  }

  /** Not past a cut-off reply, ahead of waiting input, or in a turn that was to run alone. */
  continuesTurn({ stop }: Reply): boolean {
    if (!this.due || stop !== 'end' || this.#queued.length > 0) return false
    const input = this.#main.messages.findLast(one => one.role === 'user' && !one.source)
    return !(input?.role === 'user' && input.options)
  }

  /** Starts a turn, which takes the notices in at its first step, if a limit leaves room for one. */
  wake(): void {
    if (this.due)
      wake(this.#main, () => {
        this.#asksModel = true
      })
    this.#check()
  }

  /** Resolves once the test passes, the time is up, the signal aborts or the session closes. */
  until(test: () => boolean, timeoutMs?: number, signal?: AbortSignal): Promise<void> {
    const isOver = (): boolean => test() || this.registry.closed || signal?.aborted === true
    return new Promise(resolve => {
      if (isOver() || timeoutMs === 0) return resolve()
      const finish = (): void => {
        clearTimeout(timer)
        this.#checks = this.#checks.filter(each => each !== check)
        signal?.removeEventListener('abort', finish)
        resolve()
      }
      const check = (): void => void (isOver() && finish())
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs)
      this.#checks = [...this.#checks, check]
      signal?.addEventListener('abort', finish)
    })
  }

  /** Ends every wait, and stops the tasks. */
  close(): Promise<void> {
    const closed = this.registry.close()
    this.#check()
    return closed
  }

  async restore({ entries }: StoredLog): Promise<void> {
    await this.registry.restore(entries)
    this.held = this.registry.unreported.length > 0
  }

  take(entry: Entry): void {
    this.registry.take(entry)
    // The person has gone back to say something else, and speaks first.
    if (entry.type === 'splice' && isRewind(entry) && this.due) this.held = true
  }

  observe(event: EventOf<typeof followed>): void {
    if (event.type === 'input.queued') this.#queued = [...this.#queued, event.id]
    if (event.type === 'input.returned') this.#queued = this.#queued.filter(id => id !== event.id)
    if (event.type === 'input.delivered')
      this.#queued = this.#queued.filter(id => !event.ids.includes(id))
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
    for (const task of this.registry.running) if (task.info.kind === 'agent') void task.stop()
  }

  #check(): void {
    for (const check of this.#checks) check()
  }

  #taskEnded(task: Task): void {
    // Only so does an interrupt show that came while the main agent was idle.
    if (task.info.status === 'stopped' && !task.askedToStop) this.held = true
    // Deferred, so that it cannot slip in between the end of a turn and the queue's next.
    queueMicrotask(() => this.wake())
  }
}
