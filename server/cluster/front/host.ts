import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Entry, type Message, messagesOf, type TaploopError } from 'taploop'
import { inOrder, yieldThread } from 'taploop/kit'
import { type Database, postgresStore } from 'taploop/postgres'
import {
  hosting,
  type SessionHost,
  type SessionRef,
  type SessionState,
  type Tenant,
  type TenantStore,
  type Wait,
} from 'taploop/server'
import type { Ask } from '../types.ts'
import type { Watch } from '../watch.ts'
import { follow } from './events.ts'
import type { Mailbox, Receipt } from './mailbox.ts'
import * as records from './records.ts'

interface Parts {
  readonly db: Database
  readonly tenants: TenantStore
  readonly mailbox: Mailbox
  readonly events: Watch
  readonly closing: AbortController
}

/** A host that holds no session. It reads from PostgreSQL, and leaves all else to sessions' owners. */
export function clusterHost({ db, tenants, mailbox, events, closing }: Parts): SessionHost {
  const sql = db.query
  const storeOf = (tenant: string) => postgresStore(db, { tenant })
  const hostId = randomUUID()

  /** So that one connection's requests to a session are stored in the order that they came. */
  function inSessionOrder<Value>({ tenant, sessionId }: SessionRef, step: () => Promise<Value>) {
    return inOrder(`${hostId} ${tenant} ${sessionId}`, step)
  }

  function post(session: SessionRef, what: Ask, requestId?: string): Promise<Receipt> {
    const { sessionId } = session
    return inSessionOrder(session, async () => {
      const { instance } = await records.find(sql, session)
      const posted = await mailbox.post(sessionId, instance, what, requestId)
      // A repeat is not stored, so the owner of the first must be told.
      if (what.type === 'send' && what.abort)
        await mailbox.post(sessionId, instance, { type: 'interrupt', send: posted.position })
      return posted
    })
  }

  /** Apart from `post`, so that nothing which waits refers to the request. */
  async function answerTo<Value>(posting: Promise<Receipt>, wait?: Wait): Promise<Value> {
    const receipt = await posting
    wait?.taken()
    return mailbox.answerTo<Value>(receipt, wait?.signal)
  }

  async function tenantNamed(name: string): Promise<Tenant> {
    const tenant = await tenants.get(name)
    if (tenant) return tenant
    throw hosting.unauthenticated()
  }

  /** An owner counts an entry just before it stores it. One that died in between never will. */
  async function logOf({ tenant, sessionId }: SessionRef, length: number) {
    let log: readonly Entry[] = []
    for (let attempt = 0; log.length < length && attempt < 4; attempt++) {
      if (attempt > 0) await sleep(10 * 3 ** attempt)
      log = await storeOf(tenant).read(sessionId, { resumedAt: length }).catch(unlessUnknown([]))
    }
    return log
  }

  /** By tenant, the history that was read last, for as long as others wait to be read. */
  const lastRead = new Map<
    string,
    { waiting: number; key?: string; messages: readonly Message[] }
  >()

  /** One at a time for each tenant: a history is counted only once it has been read whole. */
  function historyOf(session: SessionRef, instance: string, length: number, wait?: Wait) {
    const { tenant } = session
    const key = `${instance} ${length}`
    const last = lastRead.get(tenant) ?? { waiting: 0, messages: [] }
    lastRead.set(tenant, last)
    last.waiting++
    return inOrder(`${hostId} ${tenant}`, async () => {
      await yieldThread()
      wait?.signal.throwIfAborted()
      if (last.key !== key) last.messages = messagesOf(await logOf(session, length))
      last.key = key
      return last.messages
    }).finally(() => --last.waiting === 0 && lastRead.delete(tenant))
  }

  return {
    async open(tenant, params) {
      const { id: sessionId = randomUUID(), interactive, trusted } = params
      const receipt = await inSessionOrder({ tenant, sessionId }, async () => {
        const instance = await records.reserve(db, await tenantNamed(tenant), sessionId, params)
        return mailbox.post(sessionId, instance, { type: 'open', interactive, trusted })
      })
      const { instance } = receipt
      try {
        const state = await mailbox.answerTo<SessionState>(receipt)
        // Only a worker learns the folder of a log that was copied in.
        await hosting.checkFolder((await tenantNamed(tenant)).root, params.cwd, state.cwd)
        return { ...state, instance }
      } catch (error) {
        await records.cancel(sql, instance)
        throw error
      }
    },

    list: async tenant =>
      records.list(sql, await tenantNamed(tenant), await storeOf(tenant).list()),

    async get(session, wait) {
      const served = await inSessionOrder(session, () => records.find(sql, session))
      const { instance, created, entries, ...state } = served
      return { ...state, messages: await historyOf(session, instance, entries, wait) }
    },

    send: (session, { requestId, ...params }, wait) =>
      answerTo(post(session, { type: 'send', ...params }, requestId), wait),
    call: (session, { requestId, ...params }, wait) =>
      answerTo(post(session, { type: 'call', ...params }, requestId), wait),
    interrupt: (session, requestId) => answerTo(post(session, { type: 'interrupt' }, requestId)),
    unload: session => answerTo(post(session, { type: 'unload' })),

    async delete(session) {
      const { tenant, sessionId } = session
      // A log that was copied in has no record until it is opened.
      const instance = await inSessionOrder(session, async () => {
        const served = await records.find(sql, session).catch(unlessUnknown(undefined))
        if (served) return served.instance
        if (!(await storeOf(tenant).find(sessionId))) throw hosting.unknownSession(sessionId)
        return records.reserve(db, await tenantNamed(tenant), sessionId, {})
      })
      // In two steps, so that the sends that it interrupts can be answered before their rows go.
      await mailbox.answerTo(await mailbox.post(sessionId, instance, { type: 'unload' }))
      const receipt = await mailbox.post(sessionId, instance, { type: 'delete' })
      await mailbox.answerTo(receipt).catch(unlessUnknown(null))
    },

    async *events(session, after, left, reserve) {
      const served = await inSessionOrder(session, () => records.find(sql, session))
      yield* follow(sql, events, served, after, { left, closing: closing.signal, reserve })
    },

    load: async () => ({ engines: 0, sessions: 0, turns: 0 }),
    live: tenant => records.live(sql, tenant),
    usage: tenant => records.usage(sql, tenant),
    usageTenants: () => records.usageTenants(sql),

    // Turns go on, and clients ask again at another front.
    close: async () => closing.abort(hosting.draining()),
  }
}

function unlessUnknown<Value>(value: Value): (error: TaploopError) => Value {
  return error => {
    if (error.code === 'unknown_session') return value
    throw error
  }
}
