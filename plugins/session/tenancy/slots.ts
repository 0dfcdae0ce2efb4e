import type { ActiveAgent } from 'taploop'

/** One session's claim on a slot, which its agents share so that a parent never blocks a child. */
export interface SessionSlot {
  /** Resolves once the session has a slot. It keeps that until these turns have ended. */
  holdFor(agent: ActiveAgent): Promise<void>
}

/** A tenant's room for sessions at work, given out in order. */
export class Slots {
  readonly #size: number
  /** Those that hold a slot, then those that wait. */
  readonly #line: { admit(): void }[] = []

  constructor(size = Infinity) {
    this.#size = size
  }

  forSession(): SessionSlot {
    const turns = new Set<string>()
    let place: Place | undefined
    return {
      holdFor: agent => {
        const { turnId, signal } = agent
        signal.throwIfAborted()
        place ??= this.#join()
        const held = place
        if (turns.has(turnId)) return held.admitted
        turns.add(turnId)
        signal.addEventListener('abort', () => {
          turns.delete(turnId)
          if (turns.size > 0) return
          place = undefined
          held.leave()
        })
        if (held.isWaiting()) agent.emit({ type: 'turn.waiting', turnId })
        return held.admitted
      },
    }
  }

  #join(): Place {
    const ticket = { admit: (): void => {} }
    const admitted = new Promise<void>(resolve => {
      ticket.admit = resolve
    })
    if (this.#line.push(ticket) <= this.#size) ticket.admit()
    return {
      admitted,
      isWaiting: () => this.#line.indexOf(ticket) >= this.#size,
      leave: () => {
        this.#line.splice(this.#line.indexOf(ticket), 1)
        this.#line[this.#size - 1]?.admit()
      },
    }
  }
}

interface Place {
  readonly admitted: Promise<void>
  isWaiting(): boolean
  leave(): void
}
