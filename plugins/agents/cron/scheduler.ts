import { type ActiveAgent, type Agent, messageOf, type SessionContext } from 'taploop'
import { appendNote, Residency, type ResidencyService, type ScheduleInfo } from 'taploop/kit'
import type { Schedules } from './schedules.ts'
import { clockTime } from './times.ts'

/** Timers stand still while a machine sleeps, and do not follow a clock that is set. */
const longestWaitMs = 60_000
/** For a prompt that is due, and found the session busy or still opening. */
const retryMs = 1000

/** Starts a turn for each prompt that is due, and has a host keep the session in memory for it. */
export class Scheduler {
  readonly #main: Agent
  readonly #schedules: Schedules
  readonly #residency: ResidencyService | undefined
  readonly #signal: AbortSignal
  #timer: NodeJS.Timeout | undefined
  #wake: { readonly time?: number; readonly withdraw?: () => void } = {}

  constructor({ agent, signal, optional }: SessionContext, schedules: Schedules) {
    this.#main = agent
    this.#schedules = schedules
    this.#residency = optional(Residency)
    this.#signal = signal
    schedules.changed = () => this.set()
    this.#residency?.keepWhile(() => (schedules.earliest ?? Infinity) <= Date.now())
    signal.addEventListener('abort', () => clearTimeout(this.#timer))
  }

  /** Waits for the earliest time, and at least `leastMs`. */
  set(leastMs = 0): void {
    if (this.#signal.aborted) return
    const time = this.#schedules.earliest
    clearTimeout(this.#timer)
    if (time !== undefined) {
      const wait = Math.min(Math.max(time - Date.now(), leastMs), longestWaitMs)
      this.#timer = setTimeout(() => this.tick(), wait)
    }
    if (time === this.#wake.time) return
    const { withdraw } = this.#wake
    this.#wake = { time, withdraw: time === undefined ? undefined : this.#residency?.wakeAt(time) }
    withdraw?.()
  }

  /** Runs the prompt whose turn it is, unless the session is busy. */
  tick(): void {
    if (this.#signal.aborted) return
    const due = this.#schedules.due(Date.now())
    if (due) this.#start(due)
    try {
      this.set(due ? retryMs : 0)
    } catch (error) {
      const message = `The next scheduled time could not be stored for the host: ${messageOf(error)}`
      this.#main.emit({ type: 'diagnostic', level: 'warning', code: 'wake_failed', message })
    }
  }

  #start(due: ScheduleInfo): void {
    let spent: Promise<void> | undefined
    const spend = (): Promise<void> => {
      spent ??= this.#schedules.spend(due.id, Date.now())
      return spent
    }
    const turn = this.#main.claim(agent => spend().then(() => deliver(due, agent)))
    // Also if the turn ends before it begins, or the next would be claimed at once, for ever.
    if (turn) spend().catch(() => {})
  }
}

async function deliver(schedule: ScheduleInfo, agent: ActiveAgent): Promise<void> {
  const { id, prompt, timezone, next: due } = schedule
  agent.emit({ type: 'cron.fired', id, due, prompt })
  const time = `${clockTime(due, timezone)} (${timezone})`
  const note = `The next message is the scheduled prompt ${id}, due at ${time}. The user may be away.`
  await appendNote(agent, 'cron', note)
  // As the queue delivers input, so that every client shows it.
  const ids = [`cron-${id}-${due}`]
  const content = [{ type: 'text', text: prompt, literal: true }] as const
  await agent.append({ type: 'message', message: { role: 'user', content, inputIds: ids } })
  agent.emit({ type: 'input.delivered', ids, contents: [content] })
}
