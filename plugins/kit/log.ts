import type { Entry, SessionContext } from 'taploop'
import { type LogRange, Store } from '../contracts/store.ts'

/** Gives a session's log, or at least a range of it. Let go of it soon, since it can be large. */
export type LogReader = (range?: LogRange) => Promise<readonly Entry[]>

/** One for all of a session's readers, which also outlasts the reload of any. */
const logInMemory = (): Entry[] => []

/**
 * Reads what the store has of this session, or without a store a log that it keeps in memory. Call
 * it in `apply`, and list `Store` in `uses`.
 */
export function logReader({ hooks, agent, session, has, optional }: SessionContext): LogReader {
  if (has(Store)) return async range => (await optional(Store)?.read(session.id, range)) ?? []
  const log = agent.state(logInMemory)
  const keep = (entry: Entry): void => {
    log[entry.seq - 1] = entry
  }
  hooks.open.tap({ name: 'keep-log', stage: 'prepare' }, ({ entries }) => entries.forEach(keep))
  hooks.appended.tap({ name: 'keep-log', stage: 'first' }, keep)
  return async range => log.slice(range?.after, range?.through)
}
