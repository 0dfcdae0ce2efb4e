// Temporal replays this file against the histories of running workflows, so a change to what it
// schedules needs `patched()`.
import {
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow'
import type { Activities, Assignment } from './types.ts'

/** Temporal ends a workflow at 51,200 events. */
const maxHistory = 20_000
const minCheckMs = 1000

// Local, so that they run also when every worker is full of sessions.
const { expire, move } = proxyLocalActivities<Activities>({ startToCloseTimeout: '3 seconds' })

/** Gives a session one owner at a time, for as long as anybody wants it in memory. */
export async function session(assignment: Assignment): Promise<void> {
  let isWoken = false
  setHandler(defineSignal('wake'), () => {
    isWoken = true
  })
  for (;;) {
    isWoken = false
    const waitMs = await keepOwned(assignment)
    if (waitMs === null && !isWoken) return
    if (waitMs) await condition(() => isWoken, waitMs)
    if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof session>(assignment)
  }
}

/** One stay in memory, through any takeovers. */
async function keepOwned({ instance, idleMs, takeoverMs }: Assignment): Promise<number | null> {
  const { own } = proxyActivities<Activities>({
    startToCloseTimeout: '365 days',
    heartbeatTimeout: takeoverMs,
    retry: { initialInterval: 100, maximumInterval: 2000 },
    // Or the worker that happens to run the workflow would take every session.
    allowEagerDispatch: false,
  })
  let hasEnded = false
  const owned = own(instance).finally(() => {
    hasEnded = true
  })
  // A failure is thrown below.
  owned.catch(() => {})

  let waitMs = idleMs
  while (!(await condition(() => hasEnded, Math.max(waitMs, minCheckMs)))) {
    // A history can only start afresh between two stays, so a long one cuts this stay short.
    const { historyLength, continueAsNewSuggested } = workflowInfo()
    if (historyLength > maxHistory) await move(instance)
    waitMs = (await expire(instance, continueAsNewSuggested ? 0 : idleMs)) || idleMs
  }
  return owned
}
