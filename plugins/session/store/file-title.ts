import { rm } from 'node:fs/promises'
import { readStored, runSyncYielding, writeStored } from 'taploop/kit/workspace'

const format = 'taploop-session-title'

/** The file beside a log. */
export const titleFileOf = (log: string): string => log.replace(/\.jsonl$/, '.title')

/** A copy of the last title that a log was given, so that a list need not read logs to their ends. */
export function readTitle(log: string): Promise<string | undefined> {
  return runSyncYielding(() => readStored<{ title: unknown }>(titleFileOf(log), format)).then(
    stored => (typeof stored?.title === 'string' ? stored.title : undefined),
    // The log has the title too, and its next opening repairs the copy.
    () => undefined,
  )
}

/** Makes the copy say what the log says. */
export async function keepTitle(log: string, title: string | undefined): Promise<void> {
  if ((await readTitle(log)) === title) return
  const path = titleFileOf(log)
  await (title === undefined ? rm(path, { force: true }) : writeStored(path, format, { title }))
}
