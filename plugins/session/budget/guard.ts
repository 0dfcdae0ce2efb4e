import type { ActiveAgent, Hooks } from 'taploop'
import { appendNote } from 'taploop/kit'
import { Circles } from './circles.ts'

/** Warns an agent that goes round in circles, and ends its turn if it goes on. */
export function guardAgainstCircles(hooks: Hooks, repeats: number): void {
  const byTurn = new WeakMap<ActiveAgent, Circles>()

  hooks.tool.tap({ name: 'circles', stage: 'first' }, (next, agent) => call => {
    byTurn.get(agent)?.started.add(call.id)
    return next(call)
  })

  // First, to see each step before a compaction can take it away.
  hooks.beforeStep.tap({ name: 'circles', stage: 'first' }, async agent => {
    const circles = byTurn.get(agent) ?? new Circles(repeats)
    byTurn.set(agent, circles)
    const circle = circles.next(agent.messages)
    if (!circle) return
    const code = 'going_in_circles'
    const message = `The agent is going round in circles: ${circle.what}.`
    if (circle.final) {
      const advice = 'Tell it what to do instead, or raise budget.repeats.'
      return agent.end({
        status: 'limit',
        error: { code, message: `${message} ${advice}` },
      })
    }
    agent.emit({ type: 'diagnostic', level: 'warning', code, message })
    await appendNote(
      agent,
      'budget',
      `You are going round in circles: ${circle.what}. Try another way, or stop and say what is in your way. If you are waiting for something, wait longer in one call. If this goes on, the turn will be ended.`,
    )
  })
}
