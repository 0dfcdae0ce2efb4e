import type { Entry } from 'taploop'
import { configurable, defineAction, defineSessionValue, objectSchema, Store } from 'taploop/kit'
import { pageOf } from './pages.ts'
import { Recorder } from './recorder.ts'

interface Source {
  readonly recorder: Recorder
  readLog(): Promise<readonly Entry[]>
}

const sources = defineSessionValue<Source>()

const page = defineAction({
  name: 'transcript.page',
  description: 'Read the latest page of the conversation as a person saw it, or an earlier one.',
  access: 'read',
  schema: objectSchema({
    before: { type: 'integer', minimum: 1 },
    marker: { type: 'string', maxLength: 100 },
  }),
  async run({ before, marker }, main) {
    const { recorder, readLog } = sources.of(main)
    const { through, events: recent, busy, stored } = recorder.snapshot()
    if (marker !== undefined) main.emit({ type: 'transcript.read', marker })
    await stored
    const page = pageOf(through > 0 ? (await readLog()).slice(0, through) : [], before)
    if (before !== undefined) return { ...page, busy: false }
    return { ...page, events: [...page.events, ...recent], busy }
  },
})

/** Keeps what a person saw of the conversation, and gives it to clients in pages. */
export const transcript = configurable<Record<never, never>>({
  name: 'transcript',
  create: () => ({
    uses: [Store],
    actions: [page],
    apply({ hooks, agent: main, session, optional }) {
      const recorder = new Recorder(main)
      const store = optional(Store)
      /** Only an engine without a store has to keep the log in memory. */
      const log: Entry[] = []
      sources.set(main, { recorder, readLog: async () => store?.read(session.id) ?? log })

      hooks.open.tap({ name: 'resume', stage: 'prepare' }, ({ entries }) => {
        if (!store) for (const entry of entries) log[entry.seq - 1] = entry
        recorder.resume(entries)
      })
      hooks.appended.tap('follow', entry => {
        if (!store) log[entry.seq - 1] = entry
        recorder.takeEntry(entry)
      })
      hooks.event.tap({ name: 'record', stage: 'observe' }, event => recorder.takeEvent(event))
      hooks.beforeStep.tap({ name: 'settle', stage: 'verify' }, agent => {
        if (agent.id === main.id) recorder.settle()
      })
      // After others have said how their work ended, and before the store closes.
      hooks.close.tap({ name: 'close', stage: 'provide' }, () => recorder.close())
    },
  }),
})
