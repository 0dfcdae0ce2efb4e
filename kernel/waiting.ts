/**
 * Waits for `work`, but no longer than `graceMs` after `signal` aborts. The work cannot be
 * cancelled from here; it is only no longer waited for.
 */
export function abortable<Value>(
  work: Promise<Value>,
  signal: AbortSignal,
  graceMs = 0,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined
    const giveUp = (): void => {
      if (graceMs === 0) reject(signal.reason)
      else timer = setTimeout(reject, graceMs, signal.reason)
    }
    if (signal.aborted) giveUp()
    else signal.addEventListener('abort', giveUp, { once: true })
    const release = (): void => {
      clearTimeout(timer)
      signal.removeEventListener('abort', giveUp)
    }
    work.then(
      value => {
        resolve(value)
        release()
      },
      error => {
        reject(error)
        release()
      },
    )
  })
}

/** Like `Promise.try`, which Node 20 lacks. Unlike an async function, it passes a promise on as it is. */
export function promised<Value>(work: () => Value): Promise<Awaited<Value>> {
  try {
    return Promise.resolve(work())
  } catch (error) {
    return Promise.reject(error)
  }
}

/** Runs every task in order, whatever fails, then throws the first failure. */
export async function runAll(tasks: Iterable<() => unknown>): Promise<void> {
  const failures: unknown[] = []
  for (const task of tasks) {
    try {
      await task()
    } catch (error) {
      failures.push(error)
    }
  }
  if (failures.length > 0) throw failures[0]
}
