import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { TaploopError } from 'taploop'
import { fileStore, type OpenLog } from 'taploop/plugins'
import { draining, unauthenticated } from '../errors.ts'
import { traceOf } from '../log.ts'
import { tenantHome } from '../paths.ts'
import type { SessionHost, SessionRef, Tenant, TenantStore, Wait } from '../types.ts'
import { waitFor } from '../wait.ts'
import { Disk, diskFull, isDiskFull } from './disk.ts'
import { Memory, type MemorySettings } from './memory.ts'
import { follow } from './reader.ts'
import { Recent } from './recent.ts'
import { Records } from './records.ts'
import * as requests from './requests.ts'
import { Slot, type TenantSessions } from './slot.ts'
import { tryTenant } from './trial.ts'
import { FileLedger } from './usage.ts'

/** Runs sessions in this process, on an engine for each tenant, with their state in `home`. */
export async function localHost(
  settings: Omit<MemorySettings, 'ledger'> & { readonly tenants: TenantStore },
): Promise<SessionHost> {
  const { home, tenants, log, idleMs } = settings
  const lock = await lockHome(home, 'server')
  const ledger = new FileLedger(home, log)
  const disk = new Disk(home, log)
  const memory = new Memory({ ...settings, ledger, disk })
  const places = new Map<string, TenantSessions>()
  const allSlots = (): Slot[] => [...places.values()].flatMap(({ slots }) => [...slots.values()])
  const loaded = (): Slot[] => allSlots().filter(slot => memory.sessions.has(slot))
  let isClosed = false

  async function tenantNamed(name: string): Promise<Tenant> {
    const tenant = await tenants.get(name)
    if (isClosed) throw draining()
    if (tenant) return tenant
    throw unauthenticated()
  }

  function placeOf(name: string): TenantSessions {
    let place = places.get(name)
    if (!place) {
      const records = new Records(tenantHome(home, name))
      place = { name, records, recent: new Recent(), slots: new Map(), memory, disk }
      places.set(name, place)
    }
    return place
  }

  function inOrder<Value>(
    { tenant, sessionId }: SessionRef,
    step: (slot: Slot, tenant: Tenant) => Promise<Value> | Value,
  ): Promise<Value> {
    const place = placeOf(tenant)
    const slot = place.slots.get(sessionId) ?? new Slot(sessionId, place)
    place.slots.set(sessionId, slot)
    return slot
      .inOrder(async () => step(slot, await tenantNamed(tenant)))
      .catch(error => {
        throw isDiskFull(error) ? diskFull() : error
      })
  }

  const existing = <Value>(
    session: SessionRef,
    step: (request: requests.Request) => Promise<Value> | Value,
  ): Promise<Value> =>
    inOrder(session, (slot, tenant) =>
      step({ slot, tenant, stored: slot.demand(session.instance) }),
    )

  async function tenantsChanged(): Promise<void> {
    await memory.compareTenants()
    for (const { name, slots } of [...places.values()]) {
      if (await tenants.get(name)) continue
      await Promise.all([...slots.values()].map(slot => slot.close(unauthenticated())))
      places.delete(name)
    }
  }

  const failure = (event: string, tenant: string, sessionId?: string) => (error: unknown) =>
    log('error', event, { tenant, sessionId, ...traceOf(error) })

  async function restoreWakes(): Promise<void> {
    for (const { name } of await tenants.list()) {
      await placeOf(name)
        .records.restoreWakes((id, error) => failure('wake.failed', name, id)(error))
        .catch(failure('wake.failed', name))
    }
  }

  function wakeSessions({ name, records }: TenantSessions): void {
    if (memory.isDraining) return
    for (const sessionId of records.takeDue(Date.now()))
      existing({ tenant: name, sessionId }, ({ slot, tenant, stored }) =>
        slot.load(tenant, stored),
      ).catch(failure('wake.failed', name, sessionId))
  }

  restoreWakes().catch(error => log('error', 'tenants.unreadable', traceOf(error)))
  const stopWatching = tenants.watch(() =>
    tenantsChanged().catch(error => log('error', 'tenants.unreadable', traceOf(error))),
  )
  const sweeping = setInterval(
    () => {
      memory.sweep()
      for (const place of places.values()) {
        place.recent.expire()
        wakeSessions(place)
      }
      void ledger.save()
    },
    Math.min(Math.max(idleMs / 2, 10), 1000),
  ).unref()

  return {
    async open(tenant, params) {
      if (memory.isDraining) throw draining()
      const session = { tenant, sessionId: params.id ?? randomUUID() }
      return inOrder(session, slot => requests.open(slot, () => tenantNamed(tenant), params))
    },
    list: async tenant => requests.list(placeOf(tenant), await tenantNamed(tenant)),
    get: ref =>
      existing(ref, async ({ slot, tenant, stored }) => {
        const session = await slot.load(tenant, stored)
        return { ...requests.stateOf(stored, session), messages: session.messages }
      }),
    send: (session, params, wait) =>
      answerTo(
        existing(session, request => requests.send(request, params)),
        wait,
      ),
    call: async (session, params) =>
      (await existing(session, request => requests.call(request, params))).answer,
    async interrupt(session, requestId) {
      await (await existing(session, request => requests.interrupt(request, requestId))).answer
    },
    unload: session => existing(session, ({ slot }) => slot.unload()),
    delete: session => inOrder(session, requests.remove),

    async *events(session, after, signal, reserve) {
      const { journal, stop } = await existing(session, ({ slot, stored }) => ({
        journal: stored.journal,
        stop: slot.listen(),
      }))
      try {
        yield* follow(journal, after, signal, reserve)
      } finally {
        stop()
      }
    },

    load: async () => ({
      engines: memory.engines.size,
      sessions: memory.sessions.size,
      turns: allSlots().reduce((sum, slot) => sum + (slot.stored?.journal.turns.size ?? 0), 0),
    }),

    isReady: () => disk.hasRoom(),

    live: async only =>
      loaded()
        .filter(({ tenant }) => tenant === (only ?? tenant))
        .map(({ tenant, id, stored, activity, lastUsed }) => ({
          tenant,
          id,
          busy: (stored?.journal.turns.size ?? 0) > 0,
          activity,
          lastUsed,
        })),
    tryTenant: tenant => tryTenant(tenant, settings, memory.engines),
    usage: tenant => ledger.days(tenant),
    usageTenants: () => ledger.tenants(),

    async close(grace) {
      memory.isDraining = true
      const isBusy = ({ stored }: Slot): boolean =>
        !!stored && stored.journal.turns.size + stored.sends.running.size > 0
      while (!grace.aborted && loaded().some(isBusy)) await sleep(20)
      isClosed = true
      disk.close()
      stopWatching()
      clearInterval(sweeping)
      await Promise.all(allSlots().map(slot => slot.close(draining())))
      await ledger.close()
      await memory.close()
      await lock.close()
    },
  }
}

/** Apart from `send`, so that nothing which waits refers to its input. `historyBytes` counts that. */
async function answerTo<Value>(
  starting: Promise<requests.Started<Value>>,
  wait: Wait | undefined,
): Promise<Value> {
  const { answer } = await starting
  wait?.taken()
  return waitFor(answer, wait?.signal)
}

/** Borrows the lock of a session's log, which unlike a lock file is free once its holder is killed. */
export function lockHome(home: string, holder: 'server' | 'gateway'): Promise<OpenLog> {
  return fileStore(join(home, 'lock'))
    .open(holder)
    .catch(error => {
      if (error.code !== 'session_in_use') throw error
      const where = /is open (.*)\. Close/.exec(error.message)?.[1] ?? 'elsewhere'
      throw new TaploopError(
        'home_in_use',
        `A ${holder} is using ${home} already, ${where}. Stop it, or give this one another folder (--state).`,
      )
    })
}
