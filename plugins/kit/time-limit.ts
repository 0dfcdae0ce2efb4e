import { type Context, createContext, runInContext } from 'node:vm'

let context: Context | undefined

/**
 * Runs synchronous work, and gives what `late` gives if it takes too long. A script's time limit is
 * the one thing that stops a regular expression in mid-match. No `finally` of the work runs then.
 */
export function withTimeLimit<Value>(timeout: number, work: () => Value, late: () => Value): Value {
  context ??= createContext()
  context.work = work
  try {
    return runInContext('work()', context, { timeout })
  } catch (error) {
    if ((error as { code?: string }).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error
    return late()
  } finally {
    context.work = undefined
  }
}
