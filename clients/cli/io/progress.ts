import type { JobOptions, Progress } from 'taploop/marketplace'
import type { Fetching } from '../../common/setup/local-lock.ts'
import { oneLine } from '../../common/wording/index.ts'
import { say } from './print.ts'

/** Runs slow work with its progress on stderr. A signal stops the work, which then tidies up. */
export async function withProgress<Value>(
  work: (watching: Required<JobOptions> & { clear(): void }) => Promise<Value>,
): Promise<Value> {
  const { stderr } = process
  const stopping = new AbortController()
  const stop = (): void => stopping.abort(new Interrupted('Interrupted.'))
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP']
  let shown = ''
  const clear = (): void => {
    if (stderr.isTTY && shown) stderr.write('\r\x1b[K')
    shown = ''
  }
  function onProgress(progress: Progress): void {
    const line = stderr.isTTY
      ? oneLine(`${amountOf(progress)}${progress.message}`, (stderr.columns || 80) - 1)
      : oneLine(progress.message)
    if (line === shown) return
    clear()
    shown = line
    if (stderr.isTTY) stderr.write(line)
    else say(line)
  }
  for (const signal of signals) process.once(signal, stop)
  try {
    return await work({ signal: stopping.signal, onProgress, clear })
  } catch (error) {
    throw stopping.signal.aborted ? stopping.signal.reason : error
  } finally {
    clear()
    for (const signal of signals) process.off(signal, stop)
  }
}

/** Runs `work` with a line of progress, above which it can announce its steps. */
export function withAnnouncements(work: (fetching: Fetching) => Promise<void>): Promise<void> {
  return withProgress(({ clear, ...watching }) => {
    const announce = (text: string): void => {
      clear()
      say(oneLine(text))
    }
    return work({ ...watching, announce })
  })
}

/** A signal stopped the command. */
export class Interrupted extends Error {
  readonly exitCode = 130
}

function amountOf({ bytes, totalBytes }: Progress): string {
  if (bytes === undefined) return ''
  if (!totalBytes) return `${(bytes / 1e6).toFixed(1)} MB `
  const done = Math.min(1, bytes / totalBytes)
  return `[${'#'.repeat(done * 20).padEnd(20, '-')}] ${Math.floor(done * 100)}% `
}
