import { randomUUID } from 'node:crypto'
import { setImmediate as afterListeners } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { type ActiveAgent, type Call, TaploopError } from 'taploop'
import type {
  Access,
  AccessLimitService,
  ApprovalRequest,
  ApprovalResponse,
  Grant,
  Ruling,
} from 'taploop/kit'
import { distinct } from './grants/session.ts'

/** What a person said to a request. */
type Answer = Pick<ApprovalResponse, 'decision' | 'feedback'>

/** What the gate wants a person to decide. */
export interface Question {
  readonly call: Call
  readonly asks: readonly Ruling[]
  readonly mode?: ApprovalRequest['mode']
  /** Whether the call would ask if it came now, and may still offer `mode`. */
  stillAsks(): Promise<boolean>
  /** The asks after the layers' second look, if they take one. */
  review(signal: AbortSignal): Promise<readonly Ruling[] | undefined>
}

type Ending = Answer | { readonly decision: 'settled'; readonly feedback?: undefined }

/** How a request ended, with the asks of the revision that was answered. */
export type Resolution = Ending & { readonly asks: readonly Ruling[] }

interface Pending {
  readonly agent: ActiveAgent
  readonly question: Question
  /** Each form that the request has had, by its `revision`. */
  readonly revisions: ApprovalRequest[]
  latest: ApprovalRequest
  end(ending: Ending, seen: ApprovalRequest): Promise<void>
}

/** The calls of one session that wait for a person. */
export class Approvals {
  /** Counts the changes of mode, grants and rules, so a judgement can tell that it is stale. */
  changes = 0
  readonly #pending = new Map<string, Pending>()
  readonly #limit: AccessLimitService
  readonly #store: (grants: readonly Grant[]) => Promise<void>

  constructor(limit: AccessLimitService, store: (grants: readonly Grant[]) => Promise<void>) {
    this.#limit = limit
    this.#store = store
  }

  /** Emits a request, and resolves when it ends. Rejects when the turn does. */
  request(agent: ActiveAgent, question: Question): Promise<Resolution> {
    const { signal } = agent
    signal.throwIfAborted()
    const id = randomUUID()
    const { agentName } = agent.traits
    const first = requestFor(
      { id, revision: 0, agentId: agent.id, agentName, call: question.call, mode: question.mode },
      question.asks,
      this.#limit,
    )
    const open = new AbortController()
    return new Promise((resolve, reject) => {
      const close = (ending: Ending | { decision: 'cancelled' }): void => {
        this.#pending.delete(id)
        open.abort()
        agent.emit({ type: 'approval.resolved', id, ...ending })
      }
      const cancel = (): void => {
        close({ decision: 'cancelled' })
        reject(signal.reason)
      }
      const end: Pending['end'] = async (ending, { asks, grants }) => {
        close(ending)
        if (ending.decision === 'always') await this.#store(grants)
        resolve({ ...ending, asks })
      }
      const pending = { agent, question, revisions: [first], latest: first, end }
      // Before the event, whose listener may answer or interrupt at once.
      this.#pending.set(id, pending)
      signal.addEventListener('abort', cancel, { signal: open.signal })
      agent.emit({ type: 'approval.requested', ...first })
      // It can only fail by being abandoned.
      followUp(pending, this.#limit, open.signal).catch(() => {})
    })
  }

  pending(): ApprovalRequest[] {
    return [...this.#pending.values()].map(({ latest }) => latest)
  }

  /** The access that `always` to this request needs. */
  accessOfAlways(id: string, revision: number): Access {
    const seen = this.#pending.get(id)?.revisions[revision]
    // A revision that is not there yet may be by the time of the answer.
    const lasts = seen ? grantsOf(seen.asks).some(isLasting) : this.#pending.has(id)
    return accessToGrant(lasts, this.#limit)
  }

  /** Ends each request that a new mode, grant or rule has decided. */
  reconsider(): void {
    this.changes++
    for (const [id, { question, latest, end }] of this.#pending) {
      // It can only fail by the end of the turn, which cancels the request.
      question.stillAsks().then(
        asks => (asks || !this.#pending.has(id) ? undefined : end({ decision: 'settled' }, latest)),
        () => {},
      )
    }
  }

  /** Resolves once any grant is stored. An answer that is refused leaves the request pending. */
  respond(id: string, revision: number, answer: Answer): Promise<void> {
    const pending = this.#pending.get(id)
    if (!pending)
      throw new TaploopError(
        'unknown_approval',
        'No such request is pending: it was answered or settled, or its turn ended. See approval.list.',
      )
    const { agent, latest, revisions } = pending
    const seen = revisions[revision]
    if (!seen)
      throw new TaploopError('invalid_arguments', `The latest revision is ${latest.revision}.`)
    if (!seen.decisions.includes(answer.decision))
      throw new TaploopError(
        'decision_not_offered',
        `Revision ${revision} of this request cannot be answered with "always". ` +
          `Answer with one of: ${seen.decisions.join(', ')}.`,
      )
    if (answer.decision === 'redirect' && !answer.feedback?.trim())
      throw new TaploopError('invalid_arguments', 'A redirect needs "feedback" for the model.')
    if (answer.decision !== 'always' || !latest.warning) return pending.end(answer, seen)

    // The person agreed to the call, but what has been flagged since is not granted for good.
    const ended = pending.end({ ...answer, decision: 'once' }, seen)
    const message = `The approval holds only this once. ${latest.warning}`
    agent.emit({ type: 'diagnostic', level: 'warning', code: 'grant_not_saved', message })
    return ended
  }
}

/** A request that its listener answers at once was seen by nobody, and gets no review. */
async function followUp(
  pending: Pending,
  limit: AccessLimitService,
  open: AbortSignal,
): Promise<void> {
  await afterListeners(undefined, { signal: open })
  const { agent, question, revisions, latest } = pending
  const asks = await question.review(open)
  if (!asks || open.aborted || isDeepStrictEqual(asks, latest.asks)) return
  pending.latest = requestFor({ ...latest, revision: revisions.length }, asks, limit)
  revisions.push(pending.latest)
  agent.emit({ type: 'approval.updated', ...pending.latest })
}

const isLasting = ({ scope }: Grant): boolean => scope !== 'session'

function accessToGrant(lasts: boolean, { confined }: AccessLimitService): Access {
  return lasts && !confined ? 'admin' : 'use'
}

/** `always` promises that the same call will not ask again, so every ask must have its grant. */
function grantsOf(asks: readonly Ruling[]): Grant[] {
  const grantable = asks.every(ask => !ask.warning && ask.grants?.length)
  return grantable ? distinct(asks.flatMap(ask => ask.grants ?? [])) : []
}

function requestFor(
  {
    id,
    revision,
    agentId,
    agentName,
    call,
    mode,
  }: Omit<ApprovalRequest, 'asks' | 'grants' | 'decisions'>,
  asks: readonly Ruling[],
  limit: AccessLimitService,
): ApprovalRequest {
  const warning = [...new Set(asks.flatMap(ask => ask.warning ?? []))].join(' ')
  const grants = grantsOf(asks)
  const grantable = grants.length > 0 && limit.allows(accessToGrant(grants.some(isLasting), limit))
  return Object.freeze({
    id,
    revision,
    agentId,
    ...(agentName && { agentName }),
    call,
    asks,
    ...(warning && { warning }),
    grants: grantable ? grants : [],
    decisions: ['once', ...(grantable ? (['always'] as const) : []), 'reject', 'redirect'] as const,
    ...(mode && { mode }),
  })
}
