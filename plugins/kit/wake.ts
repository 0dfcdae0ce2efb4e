import type { ActiveAgent, Agent } from 'taploop'

const woken = new WeakSet<ActiveAgent>()

/**
 * Starts a turn of an idle agent for news of its own work, such as a task's end. The turn goes on
 * with the last one's budget, so that agents cannot wake each other without end.
 */
export function wake(agent: Agent, begin: () => void): void {
  void agent.claim(turn => {
    woken.add(turn)
    begin()
  })
}

/** Whether `wake` started this turn. It is known from the turn's first `beforeStep` on. */
export function isWoken(turn: ActiveAgent): boolean {
  return woken.has(turn)
}
