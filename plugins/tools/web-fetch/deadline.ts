import { addAbortListener } from 'node:events'
import { TaploopError } from 'taploop'
import { formatDuration } from 'taploop/kit'

/**
 * Waits for `work` until the time is up or `outer` aborts, even if it cannot be stopped, as a name
 * lookup cannot. However it ends, the signal that `work` was given is aborted.
 */
export async function withDeadline<Value>(
  what: string,
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  outer.throwIfAborted()
  const ending = new AbortController()
  const late = new TaploopError(
    'fetch_timeout',
    `${what} took over ${formatDuration(ms)}, and was stopped.`,
  )
  const timer = setTimeout(() => ending.abort(late), ms)
  const listening = addAbortListener(outer, () => ending.abort(outer.reason))
  try {
    return await new Promise((resolve, reject) => {
      addAbortListener(ending.signal, () => reject(ending.signal.reason))
      work(ending.signal).then(resolve, reject)
    })
  } finally {
    clearTimeout(timer)
    listening[Symbol.dispose]()
    ending.abort()
  }
}
