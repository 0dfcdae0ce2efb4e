import type { ActiveAgent } from 'taploop'
import { abortable } from 'taploop'

/** `deadlock`: every agent waits, so nothing will come. */
export type WaitOutcome = 'news' | 'deadlock'

interface Waiter {
  readonly name: string
  readonly agent: ActiveAgent
  hasNews(): boolean
  resolve(outcome: WaitOutcome): void
}

/** The agents that wait for others. */
export class Waits {
  #waiters: readonly Waiter[] = []
  /** The turns that were told of a deadlock, and have had no news since. */
  readonly #warned = new WeakSet<ActiveAgent>()

  has(name: string): boolean {
    return this.#waiters.some(each => each.name === name)
  }

  wait(name: string, agent: ActiveAgent, hasNews: () => boolean): Promise<WaitOutcome> {
    const outcome = new Promise<WaitOutcome>(resolve => {
      this.#waiters = [...this.#waiters, { name, agent, hasNews, resolve }]
    })
    return abortable(outcome, agent.signal)
  }

  /** Lets those go on that have news, or with `all`, everyone. */
  release(all = false): void {
    this.#waiters = this.#waiters.filter(({ agent, hasNews, resolve }) => {
      if (!all && !agent.signal.aborted && !hasNews()) return true
      this.#warned.delete(agent)
      resolve('news')
      return false
    })
  }

  /**
   * Tells one agent, the main one first, since what it does next may free the others. Once all have
   * been told and wait again, it stops them: sub-agents first, whose end is news to the main agent.
   */
  breakDeadlock(): void {
    const waiters = this.#waiters
    const unwarned = waiters.filter(({ agent }) => !this.#warned.has(agent))
    const told = unwarned.find(({ name }) => name === 'main') ?? unwarned.at(-1)
    const subagents = waiters.filter(({ name }) => name !== 'main')
    const leaving = told ? [told] : subagents.length > 0 ? subagents : waiters
    this.#waiters = waiters.filter(each => !leaving.includes(each))
    const names = waiters.map(({ name }) => name).join(', ')
    const message = `Every agent waits, and none can go on. Waiting for others: ${names}.`
    for (const { agent, resolve } of leaving) {
      this.#warned.add(agent)
      if (told) resolve('deadlock')
      else agent.end({ status: 'limit', error: { code: 'deadlock', message } })
    }
  }
}
