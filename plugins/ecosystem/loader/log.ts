import type { Entry, SessionContext } from 'taploop'
import { Store } from 'taploop/kit'

/** Runs a change with the log as it stands, for the `open` taps of the plugins that join. */
export type WithLog = (change: (entries: readonly Entry[]) => Promise<void>) => Promise<void>

/** Reads the log from the store, and keeps it up while the change waits for a step to end. */
export function followLog({ hooks, optional, session }: SessionContext): WithLog {
  let entries: Entry[] | undefined
  hooks.record.tap('follow', entry => {
    if (entries && entry.seq !== entries.at(-1)?.seq) entries.push(entry)
  })
  return async change => {
    const log: Entry[] = []
    entries = log
    try {
      const store = optional(Store)
      const stored = store && (await store.find(session.id)) ? await store.read(session.id) : []
      const newer = log.splice(0).filter(({ seq }) => seq > (stored.at(-1)?.seq ?? -1))
      for (const entry of [...stored, ...newer]) log.push(entry)
      await change(log)
    } finally {
      entries = undefined
    }
  }
}
