import { existsSync } from 'node:fs'
import { basename } from 'node:path'
import { withFileLock } from 'taploop/kit/workspace'
import type { JobOptions } from 'taploop/marketplace'

/** How a person follows a download. What is announced stays on the screen. */
export interface Fetching extends Required<JobOptions> {
  announce(text: string): void
}

const signals = ['SIGINT', 'SIGTERM', 'SIGHUP']
const stay = (): void => {}

/**
 * Has `make` create what is missing at `path`, in one process at a time. The others wait for as
 * long as that takes, and then use its work.
 */
export async function makeOnce(
  path: string,
  { signal, onProgress }: Fetching,
  make: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  if (existsSync(path)) return
  async function makeIfMissing(lost: AbortSignal): Promise<void> {
    // The lock's package ends the process at a signal if it sees no other listener that stays.
    for (const name of signals) process.on(name, stay)
    try {
      if (!existsSync(path)) await make(AbortSignal.any([signal, lost]))
    } finally {
      for (const name of signals) process.off(name, stay)
    }
  }
  const onWait = (): void =>
    onProgress({ stage: 'download', message: `Another process is fetching ${basename(path)}` })
  await withFileLock(path, makeIfMissing, { staleMs: 30_000, timeoutMs: Infinity, signal, onWait })
}
