import { setTimeout as sleep } from 'node:timers/promises'
import { abortable, errorInfo, TaploopError } from 'taploop'
import { hosting, traceOf } from 'taploop/server'
import type { Answer, Request } from '../types.ts'
import { Bell } from '../watch.ts'
import type { Tenure } from './link.ts'
import { isUnderWay } from './progress.ts'
import { looseEnds } from './recovery.ts'
import { callsOff, type Handling, handle } from './requests.ts'
import { Resident, type Site } from './resident.ts'
import type { Running } from './running.ts'
import { answerSend } from './sends.ts'

/** A session that cannot be loaded, or that keeps asking for a time gone by, waits this long. */
const wakeRetryMs = 30_000
/** A worker that is full leaves a session to others this often, before its request is refused. */
const passes = 3

/** Says that another worker should try. */
class Pass extends TaploopError {}

/** One worker's time with one session: it handles requests in order until the session leaves memory. */
export class Owner {
  /** Rung when there may be a request. */
  readonly bell = new Bell()
  readonly #handling: Handling
  readonly #attempt: number
  /** The requests that have been read and not handled. */
  #requests: Request[] = []
  #evicting: { readonly done: Promise<void>; resolve(): void } | undefined
  /** Set once the session is to go to another worker. When it is aborted, that waits no longer. */
  #moving: AbortSignal | undefined

  constructor(site: Site, given: Omit<Tenure, 'answerFor'>, attempt: number) {
    const { tenant, sessionId } = given.journal
    const answerFor = (error: unknown): Answer => {
      if (error instanceof TaploopError) return { error: errorInfo(error) }
      site.log('error', 'request.crashed', { tenant, sessionId, ...traceOf(error) })
      const message = 'The server failed. The operator finds why in its log.'
      return { error: { code: 'internal', message } }
    }
    const tenure = { ...given, answerFor }
    const resident = new Resident(site, tenure, () => this.#evict())
    this.#handling = { ...tenure, site, resident, load: () => this.#load() }
    this.#attempt = attempt
  }

  /** Unloads the session if it is not at work. */
  expire(): void {
    if (this.#handling.resident.isIdle) void this.#evict()
  }

  /** Hands the session on between two steps, or wherever it is once `grace` is aborted. */
  move(grace: AbortSignal): void {
    const { link, running } = this.#handling.resident
    this.#moving = grace
    if (link) link.isStopping = true
    running?.sends.hold()
    this.bell.ring()
  }

  /** Gives the time until the session needs an owner, if it does. Rejects once it is lost. */
  async run(): Promise<number | null> {
    const { journal, ownership, resident } = this.#handling
    const { progress } = journal
    const serving = this.#serve()
    try {
      if (await abortable(serving, ownership.signal)) return null
      if (await journal.release(resident.live !== undefined || isUnderWay(progress))) return 0
      if (progress.wake === undefined) return null
      const waitMs = progress.wake - Date.now()
      return waitMs > 0 ? waitMs : wakeRetryMs
    } finally {
      // Nothing is stored from here on, so a turn that this interrupts stays open for the next owner.
      ownership.abort(hosting.draining())
      await serving.catch(() => {})
      await resident.unload()
      this.#evicting?.resolve()
    }
  }

  /** `true`: the session is deleted. */
  async #serve(): Promise<boolean> {
    const { journal, ownership, resident, site } = this.#handling
    const { progress } = journal
    this.#requests = await journal.unseen()
    resident.isAttended = true
    if (isUnderWay(progress) || (progress.wake ?? Number.POSITIVE_INFINITY) <= Date.now()) {
      const inLog = await this.#load().then(
        ({ sends }) => sends.inherited,
        error => this.#giveUp(error),
      )
      this.#requests = this.#requests.filter(({ position }) => !inLog.includes(position))
    }
    for (;;) {
      resident.isAttended = true
      for (let request = this.#requests[0]; request; request = this.#requests[0]) {
        resident.lastUsed = Date.now()
        const isHandled = await this.#handle(request)
        if (isHandled && request.type === 'delete') return true
        this.#requests.shift()
      }
      resident.isAttended = false
      resident.running?.settle()
      void journal.flush()

      const isRevoked = resident.live?.engine.state === 'revoked'
      const isLeaving = this.#evicting || this.#moving
      if (isRevoked || (isLeaving && !resident.isWorking)) await resident.unload()
      // Work came first, so it takes back the place that it was to give up.
      else if (this.#evicting) site.memory.sessions.add(resident)
      this.#evicting?.resolve()
      this.#evicting = undefined
      if (!resident.live || this.#moving?.aborted) return false
      if (this.#moving && resident.canMove) {
        await resident.link?.quiet()
        if (resident.canMove) return false
      }

      await (this.#moving ? sleep(25) : this.bell.rung(ownership.signal))
      ownership.signal.throwIfAborted()
      if (this.bell.heard()) this.#requests = await journal.unseen()
    }
  }

  async #handle(request: Request): Promise<boolean> {
    try {
      await handle(this.#handling, request)
      return true
    } catch (error) {
      this.#passOn(error)
      this.#handling.journal.answer(request.position, this.#handling.answerFor(error), 'void')
      return false
    }
  }

  async #load(): Promise<Running> {
    const { journal, resident } = this.#handling
    const wasUnderWay = isUnderWay(journal.progress)
    const before = resident.running
    const running = await resident
      .load(wasUnderWay && this.#requests.some(callsOff))
      .catch(error => {
        const mayPass = wasUnderWay || this.#attempt < passes
        throw error.code === 'limit_reached' && mayPass
          ? new Pass(error.code, error.message)
          : error
      })
    if (running !== before && this.#moving) this.move(this.#moving)
    return running
  }

  /** Throws an error that is this worker's, and not the session's. */
  #passOn(error: unknown): void {
    this.#handling.ownership.signal.throwIfAborted()
    const { code } = error as TaploopError
    if (error instanceof Pass || /^(unavailable|draining|session_in_use)$/.test(code)) throw error
  }

  /** Ends what was under way in a session that no longer loads. Gives the sends that it answers. */
  #giveUp(error: unknown): number[] {
    this.#passOn(error)
    const { journal, site, answerFor } = this.#handling
    const { progress, tenant, sessionId } = journal
    site.log('error', 'session.load_failed', { tenant, sessionId, ...traceOf(error) })
    const failed = { ...hosting.lostTurn, ...answerFor(error) }
    for (const draft of looseEnds(progress, [], [], failed)) journal.add(draft)
    if (progress.turn) journal.add({ type: 'turn.ended', turnId: progress.turn.id, ...failed })
    const positions = progress.inputs.map(({ position }) => position)
    for (const position of positions) answerSend(journal, position, failed)
    progress.tasks = []
    return positions
  }

  #evict(): Promise<void> {
    if (!this.#evicting) {
      let resolve = (): void => {}
      const done = new Promise<void>(given => {
        resolve = given
      })
      this.#evicting = { done, resolve }
    }
    this.bell.ring()
    return this.#evicting.done
  }
}
