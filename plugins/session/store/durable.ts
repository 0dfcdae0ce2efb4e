import { type ActiveAgent, errorInfo, type Hooks } from 'taploop'

/** Has each turn wait for `sync` before it is reported as ended, and fail if that fails. */
export function syncTurns(hooks: Hooks, sync: () => Promise<void> | undefined): void {
  let running: readonly ActiveAgent[] = []

  // Outermost, so that what other wrappers append at the end is on disk too.
  hooks.turn.tap({ name: 'sync', stage: 'admit' }, (next, agent) => async () => {
    running = [...running.filter(({ id }) => id !== agent.id), agent]
    const result = await next().catch(async error => {
      await sync()
      throw error
    })
    try {
      await sync()
      return result
    } catch (error) {
      return { ...result, status: 'failed', error: errorInfo(error) }
    }
  })

  // A turn that was cut short may outlast its wrappers, as when a tool uses up the grace. The
  // kernel still waits for the few entries that close its calls.
  hooks.record.tap({ name: 'sync', stage: 'observe' }, ({ agentId }) =>
    running.find(({ id }) => id === agentId)?.signal.aborted ? sync() : undefined,
  )

  hooks.idle.tap({ name: 'sync', stage: 'admit' }, ({ id, busy }) => {
    // A listener of `turn.ended` may have begun the next turn already.
    if (!busy) running = running.filter(agent => agent.id !== id)
  })
}
