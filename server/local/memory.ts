import { setTimeout as sleep } from 'node:timers/promises'
import { TaploopError } from 'taploop'
import { draining, limitReached } from '../errors.ts'
import { type Log, traceOf } from '../log.ts'
import { limitsOf } from '../tenants/limits.ts'
import type { Tenant } from '../types.ts'
import { type EngineSettings, type Live, TenantEngine } from './engines.ts'
import { type HeapReading, watchHeap } from './heap.ts'

/** Shares of the heap: idle sessions go; a tenant's work stops if that was not enough; or at once. */
const [unloadAt, stopAt, lastChanceAt] = [0.6, 0.7, 0.8]
/** About what a session takes before it has any history. */
const bytesPerSession = 256 * 1024
/** A small session that was used this lately would load again at once, and its client wait for that. */
const [inUseMs, smallBytes] = [5000, 1024 * 1024]

/** How much stays in memory, and for how long. */
export interface MemorySettings extends EngineSettings {
  readonly idleMs: number
  readonly maxOpenSessions: number
  readonly maxIdleEngines: number
}

/** What the choice of which sessions leave needs of each. */
interface Held {
  readonly tenant: string
  readonly live: Live | undefined
  readonly isIdle: boolean
  readonly lastUsed: number
  evict(): Promise<void>
}

/** The engines and sessions that are in memory, and the choice of which leave. */
export class Memory {
  readonly sessions = new Set<Held>()
  readonly engines = new Set<TenantEngine>()
  readonly log: Log
  isDraining = false
  readonly #settings: MemorySettings
  readonly #current = new Map<string, TenantEngine>()
  readonly #closing = new Set<Promise<void>>()
  readonly #stopWatching = watchHeap(reading => this.relieve(reading))
  /** When the last sessions that left for lack of memory were gone, as `performance.now()`. */
  #relieved = 0
  #wasHigh = false
  #isStopping = false

  constructor(settings: MemorySettings) {
    this.#settings = settings
    this.log = settings.log
  }

  /** Before a session loads, so that its engine has the replacements that are installed now. */
  async checkPlugins({ name }: Tenant): Promise<void> {
    await this.#current.get(name)?.checkPlugins()
  }

  /** The tenant's engine. Release it when done. */
  engineFor(tenant: Tenant): TenantEngine {
    if (this.isDraining) throw draining()
    let engine = this.#current.get(tenant.name)
    engine?.compare(tenant)
    if (engine?.state !== 'current') {
      engine = new TenantEngine(tenant, this.#settings)
      this.#current.set(tenant.name, engine)
      this.engines.add(engine)
    }
    engine.users++
    return engine
  }

  /** Takes a place for a session. If there is none, the one that has been idle longest gives it up. */
  async makeRoom(slot: Held, tenant: Tenant): Promise<void> {
    const leaving: Promise<void>[] = []
    const fit = (slots: Held[], name: string, limit: number): void => {
      const excess = slots.length + 1 - limit
      if (excess <= 0) return
      const idle = idleOf(slots)
      if (idle.length < excess)
        throw limitReached(name, limit, 'All of those are at work. Wait for one, or close one.')
      leaving.push(...idle.slice(0, excess).map(each => this.#evict(each)))
    }
    fit(this.#sessionsOf(tenant), 'openSessions', limitsOf(tenant).openSessions)
    const { maxOpenSessions } = this.#settings
    if (this.sessions.size >= maxOpenSessions)
      fit([...this.sessions], 'maxOpenSessions', maxOpenSessions)
    this.sessions.add(slot)
    await Promise.all(leaving)
  }

  /**
   * Unloads idle sessions until the tenant's others fit its `historyBytes`, with `more` for this
   * one. If they cannot, it gives the refusal, and unloads nothing for input that is refused.
   */
  fit(slot: Held, tenant: Tenant, more = 0): TaploopError | undefined {
    const { historyBytes } = limitsOf(tenant)
    const loaded = this.#sessionsOf(tenant)
    let excess = weightOfAll(loaded) + more - historyBytes
    const cached = loaded.reduce((sum, { live }) => sum + (live?.residency.cacheBytes ?? 0), 0)
    if (excess + cached > 0) releaseCaches(loaded)
    if (excess <= 0) return undefined
    const idle = idleOf(loaded).filter(each => each !== slot)
    const fits = excess <= weightOfAll(idle)
    for (const each of fits || more === 0 ? idle : []) {
      if (excess <= 0) break
      excess -= weightOfAll([each])
      void this.#evict(each)
    }
    if (fits) return undefined
    const advice =
      more > historyBytes
        ? 'Send less.'
        : weightOfAll([slot]) + more > historyBytes
          ? 'Send /compact or /clear, or start another session.'
          : 'Wait for the work of another session to end, or send /compact or /clear.'
    return limitReached('historyBytes', historyBytes, advice)
  }

  /**
   * The net for bytes that no limit counts. Idle sessions go first, and then the work of the tenant
   * that has taken in and allocated most.
   */
  relieve({ share, since, allocated }: HeapReading): void {
    if (share < stopAt) this.#wasHigh = false
    // What has been let go of since then is still in that share.
    if (share < unloadAt || (since < this.#relieved && share < lastChanceAt)) return
    releaseCaches([...this.sessions])
    const allIdle = idleOf([...this.sessions])
    const idle = allIdle.filter(
      slot => slot.lastUsed <= Date.now() - inUseMs || weightOfAll([slot]) > smallBytes,
    )
    const leaving = idle.map(slot => this.#evict(slot))
    // One high reading may still hold the garbage of a tenant that has been stopped.
    const mustStop = share >= (allIdle.length > 0 && !this.#wasHigh ? lastChanceAt : stopAt)
    const tenant = mustStop && !this.#isStopping ? heaviestOf(this.sessions, allocated) : undefined
    this.#wasHigh = share >= stopAt && tenant === undefined && !this.#isStopping
    if (tenant !== undefined) leaving.push(this.#stop(tenant))
    if (leaving.length === 0) return
    const percent = Math.round(share * 100)
    this.log('warning', 'memory.low', { percent, unloaded: idle.length, tenant })
    this.#relieved = Number.POSITIVE_INFINITY
    // A plugin that is slow to close must not hold the next relief up.
    void Promise.race([Promise.allSettled(leaving), sleep(2000, null, { ref: false })]).then(() => {
      for (const engine of this.engines) if (engine.users === 0) this.#close(engine)
      this.#relieved = performance.now()
      this.#isStopping = false
    })
  }

  /** Has every engine take note of what its tenant is now. */
  async compareTenants(): Promise<void> {
    const { tenants } = this.#settings
    for (const engine of [...this.engines]) engine.compare(await tenants.get(engine.tenant.name))
    this.sweep()
  }

  /** Lets go of what has been idle for too long, or belongs to a tenant that has changed. */
  sweep(): void {
    const { idleMs, maxIdleEngines } = this.#settings
    const longAgo = Date.now() - idleMs
    for (const slot of this.sessions) {
      const state = slot.live?.engine.state
      const isDue = state === 'outdated' || slot.lastUsed <= longAgo
      if (state === 'revoked' || (isDue && slot.isIdle)) void this.#evict(slot)
    }
    const unused = [...this.engines].filter(engine => engine.users === 0)
    for (const [rank, engine] of unused.sort((a, b) => b.lastUsed - a.lastUsed).entries())
      if (engine.state !== 'current' || engine.lastUsed <= longAgo || rank >= maxIdleEngines)
        this.#close(engine)
  }

  async close(): Promise<void> {
    this.#stopWatching()
    for (const engine of this.engines) this.#close(engine)
    await Promise.all(this.#closing)
  }

  /** Its engines go too, with whatever their plugins hold. */
  async #stop(name: string): Promise<void> {
    this.#isStopping = true
    const error = new TaploopError(
      'limit_reached',
      "The server is short of memory, so this tenant's work was stopped, as the largest. Its sessions are stored. Go on with less at once.",
    )
    for (const engine of this.engines) if (engine.tenant.name === name) engine.state = 'revoked'
    const slots = [...this.sessions].filter(({ tenant }) => tenant === name)
    for (const { live } of slots) live?.stop(error)
    await Promise.all(slots.map(slot => this.#evict(slot)))
  }

  #sessionsOf({ name }: Tenant): Held[] {
    return [...this.sessions].filter(({ tenant }) => tenant === name)
  }

  /** Its place is free at once, so that no two requests count on the same one. */
  #evict(slot: Held): Promise<void> {
    this.sessions.delete(slot)
    return slot.evict()
  }

  #close(engine: TenantEngine): void {
    const tenant = engine.tenant.name
    this.engines.delete(engine)
    if (this.#current.get(tenant) === engine) this.#current.delete(tenant)
    const closed = engine
      .close()
      .then(() => this.log('info', 'engine.unloaded', { tenant }))
      .catch(error => this.log('error', 'engine.close_failed', { tenant, ...traceOf(error) }))
      .finally(() => this.#closing.delete(closed))
    this.#closing.add(closed)
  }
}

/** The one that has been idle longest comes first. */
function idleOf(slots: readonly Held[]): Held[] {
  return slots.filter(each => each.isIdle).sort((a, b) => a.lastUsed - b.lastUsed)
}

function releaseCaches(slots: readonly Held[]): void {
  for (const { live } of slots) live?.residency.releaseCaches()
}

function weightOfAll(slots: readonly Held[]): number {
  return slots.reduce((sum, { live }) => sum + (live?.weight.bytes ?? 0), 0)
}

function heaviestOf(
  slots: Iterable<Held>,
  allocated: HeapReading['allocated'],
): string | undefined {
  const sums = new Map<string, number>()
  for (const { tenant, live, isIdle } of slots) {
    const bytes = isIdle ? 0 : bytesPerSession + (live?.weight.total ?? 0)
    sums.set(tenant, (sums.get(tenant) ?? allocated?.get(tenant) ?? 0) + bytes)
  }
  return [...sums].sort(([, a], [, b]) => b - a)[0]?.[0]
}
