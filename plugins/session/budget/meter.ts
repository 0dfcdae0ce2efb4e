import type { ActiveAgent, Agent, Ending, EventOf } from 'taploop'
import { type Amounts, type Charge, isWoken, type Limits } from 'taploop/kit'
import { addCharge, amountsOf, ledger, noCharges, type Tally } from './ledger.ts'
import { reached, type Scope } from './limits.ts'
import { Stopwatch } from './stopwatch.ts'

/** What the limits of a turn apply to: that turn, its sub-agents, and the turns that they wake. */
interface Account {
  tally: Tally
  /** Its requests under way. */
  pending: number
  readonly openedAt: number
  /** So far it is only a command: it has not come to a step. */
  command: boolean
  excused: boolean
}

interface Turn {
  readonly agent: ActiveAgent
  account: Account
  hasStepped?: boolean
}

const longestTimer = 2 ** 31 - 1

/** The events that begin or end a wait for a person. */
export const waits = [
  'wait.started',
  'approval.requested',
  'wait.ended',
  'approval.resolved',
] as const

/** Holds one session's running turns to their limits. */
export class Meter {
  readonly limits: Readonly<Record<Scope, Limits>>
  readonly #main: Agent
  #turns: readonly Turn[] = []
  /** That of the main agent's last step. */
  #lastAccount: Account | undefined
  /** The ids of what waits for a person. */
  #waits: readonly string[] = []
  /** The session's requests under way. */
  #pending = 0
  readonly #clock = new Stopwatch()
  /** What the clock read at the last entry. */
  #recordedAt = 0
  #timer: NodeJS.Timeout | undefined

  constructor(limits: Readonly<Record<Scope, Limits>>, main: Agent) {
    this.limits = limits
    this.#main = main
  }

  /** What the session has used. */
  get used(): Amounts {
    const { total, timeMs } = ledger.of(this.#main)
    return amountsOf(total, this.#pending, timeMs + this.#clock.ms - this.#recordedAt)
  }

  /** Runs a turn on its parent's account, or on a new one. */
  async during<Value>(agent: ActiveAgent, run: () => Promise<Value>): Promise<Value> {
    const parent = this.#turns.find(turn => turn.agent.id === agent.parentId)
    const account = parent?.account ?? {
      tally: noCharges,
      pending: 0,
      openedAt: this.#clock.ms,
      command: agent.parentId === undefined,
      excused: false,
    }
    // A request that was left open before this turn does not hold it up, so the clock must run.
    if (this.#turns.length === 0) this.#waits = []
    this.#turns = [...this.#turns.filter(turn => turn.agent.id !== agent.id), { agent, account }]
    this.#watchTime()
    try {
      return await run()
    } finally {
      this.#turns = this.#turns.filter(turn => turn.agent !== agent)
      this.#watchTime()
      // The log offers a failed entry again, and fails the next turn if the store is still broken.
      if (this.#turns.length === 0) await this.#record().catch(() => {})
    }
  }

  /** Throws, having ended the turn, if there is no room for a step. */
  beforeStep(agent: ActiveAgent): void {
    const turn = this.#turnOf(agent)
    if (isWoken(agent)) turn.account = this.#lastAccount ?? turn.account
    const { account, hasStepped } = turn
    if (!agent.parentId) this.#lastAccount = account
    turn.hasStepped = true
    account.command = false
    account.excused = false
    const last = agent.messages.at(-1)
    // Only waiting input has kept the turn going, and that can have a turn of its own.
    const answered = hasStepped && last?.role === 'assistant' && last.stop === 'end'
    if (answered && this.#limitFor(account)) {
      agent.end({ status: 'done' })
      agent.signal.throwIfAborted()
    }
    this.#admit(agent, account)
    this.#watchTime()
  }

  /** Throws, having ended the turn, if there is no room. Else returns how to close the request. */
  openRequest(agent: ActiveAgent): (charge: Charge | undefined) => void {
    const { account } = this.#turnOf(agent)
    this.#admit(agent, account)
    const pending = (change: number): void => {
      account.pending += change
      this.#pending += change
      this.#watchTime()
    }
    pending(1)
    return charge => {
      if (charge) {
        account.tally = addCharge(account.tally, charge)
        void this.#record({ ...charge, excused: account.excused || undefined })
      }
      pending(-1)
    }
  }

  /** Notes when something begins or ceases to wait for a person. */
  observe(event: EventOf<typeof waits>): void {
    if (event.type === 'wait.started' || event.type === 'approval.requested')
      this.#waits = [...this.#waits, event.id]
    else this.#waits = this.#waits.filter(id => id !== event.id)
    this.#watchTime()
  }

  /** Ends every turn. */
  endAll(ending: Ending): void {
    this.#end(() => true, ending)
  }

  #end(test: (turn: Turn) => boolean, ending: Ending): void {
    // Sub-agents first: a parent that ends interrupts them, and the first ending wins.
    for (const { agent } of this.#turns.filter(test).reverse()) agent.end(ending)
  }

  #turnOf(agent: ActiveAgent): Turn {
    agent.signal.throwIfAborted()
    return this.#turns.find(turn => turn.agent === agent) as Turn
  }

  #limitFor(account: Account): Ending | undefined {
    const spent = reached('session', this.limits.session, this.used)
    // One command may still ask, as /compact does. Any number would make the limit meaningless.
    if (spent && account.command && !ledger.of(this.#main).excused) account.excused = true
    const used = amountsOf(account.tally, account.pending, this.#clock.ms - account.openedAt)
    return (account.excused ? undefined : spent) ?? reached('turn', this.limits.turn, used)
  }

  #admit(agent: ActiveAgent, account: Account): void {
    const ending = this.#limitFor(account)
    if (ending) this.#end(turn => turn.account === account, ending)
    agent.signal.throwIfAborted()
  }

  /** Starts or stops the clock, ends the turns that are out of time, and waits for the next. */
  #watchTime(): void {
    const waiting = this.#waits.length > 0 && this.#pending === 0
    this.#clock.running = this.#turns.length > 0 && !waiting
    let soonest = Number.POSITIVE_INFINITY
    for (const { account, agent } of this.#turns) {
      for (const scope of account.command ? (['turn'] as const) : (['session', 'turn'] as const)) {
        const limit = this.limits[scope].timeMs
        if (limit === undefined || agent.signal.aborted) continue
        const timeMs = scope === 'turn' ? this.#clock.ms - account.openedAt : this.used.timeMs
        const ending = reached(scope, { timeMs: limit }, { timeMs })
        if (ending) this.#end(turn => turn.account === account, ending)
        else soonest = Math.min(soonest, limit - timeMs, longestTimer)
      }
    }
    // Last, since ending a turn ends its waits, which comes here again.
    clearTimeout(this.#timer)
    if (this.#clock.running && Number.isFinite(soonest))
      this.#timer = setTimeout(() => this.#watchTime(), soonest)
  }

  #record(charge?: Charge): Promise<unknown> {
    const now = this.#clock.ms
    const used = { timeMs: now - this.#recordedAt, charge }
    this.#recordedAt = now
    return this.#main.append({ type: 'budget.used', ...used })
  }
}
