import type { Agent } from 'taploop'

/** What other agents call this one. An agent that a sub-agent spawns does not go by that one's name. */
export function agentNameOf({ id, parentId, traits }: Agent): string {
  return (parentId === 'main' && traits.agentName) || id
}
