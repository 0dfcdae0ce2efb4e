import { limitReached } from '../errors.ts'
import { limitsOf } from '../tenants/limits.ts'
import type { Tenant } from '../types.ts'
import type { Memory, Resident } from './memory.ts'

/** A session, with the memory that it is in and its tenant's other sessions. */
interface Slot extends Resident {
  readonly place: {
    readonly memory: Pick<Memory<Resident>, 'sessions' | 'evict'>
    readonly slots: ReadonlyMap<string, Slot>
  }
}

/**
 * Counts `more` against the tenant's `historyBytes`, for a session that is loaded. Idle sessions
 * make room. If that is not enough it throws, unless `more` is 0, so that any session can be read.
 */
export function addWeight(slot: Slot, tenant: Tenant, more: number): void {
  const { historyBytes } = limitsOf(tenant)
  const { memory, slots } = slot.place
  const weight = ({ live }: Slot): number => live?.weight ?? 0
  const total = (some: Slot[]): number => some.reduce((sum, each) => sum + weight(each), 0)
  const loaded = [...slots.values()].filter(each => memory.sessions.has(each))
  let excess = total(loaded) + more - historyBytes
  const idle = excess > 0 ? loaded.filter(each => each.isIdle) : []
  if (more > 0 && excess > total(idle)) {
    const isFull = weight(slot) + more > historyBytes
    const advice = isFull ? 'Send less, or start another session.' : 'Wait for a turn to end.'
    throw limitReached('historyBytes', historyBytes, advice)
  }
  for (const each of idle.sort((a, b) => a.lastUsed - b.lastUsed)) {
    if (excess <= 0) break
    excess -= weight(each)
    void memory.evict(each)
  }
  if (slot.live) slot.live.weight += more
}
