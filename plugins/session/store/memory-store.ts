import type { Entry } from 'taploop'
import type { SessionStore, SessionSummary } from 'taploop/kit'
import {
  checkBlobName,
  checkId,
  isNext,
  logClosed,
  sessionInUse,
  titleOf,
  unknownSession,
} from './rules.ts'

/** A store that lasts as long as you keep it. */
export function memoryStore(): SessionStore {
  const sessions = new Map<string, { readonly cwd?: string; readonly entries: Entry[] }>()
  const blobs = new Map<string, Map<string, Uint8Array>>()
  const writers = new Map<string, symbol>()

  const checkClosed = (id: string): void => {
    checkId(id)
    if (writers.has(id)) throw sessionInUse(id, 'in this process')
  }

  const summaryOf = (id: string): SessionSummary => {
    const { cwd, entries = [] } = sessions.get(id) ?? {}
    return { id, cwd, title: titleOf(entries) ?? '', updated: entries.at(-1)?.time ?? 0 }
  }

  return {
    blobs: {
      async put(id, name, bytes) {
        checkBlobName(name)
        blobs.set(id, (blobs.get(id) ?? new Map()).set(name, bytes))
      },
      get: async (id, name) => blobs.get(id)?.get(name),
      names: async id => [...(blobs.get(id)?.keys() ?? [])],
    },
    async open(id, cwd) {
      checkClosed(id)
      const writer = Symbol(id)
      writers.set(id, writer)
      const session = sessions.get(id) ?? { cwd, entries: [] }
      return {
        entries: [...session.entries],
        async append(entry) {
          if (writers.get(id) !== writer) throw logClosed(id)
          if (isNext(entry, session.entries.length)) session.entries.push(entry)
          sessions.set(id, session)
        },
        async close() {
          if (writers.get(id) === writer) writers.delete(id)
        },
      }
    },
    async read(id, range) {
      checkId(id)
      const session = sessions.get(id)
      if (!session) throw unknownSession(id)
      return session.entries.slice(range?.after, range?.through)
    },
    find: async id => (sessions.has(id) ? summaryOf(id) : undefined),
    list: async () => [...sessions.keys()].map(summaryOf).sort((a, b) => b.updated - a.updated),
    async delete(id) {
      checkClosed(id)
      blobs.delete(id)
      if (!sessions.delete(id)) throw unknownSession(id)
    },
  }
}
