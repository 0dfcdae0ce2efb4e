import { existsSync } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { basename, dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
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
  const { lock } = await import('proper-lockfile')
  await mkdir(dirname(path), { recursive: true, mode: 0o700 })
  const held = new AbortController()
  const options = { realpath: false, stale: 30_000, onCompromised: (why: Error) => held.abort(why) }
  for (;;) {
    const release = await lock(path, options).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ELOCKED') throw error
    })
    if (release) {
      // The lock's package ends the process at a signal if it sees no other listener that stays.
      for (const name of signals) process.on(name, stay)
      try {
        return existsSync(path) ? undefined : await make(AbortSignal.any([signal, held.signal]))
      } finally {
        if (!held.signal.aborted) await release()
        for (const name of signals) process.off(name, stay)
      }
    }
    onProgress({ stage: 'download', message: `Another process is fetching ${basename(path)}` })
    await sleep(250, undefined, { signal })
  }
}
