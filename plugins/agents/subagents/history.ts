import { type ActiveAgent, type Entry, messagesOf, TaploopError } from 'taploop'
import { inheritState, withoutReasoning } from 'taploop/kit'
import type { Member } from './records.ts'

const hasMessages = ({ type }: Entry): boolean => type === 'message' || type === 'splice'

/** What a sub-agent's earlier runs left in the log. */
export function pastOf({ name, agentIds }: Member, log: readonly Entry[]): Entry[] {
  const ids = new Set(agentIds)
  const past = log.filter(({ agentId }) => ids.has(agentId))
  if (past.some(hasMessages)) return past
  throw new TaploopError('unknown_agent', `The log has no history of ${name}. Start a new one.`)
}

/** Gives a new agent the history and the state with which the last run ended. */
export function restorePast(agent: ActiveAgent, past: readonly Entry[]): Promise<unknown> {
  const lastId = past.findLast(hasMessages)?.agentId
  const last = past.filter(({ agentId }) => agentId === lastId)
  const history = messagesOf(
    last.map((entry, index) => ({ ...entry, seq: index + 1 })),
    lastId,
  )
  inheritState(agent, past)
  // The prompt has the repository as it is now, so signed reasoning would no longer be valid.
  const messages = withoutReasoning(history)
  return agent.append({ type: 'splice', start: 0, end: 0, messages, reason: 'resume' })
}
