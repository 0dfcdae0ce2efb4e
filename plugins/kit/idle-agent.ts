import type { ActiveAgent, SessionContext } from 'taploop'

/** The main agent as `Permissions` expects it, for checking a read outside any turn. It cannot ask or run. */
export function idleAgent({
  agent,
  signal,
}: Pick<SessionContext, 'agent' | 'signal'>): ActiveAgent {
  // A copy, since V8 gives a prototype a shape of its own, which slows all code that meets the agent.
  const fields = Object.getOwnPropertyDescriptors(agent)
  return Object.defineProperties({} as ActiveAgent, {
    ...fields,
    signal: { value: signal },
    turnId: { value: '' },
  })
}
