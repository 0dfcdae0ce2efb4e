import type { ActiveAgent, TurnResult } from 'taploop'
import type { ModelHandler } from 'taploop/kit'
import { ModelError } from 'taploop/kit/models'
import { putBack } from './commit.ts'
import { failures, stateOf } from './state.ts'

const advice =
  'If the provider objects to a tool result, /compact goes on without them. /clear starts afresh.'

/** Wraps `model`: logs each step that is refused, and from the second on says what may help. */
export function noteRefusals(next: ModelHandler, agent: ActiveAgent): ModelHandler {
  return request =>
    next(request).catch(async error => {
      const isRefusal = error instanceof ModelError && error.code === 'bad_request'
      if (!isRefusal || request.purpose !== 'step') throw error
      await agent.append({ type: 'compaction.refused' })
      if (failures.of(agent).refusals < 2) throw error
      const told = new ModelError(error.code, `${error.message} (${advice})`, error)
      throw Object.assign(told, { plugin: error.plugin, hook: error.hook })
    })
}

type Run = () => Promise<TurnResult>

/** Wraps `turn`: keeps one that went wrong from costing history, or from doing so for ever. */
export function recoverTurn(next: Run, agent: ActiveAgent): Run {
  return async () => {
    const result = await next()
    const state = stateOf(agent)
    const { draft, undo } = state
    Object.assign(state, { draft: undefined, undo: undefined, measured: undefined })
    // At a limit the pass stays, or each turn would spend its allowance on the same pass.
    if (undo && result.status !== 'limit') await putBack(agent, undo)
    else if (draft && result.status !== 'interrupted')
      await agent.append({ type: 'compaction.cut', ...draft })
    return result
  }
}
