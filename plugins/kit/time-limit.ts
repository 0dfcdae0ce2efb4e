import { addAbortListener } from 'node:events'
import { readFileSync } from 'node:fs'
import { type Context, createContext, runInContext } from 'node:vm'
import { type Awaitable, abortable } from 'taploop'

/** How long work that an input can multiply is tried on the main thread. */
export const inlineMs = 25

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

/** The CPU time of this thread. Off Linux, a Node before 22.19 knows only that of the process. */
function threadCpuMs(): number {
  const own = (process as { threadCpuUsage?: typeof process.cpuUsage }).threadCpuUsage?.()
  try {
    if (!own) {
      // After the name, in parentheses, `utime` and `stime` count hundredths of a second.
      const fields = readFileSync('/proc/thread-self/stat', 'latin1').replace(/.*\) /s, '')
      const [user, system] = fields.split(' ').slice(11)
      return 10 * (Number(user) + Number(system))
    }
  } catch {}
  const { user, system } = own ?? process.cpuUsage()
  return (user + system) / 1000
}

/**
 * Like `withTimeLimit`, where being late is a verdict. Time in which other threads or programs ran
 * does not count: the work is then started anew, with twice as long. So it must have no effects.
 */
export function withCpuLimit<Value>(cpuMs: number, work: () => Value, late: () => Value): Value {
  const attempt = (timeout: number): Value => {
    const before = threadCpuMs()
    return withTimeLimit(timeout, work, () =>
      threadCpuMs() - before >= cpuMs * 0.8 ? late() : attempt(timeout * 2),
    )
  }
  // A short first try is never the verdict, since collecting others' garbage can take all of it.
  return withTimeLimit(Math.ceil(cpuMs / 5), work, () => attempt(cpuMs))
}

/**
 * Waits for `work`, even if it cannot be stopped, only until `outer` aborts or it is `late`.
 * However it ends, the signal that `work` was given is aborted.
 */
export async function withDeadline<Value>(
  ms: number,
  late: Error,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Awaitable<Value>,
): Promise<Value> {
  outer.throwIfAborted()
  const ending = new AbortController()
  const timer = setTimeout(() => ending.abort(late), ms)
  const listening = addAbortListener(outer, () => ending.abort(outer.reason))
  try {
    return await abortable(Promise.resolve(work(ending.signal)), ending.signal)
  } finally {
    clearTimeout(timer)
    listening[Symbol.dispose]()
    ending.abort()
  }
}
