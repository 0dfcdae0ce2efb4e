import type { Json, JsonObject, SessionEvent } from 'taploop'
import type { ApprovalRequest } from 'taploop/plugins'
import type { Journal } from './journal.ts'
import { digestOf, type OpenApproval } from './progress.ts'

/** How clients know a request that the engine has raised anew. */
interface Alias {
  /** As they last saw it under its earlier owner. */
  readonly shown: ApprovalRequest
  /** The engine's id. */
  readonly id: string
}

/** Keeps approvals that were pending at a takeover answerable, under the ids that clients hold. */
export class CarriedApprovals {
  readonly #journal: Journal
  /** Those whose calls are on their way to the gate again. */
  readonly #awaited = new Map<OpenApproval, (() => void)[]>()
  readonly #aliases = new Set<Alias>()

  constructor(journal: Journal) {
    this.#journal = journal
  }

  /** Expects the approval to be raised again, for the call `callId`. */
  expect(approval: OpenApproval, callId: string): void {
    approval.callIds.push(callId)
    this.#awaited.set(approval, [])
  }

  /** The event as clients are to see it. An awaited approval that it rules out is cancelled first. */
  translate(event: SessionEvent): SessionEvent {
    if (event.agentId !== 'main') return event
    if (event.type === 'turn.ended') for (const each of this.#awaited.keys()) this.#cancel(each)
    if (event.type === 'approval.updated') return { ...event, ...this.#shown(event) }
    if (event.type === 'approval.resolved') {
      const alias = this.#aliasOf(event.id)
      if (alias) this.#aliases.delete(alias)
      return { ...event, id: alias?.shown.id ?? event.id }
    }
    const { type } = event
    if (type !== 'approval.requested' && type !== 'permission.decided' && type !== 'tool.ended')
      return event
    const old = [...this.#awaited.keys()].find(({ callIds }) => callIds.at(-1) === event.call.id)
    if (!old) return event
    if (type !== 'approval.requested' || digestOf(event) !== old.digest) {
      this.#cancel(old)
      return event
    }
    this.#aliases.add({ id: event.id, shown: old.latest })
    this.#stopAwaiting(old)
    return { ...event, ...this.#shown(event), type: 'approval.updated' }
  }

  /** Calls an action, with clients' ids in place of the engine's if it is about approvals. */
  async call(
    action: string,
    args: Json | undefined,
    call: (action: string, args?: Json) => Promise<Json>,
  ): Promise<Json> {
    if (action === 'approval.list') {
      const raised = (await call(action, args)) as unknown as ApprovalRequest[]
      const awaited = [...this.#awaited.keys()].map(({ latest }) => latest)
      return [...awaited, ...raised.map(each => this.#shown(each))] as unknown as Json
    }
    if (action !== 'approval.respond') return call(action, args)
    const { id, revision = 0, decision } = (args ?? {}) as JsonObject
    for (const [{ latest }, waiting] of this.#awaited)
      if (latest.id === id) await new Promise<void>(resolve => waiting.push(resolve))
    const alias = [...this.#aliases].find(({ shown }) => shown.id === id)
    if (!alias) return call(action, args)
    const answer = { ...(args as JsonObject), id: alias.id }
    const before = alias.shown.revision
    if (before === 0 || typeof revision !== 'number') return call(action, answer)
    if (revision > before) return call(action, { ...answer, revision: revision - before })
    // What the earlier review had found is not known to this engine, so nothing is granted for good.
    return call(action, {
      ...answer,
      revision: 0,
      decision: decision === 'always' ? 'once' : decision,
    })
  }

  /** Revisions go on from the last that clients saw. */
  #shown(request: ApprovalRequest): ApprovalRequest {
    const shown = this.#aliasOf(request.id)?.shown
    if (!shown) return request
    if (request.revision === 0) return { ...shown, call: request.call }
    return { ...request, id: shown.id, revision: shown.revision + request.revision }
  }

  #aliasOf(id: string): Alias | undefined {
    return [...this.#aliases].find(alias => alias.id === id)
  }

  #cancel(approval: OpenApproval): void {
    this.#journal.add({ type: 'approval.resolved', id: approval.latest.id, decision: 'cancelled' })
    this.#stopAwaiting(approval)
  }

  #stopAwaiting(approval: OpenApproval): void {
    for (const resolve of this.#awaited.get(approval) ?? []) resolve()
    this.#awaited.delete(approval)
  }
}
