import { setImmediate as afterMicrotasks } from 'node:timers/promises'
import type { SessionStore } from 'taploop/plugins'
import { hosting, type Tenant, type TenantStore, traceOf } from 'taploop/server'
import type { Setup } from '../types.ts'
import type { Journal } from './journal.ts'
import { type Lease, Link } from './link.ts'
import { Running } from './running.ts'

/** What the sessions of one tenant share. */
interface TenantSessions {
  readonly memory: hosting.Memory<Resident>
  /** By id: the sessions that are in memory, or on their way in or out. */
  readonly slots: Map<string, Resident>
}

/** What the sessions of one worker share. */
export interface WorkerContext {
  readonly memory: hosting.Memory<Resident>
  readonly tenants: Pick<TenantStore, 'get' | 'list'>
  readonly log: hosting.Log
  readonly places: Map<string, TenantSessions>
  /** The tenant's store, which takes a log from its writer only while the journal is the owner's. */
  storeOf(journal: Journal): SessionStore
}

/** A session's place in a worker's memory. Its owner calls one method at a time. */
export class Resident implements hosting.Resident {
  live: hosting.Live | undefined
  running: Running | undefined
  link: Link | undefined
  /** As it was when the session was last asked for. */
  tenant!: Tenant
  lastUsed = Date.now()
  /** Actions that have started and not ended. */
  calls = 0
  /** Set while its owner is handling requests. */
  isAttended = false
  readonly place: TenantSessions
  readonly evict: () => Promise<void>
  readonly #worker: WorkerContext
  readonly #lease: Lease

  /** `evict` has the owner unload it. */
  constructor(worker: WorkerContext, lease: Lease, evict: () => Promise<void>) {
    const { tenant } = lease.journal
    this.#worker = worker
    this.#lease = lease
    this.evict = evict
    this.place = worker.places.get(tenant) ?? { memory: worker.memory, slots: new Map() }
    worker.places.set(tenant, this.place)
  }

  get isWorking(): boolean {
    const { running, live, link, calls } = this
    if (!running || !live) return false
    const hasInput = running.sends.areWaiting && !link?.isStopping
    return calls > 0 || running.isBusy || hasInput || live.residency.hasWork
  }

  get isIdle(): boolean {
    return !this.isAttended && !this.isWorking
  }

  /** Whether another worker could go on from here with nothing lost or done again. */
  get canMove(): boolean {
    const { link, live, running, calls } = this
    if (!link || !live || calls > 0) return calls === 0
    if (!live.session.busy) return !running?.sends.areOpen
    const isAsking = this.#lease.journal.progress.approvals.length > 0
    return link.running === 0 && (link.isParked || isAsking)
  }

  /** The session, loaded if need be, on an engine that fits its tenant. */
  async load(isCalledOff: boolean): Promise<Running> {
    const { journal, ownership } = this.#lease
    const { memory, tenants, log } = this.#worker
    const tenant = await tenants.get(journal.tenant)
    if (!tenant) throw hosting.unauthenticated()
    this.tenant = tenant
    journal.maxBytes = hosting.limitsOf(tenant).journalBytes
    this.live?.engine.compare(tenant)
    const state = this.live?.engine.state
    if (state === 'revoked' || (state === 'outdated' && !this.isWorking)) await this.unload()
    if (this.running) return this.running

    await memory.checkPlugins(tenant)
    const link = new Link(this.#lease)
    const engine = memory.engineFor(tenant)
    this.link = link
    this.place.slots.set(journal.sessionId, this)
    let setup: Setup
    try {
      const [, { root }] = await Promise.all([memory.makeRoom(this, tenant), engine.parts])
      setup = journal.isMade ? journal.setup : await this.#firstSetup(root)
      ownership.signal.throwIfAborted()
      this.live = await engine.open({ id: journal.sessionId, ...setup })
    } catch (error) {
      this.#vacate(engine)
      throw error
    }
    const { session, residency } = this.live
    journal.settle(setup)
    this.running = new Running(session, journal, link, isCalledOff)
    residency.changed = () => {
      journal.progress.wake = residency.wake
      void journal.flush()
    }
    residency.changed()
    hosting.addWeight(this, tenant, 0)
    log('info', 'session.loaded', { tenant: tenant.name, sessionId: session.id })
    return this.running
  }

  /** Interrupts the session, and takes it out of memory. Once it is lost, this writes nothing. */
  async unload(): Promise<void> {
    const { live } = this
    if (!live) return
    const { journal } = this.#lease
    const { log } = this.#worker
    const fields = { tenant: journal.tenant, sessionId: journal.sessionId }
    const { signal } = this.#lease.ownership
    // Plugins withdraw all that they have registered as they close.
    live.residency.changed = undefined
    if (!signal.aborted && this.running?.isBusy) await this.running.interrupt()
    await live.session.close().catch(error => {
      if (!signal.aborted) log('error', 'session.close_failed', { ...fields, ...traceOf(error) })
    })
    // For the answers that follow from the last events.
    await afterMicrotasks()
    this.running?.stop()
    this.live = undefined
    this.running = undefined
    this.#vacate(live.engine)
    log('info', 'session.unloaded', fields)
  }

  /** A log that was copied in resumes in its own folder, if that is the tenant's. */
  async #firstSetup(root: string): Promise<Setup> {
    const { journal } = this.#lease
    const { sessionId, setup } = journal
    const own = (await this.#worker.storeOf(journal).find(sessionId))?.cwd
    const cwd = own && hosting.liesIn(root, own) ? own : setup.cwd
    return { ...setup, cwd: (await hosting.folderIn(root, cwd)).name }
  }

  #vacate(engine: hosting.Live['engine']): void {
    this.link = undefined
    this.place.slots.delete(this.#lease.journal.sessionId)
    this.#worker.memory.sessions.delete(this)
    engine.release()
  }
}
