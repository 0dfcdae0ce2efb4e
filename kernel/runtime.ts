import type { Bus } from './bus.ts'
import type { EventStream } from './events.ts'
import type { Log } from './log.ts'
import type { Agent } from './types/agent.ts'

/** What the agents and plugins of one session share. */
export interface Runtime {
  readonly bus: Bus
  readonly log: Log
  readonly events: EventStream
  readonly agents: Set<Agent>
  readonly stepLock: StepLock
  readonly graceMs: number
  phase: 'opening' | 'open' | 'closing' | 'closed'
}

/** Keeps the main agent's steps and changes of plugins from overlapping. */
export class StepLock {
  /** The last change that was asked for, until it is over. */
  waiting: Promise<unknown> | undefined
  /** The last change that has begun. Another value means that the plugins may be other ones. */
  latestChange: Promise<unknown> | undefined
  #step: Promise<void> | undefined
  endStep = (): void => {}

  beginStep(): void {
    this.#step = new Promise(resolve => {
      this.endStep = resolve
    })
  }

  between(change: () => Promise<void>): Promise<void> {
    const done: Promise<void> = Promise.all([this.waiting, this.#step]).then(() => {
      this.latestChange = over
      return change()
    })
    const over: Promise<void> = Promise.allSettled([done]).then(() => {
      if (this.waiting === over) this.waiting = undefined
    })
    this.waiting = over
    return done
  }
}
