import { randomBytes } from 'node:crypto'
import {
  addUsage,
  type Entry,
  type Json,
  type Reply,
  type Session,
  type SessionEvent,
  type TurnResult,
  textOf,
} from 'taploop'
import { hosting } from 'taploop/server'
import { CarriedApprovals } from './approvals.ts'
import type { Journal } from './journal.ts'
import type { Link } from './link.ts'
import type { OpenTurn } from './progress.ts'
import { approvalOf, type ResumePoint, resumePointOf, unfinished } from './recovery.ts'
import { interrupted, Sends } from './sends.ts'

/** A turn that another worker began. Clients go on knowing it by its first id. */
interface Resumed extends Pick<OpenTurn, 'id' | 'usage'> {
  readonly text: string
  /** The id of the engine's turn that goes on with it, once there is one. */
  ownId?: string
}

/** A session in memory, which goes on from wherever its last owner left it. */
export class Running {
  readonly sends: Sends
  /** Stops listening, so that a plugin's stray timer writes nothing after an unload. */
  readonly stop: () => void
  readonly #session: Session
  readonly #journal: Journal
  readonly #link: Link
  readonly #approvals: CarriedApprovals
  #resumed: Resumed | undefined
  /** Lets input in, which waits while a resumed turn has to be left alone. */
  #admit: (() => void) | undefined
  /** Whether the queue has input from before the takeover, and holds it back. */
  #isPaused: boolean

  /** With `isCalledOff`, an interrupt is waiting, and so an open turn does not go on. */
  constructor(session: Session, journal: Journal, link: Link, isCalledOff: boolean) {
    const log = link.opening as Entry[]
    link.opening = undefined
    this.#session = session
    this.#journal = journal
    this.#link = link
    this.#approvals = new CarriedApprovals(journal)
    this.sends = new Sends(journal, session, link, log)
    this.sends.declined = () => this.settle()
    link.storing = entry => this.sends.noteEntry(entry)

    const { progress } = journal
    const { turn, approvals } = progress
    const point: ResumePoint =
      turn && !isCalledOff ? resumePointOf(progress, log) : { type: 'over' }
    const again = point.type === 'midway' ? point.again : []
    const carried = again.flatMap(call => approvalOf(approvals, call) ?? [])
    for (const draft of unfinished(progress, log, carried, hosting.lostTurn))
      this.#publish(draft as SessionEvent)
    progress.tasks = []
    this.#isPaused = progress.inputs.length > 0
    if (turn && point.type === 'over') this.#endTurn(isCalledOff ? interrupted : hosting.lostTurn)
    else if (turn) {
      const reply = point.type === 'midway' && point.reply
      this.#resumed = { id: turn.id, usage: turn.usage, text: reply ? textOf(reply) : '' }
    }

    this.stop = session.on(event => this.#observe(event))
    this.#admit = this.sends.hold()
    if (point.type === 'midway') this.#goOn(point)
    if (!isCalledOff && (point.type !== 'midway' || (again.length === 0 && !point.isAlone)))
      this.#letInputIn()
  }

  get isBusy(): boolean {
    const { turn, children } = this.#journal.progress
    return this.#session.busy || turn !== undefined || children.length > 0 || this.sends.areOpen
  }

  /** Ends a turn that left nothing in the log, if no input has come to take its place. */
  settle(): void {
    const isVacant = this.#resumed && !this.#resumed.ownId && !this.#admit
    if (isVacant && !this.sends.areOpen && !this.sends.areWaiting) this.#endTurn(hosting.lostTurn)
  }

  call(action: string, args: Json | undefined): Promise<Json> {
    return this.#approvals.call(action, args, (name, given) => this.#session.call(name, given))
  }

  /** As in one process, all input that waits is handed back. */
  async interrupt(): Promise<void> {
    this.sends.returnWaiting()
    if (this.#isPaused) {
      this.#isPaused = false
      const waiting = this.#journal.progress.inputs.filter(({ isDelivered }) => !isDelivered)
      // The queue may have handed one back itself.
      await Promise.allSettled(waiting.map(({ id }) => this.#session.call('queue.remove', { id })))
    }
    await this.#session.interrupt()
    if (this.#resumed && !this.#resumed.ownId) this.#endTurn(interrupted)
    this.#letInputIn()
  }

  /** Ends the turn that has taken in the send at this position, or hands that back. */
  async abort(position: number): Promise<void> {
    if (await this.sends.abort(position)) return
    // An earlier owner gave it to the engine, so it has no signal here.
    const input = this.#journal.progress.inputs.find(each => each.position === position)
    if (!input) return
    const isTakenBack =
      !input.isDelivered &&
      (await this.#session.call('queue.remove', { id: input.id }).then(
        () => true,
        () => false,
      ))
    if (!isTakenBack) await this.#link.main.interrupt()
  }

  /** Starts the turn. Calls that never started come again as a reply, for which no model is asked. */
  #goOn({ again, isAlone }: Extract<ResumePoint, { type: 'midway' }>): void {
    const content = again.map(({ native, ...call }) => {
      const id = `call_${randomBytes(12).toString('hex')}`
      const approval = approvalOf(this.#journal.progress.approvals, call)
      if (approval) this.#approvals.expect(approval, id)
      return { ...call, id }
    })
    if (content.length > 0)
      this.#link.nextReply = (): Reply => {
        if (!isAlone) this.#letInputIn()
        return { role: 'assistant', content, stop: 'end' }
      }
    // A store that fails, fails the turn.
    this.#link.main.append({ type: 'turn.continued' }).catch(() => {})
    void this.#link.main.claim(() => {})
  }

  #letInputIn(): void {
    const admit = this.#admit
    this.#admit = undefined
    if (!admit) return
    // It fails only if the session is closing.
    if (this.#isPaused) this.#session.call('queue.resume').then(admit, () => {})
    else admit()
    this.#isPaused = false
  }

  #observe(given: SessionEvent): void {
    const event = this.#approvals.translate(given)
    const resumed = this.#resumed
    if (!resumed || event.agentId !== 'main') this.#publish(event)
    else if (event.type === 'turn.started') resumed.ownId = event.turnId
    else if (event.type === 'turn.waiting') this.#publish({ ...event, turnId: resumed.id })
    else if (event.type !== 'turn.ended') this.#publish(event)
    else {
      this.#resumed = undefined
      this.#link.nextReply = undefined
      const isAsked = event.usage.outputTokens > 0
      const text = event.text || isAsked ? event.text : resumed.text
      const usage = addUsage(resumed.usage, event.usage)
      this.#publish({ ...event, turnId: resumed.id, text, usage })
      this.#letInputIn()
    }
  }

  #publish(event: SessionEvent): void {
    this.#journal.add(event)
    this.sends.noteEvent({ ...event, agentId: event.agentId ?? 'main' })
  }

  #endTurn(result: TurnResult): void {
    const { id: turnId, usage } = this.#journal.progress.turn as OpenTurn
    this.#resumed = undefined
    this.#publish({ type: 'turn.ended', turnId, ...result, usage } as SessionEvent)
  }
}
