import type { Plugin } from 'taploop'
import {
  addActions,
  configurable,
  type OpenLog,
  redact,
  type SessionStore,
  Store,
} from 'taploop/kit'
import { syncTurns } from './durable.ts'
import { fileStore } from './file-store.ts'
import { memoryStore } from './memory-store.ts'
import { rename } from './rename.ts'

export { forkSession } from './fork.ts'
export * as storeRules from './rules.ts'
export { fileStore, memoryStore }

/** Options of `store`. */
export interface StoreOptions {
  /** Taploop's home folder, whose `sessions` folder holds the logs. Omitted: memory only. */
  readonly home?: string
  /**
   * Runs each write of an entry or a blob, and may repeat one that fails. The server waits this way for room
   * on its disk. Default: a write that fails, fails its turn.
   */
  retry?(sessionId: string, write: () => Promise<void>): Promise<void>
}

/** Keeps each session's log, in a file or in memory, and resumes a known id from it. */
export const store = configurable<StoreOptions>({
  name: 'store',
  properties: { home: { type: 'string', minLength: 1 }, retry: {} },
  create: ({ home, retry }) =>
    storePlugin(() => (home === undefined ? memoryStore() : fileStore(home, { retry })), { retry }),
})

const actions = [rename]

/** Makes a plugin of any `SessionStore`. Give it a `name`, and `replaces: 'store'` in a preset. */
export function storePlugin(
  create: () => SessionStore,
  { retry = (_id, write) => write() }: Pick<StoreOptions, 'retry'> = {},
): Omit<Plugin<SessionStore>, 'name'> {
  return {
    provides: [Store],
    setup({ provide }) {
      const sessions = create()
      provide(Store, sessions)
      return sessions
    },
    apply({ hooks, session, agent }, sessions) {
      let log: OpenLog | undefined
      hooks.open.tap({ name: 'load', stage: 'first' }, async stored => {
        const opened = await sessions.open(session.id, session.cwd)
        log = opened
        stored.load(opened.entries)
        opened.dropEntries?.()
      })
      // Ahead of other taps, so that whatever they act on is already stored.
      hooks.record.tap({ name: 'append', stage: 'observe' }, entry =>
        retry(session.id, async () => log?.append(redact(agent, entry))),
      )
      addActions(hooks, actions)
      syncTurns(hooks, () => log?.sync?.())
      hooks.close.tap({ name: 'close', stage: 'last' }, () => log?.close())
    },
  }
}
