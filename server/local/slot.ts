import type { Awaitable, Session } from 'taploop'
import { unknownSession } from '../errors.ts'
import { type Log, traceOf } from '../log.ts'
import { limitsOf } from '../tenants/limits.ts'
import type { Tenant } from '../types.ts'
import type { Alarms } from './alarms.ts'
import type { Live } from './engines.ts'
import { addWeight } from './history-limit.ts'
import { Journal } from './journal.ts'
import type { Memory } from './memory.ts'
import type { Recent } from './recent.ts'
import type { Records, SessionRecord } from './records.ts'
import { Sends } from './sends.ts'
import type { Meter } from './usage.ts'

/** What the sessions of one tenant share. */
export interface TenantSessions {
  readonly name: string
  readonly records: Records
  readonly recent: Recent
  readonly alarms: Alarms
  readonly meter: Meter
  readonly slots: Map<string, Slot>
  readonly memory: Memory<Slot>
  readonly log: Log
}

/** What is on disk of a session. */
export interface Stored {
  record: SessionRecord
  readonly journal: Journal
  readonly sends: Sends
}

/** One session id, for as long as its session is in memory or anybody is asking about it. */
export class Slot {
  readonly id: string
  readonly place: TenantSessions
  stored: Stored | undefined
  live: Live | undefined
  lastUsed = Date.now()
  /** Calls that have started and not ended. */
  calls = 0
  #stopListening = nothing
  #requests = 0
  #streams = 0
  #queue: Promise<unknown> = Promise.resolve()

  constructor(id: string, place: TenantSessions) {
    this.id = id
    this.place = place
  }

  get isIdle(): boolean {
    return this.#requests === 0 && !this.isWorking
  }

  get isWorking(): boolean {
    const { stored, live, calls } = this
    if (!stored || !live) return false
    return (
      calls + stored.journal.turns.size + stored.sends.running.size > 0 || live.residency.hasWork
    )
  }

  /**
   * Runs `step` after those before it, so that a load or an unload overlaps nothing, and requests
   * reach the engine in the order that they came. A step must not wait for a turn.
   */
  inOrder<Value>(step: () => Awaitable<Value>): Promise<Value> {
    this.#requests++
    const done = this.#queue.then(step).finally(() => {
      this.#requests--
      this.lastUsed = Date.now()
      this.#leaveIfUnused()
    })
    this.#queue = done.then(nothing, nothing)
    return done
  }

  /** Keeps the journal, and not the session, until the returned function is called. */
  listen(): () => void {
    this.#streams++
    return () => {
      this.#streams--
      this.#leaveIfUnused()
    }
  }

  find(): Stored | undefined {
    if (this.stored) return this.stored
    const { records, log, name } = this.place
    const record = records.read(this.id)
    if (!record) return undefined
    const folder = records.folderOf(this.id)
    const journal = new Journal(folder, this.id, error => {
      log('error', 'journal.failed', { tenant: name, sessionId: this.id, ...traceOf(error) })
      // Nobody could be told what it does, and its events would pile up in memory.
      void this.live?.session.interrupt()
    })
    this.stored = { record, journal, sends: new Sends(folder) }
    return this.stored
  }

  demand(instance: string | undefined): Stored {
    const stored = this.find()
    if (stored && (instance ?? stored.record.instance) === stored.record.instance) return stored
    throw unknownSession(this.id)
  }

  /** The session, loaded if need be. Only within `inOrder`. */
  async load(tenant: Tenant, stored: Stored): Promise<Session> {
    const { record, journal } = stored
    journal.maxBytes = limitsOf(tenant).journalBytes
    this.live?.engine.compare(tenant)
    const state = this.live?.engine.state
    if (state === 'revoked' || (state === 'outdated' && !this.isWorking)) await this.unload()
    if (this.live) return this.live.session

    const { memory, log, name } = this.place
    await memory.checkPlugins(tenant)
    const engine = memory.engineFor(tenant)
    try {
      await Promise.all([memory.makeRoom(this, tenant), engine.parts])
      this.live = await engine.open(record)
    } catch (error) {
      memory.sessions.delete(this)
      engine.release()
      throw error
    }
    this.#stopListening = this.live.session.on(event => {
      this.lastUsed = Date.now()
      if (event.type === 'usage') this.place.meter.add(event.usage)
      journal.add(event)
    })
    const { residency } = this.live
    residency.changed = () => this.#keepWake(stored, residency.wake)
    residency.changed()
    addWeight(this, tenant, 0)
    log('info', 'session.loaded', { tenant: name, sessionId: this.id })
    return this.live.session
  }

  /** Interrupts the session, stores all, and takes it out of memory. Only within `inOrder`. */
  async unload(): Promise<void> {
    const { live, stored } = this
    if (!live || !stored) return
    const { memory, log, name } = this.place
    const fields = { tenant: name, sessionId: this.id }
    const failed = (error: unknown): void =>
      log('error', 'session.close_failed', { ...fields, ...traceOf(error) })
    // Plugins withdraw all that they have registered as they close.
    live.residency.changed = undefined
    await live.session.close().catch(failed)
    await Promise.allSettled(stored.sends.running.values())
    // A plugin's stray timer must not write to a journal that another load has taken up.
    this.#stopListening()
    this.#stopListening = nothing
    try {
      stored.journal.endTurns(this.id)
    } catch (error) {
      failed(error)
    }
    this.live = undefined
    memory.sessions.delete(this)
    live.engine.release()
    log('info', 'session.unloaded', fields)
  }

  /** Unloads it, unless a request that came first has loaded it anew. */
  evict(): Promise<void> {
    const { live } = this
    return this.inOrder(() => (this.live === live ? this.unload() : undefined))
  }

  /** Unloads it, and ends its streams with `reason`. */
  close(reason: Error): Promise<void> {
    return this.inOrder(async () => {
      await this.unload()
      this.forget(reason)
    })
  }

  forget(reason: Error): void {
    this.stored?.journal.close(reason)
    this.stored = undefined
  }

  #keepWake(stored: Stored, wake: number | undefined): void {
    if (wake === stored.record.wake) return
    this.place.records.write({ ...stored.record, wake })
    stored.record = { ...stored.record, wake }
    this.place.alarms.set(this.id, wake)
  }

  #leaveIfUnused(): void {
    if (this.#requests + this.#streams > 0 || this.live) return
    this.forget(unknownSession(this.id))
    this.place.slots.delete(this.id)
  }
}

function nothing(): void {}
