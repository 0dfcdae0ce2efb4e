import { mkdir } from 'node:fs/promises'
import { dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { TaploopError } from 'taploop'
import { inOrder } from 'taploop/kit'
import { systemCode } from './errors.ts'

/** Options of `withFileLock`. */
export interface FileLockOptions {
  /** How long the lock of a process that has died or stalled lasts. Default: 10 seconds. */
  readonly staleMs?: number
  /** How long to wait for another process before failing with `busy`. Default: 40 seconds. */
  readonly timeoutMs?: number
  /** Ends the wait for another process. */
  readonly signal?: AbortSignal
  /** Called each time that another process is found to have the lock. */
  onWait?(): void
}

/**
 * Runs `work` while nothing else, in any process, does so for `path`. A missing folder is made, for
 * its owner only. If the lock is lost, `lost` aborts, and this rejects with `lock_lost`.
 */
export function withFileLock<Value>(
  path: string,
  work: (lost: AbortSignal) => Promise<Value>,
  { staleMs = 10_000, timeoutMs = 40_000, signal, onWait }: FileLockOptions = {},
): Promise<Value> {
  const lost = new AbortController()
  function onCompromised(cause: Error): void {
    const message = `The lock on ${path} was lost, so another process may have changed it. Try again.`
    lost.abort(new TaploopError('lock_lost', message, { cause }))
  }

  async function acquire(): Promise<() => Promise<void>> {
    const { lock } = await import('proper-lockfile')
    await mkdir(dirname(path), { recursive: true, mode: 0o700 })
    for (const start = performance.now(); performance.now() - start < timeoutMs; ) {
      try {
        return await lock(path, { realpath: false, stale: staleMs, onCompromised })
      } catch (error) {
        if (systemCode(error) !== 'ELOCKED') throw error
      }
      onWait?.()
      await sleep(10 + Math.random() * 90, undefined, { signal })
    }
    throw new TaploopError('busy', `Another process is changing ${path}. Try again.`)
  }

  // This process's own callers queue, so they keep their order and do not poll.
  return inOrder(`lock ${path}`, async () => {
    const release = await acquire()
    try {
      const value = await work(lost.signal)
      lost.signal.throwIfAborted()
      return value
    } finally {
      if (!lost.signal.aborted) await release()
    }
  })
}
