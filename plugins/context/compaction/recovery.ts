import type { Hooks } from 'taploop'
import { ModelError } from 'taploop/kit/models'
import { putBack } from './commit.ts'
import { stateOf } from './state.ts'

const advice =
  'If the provider objects to a tool result, /compact goes on without them. /clear starts afresh.'

/**
 * Keeps a turn that went wrong from costing history, or from going wrong in the same way for ever.
 * What the next turn must know is logged, since it may run in another process.
 */
export function tapRecovery(hooks: Hooks): void {
  hooks.open.tap('recovery', ({ entries }, main) => {
    const state = stateOf(main)
    for (const entry of entries) {
      if (entry.agentId !== main.id) continue
      if (entry.type === 'compaction.cut') state.cutShort = { soFar: entry.soFar }
      if (entry.type === 'splice') state.cutShort = undefined
      if (entry.type === 'compaction.refused') state.refusals++
      if (entry.type === 'message' && entry.message.role === 'assistant') state.refusals = 0
    }
  })

  hooks.model.tap({ name: 'refusals', stage: 'observe' }, (next, agent) => async request => {
    if (request.purpose !== 'step') return next(request)
    const state = stateOf(agent)
    try {
      const reply = await next(request)
      state.refusals = 0
      return reply
    } catch (error) {
      if (!(error instanceof ModelError) || error.code !== 'bad_request') throw error
      await agent.append({ type: 'compaction.refused' })
      if (++state.refusals < 2) throw error
      const told = new ModelError(error.code, `${error.message} (${advice})`, error)
      throw Object.assign(told, { plugin: error.plugin, hook: error.hook })
    }
  })

  // Only here is it known how the turn has ended.
  hooks.turn.tap({ name: 'recovery', stage: 'last' }, (next, agent) => async () => {
    const result = await next()
    const state = stateOf(agent)
    const { draft, undo } = state
    state.draft = undefined
    state.undo = undefined
    state.measured = undefined
    // At a limit the pass stays, or each turn would spend its allowance on the same pass.
    if (undo && result.status !== 'limit') await putBack(agent, undo)
    else if (draft && result.status !== 'interrupted') {
      state.cutShort = { ...draft }
      await agent.append({ type: 'compaction.cut', ...draft })
    }
    return result
  })

  hooks.restore.tap({ name: 'recovery', stage: 'first' }, agent => {
    Object.assign(stateOf(agent), { draft: undefined, cutShort: undefined })
  })
}
