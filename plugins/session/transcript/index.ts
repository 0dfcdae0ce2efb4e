import {
  configurable,
  defineAction,
  defineSessionValue,
  type LogReader,
  logReader,
  objectSchema,
  Store,
} from 'taploop/kit'
import { readPage } from './pages.ts'
import { Recorder } from './recorder.ts'

interface Source {
  readonly recorder: Recorder
  readonly readLog: LogReader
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
    const { through, outline, events: recent, busy, stored } = recorder.snapshot()
    if (marker !== undefined) main.emit({ type: 'transcript.read', marker })
    await stored
    const page = await readPage(readLog, outline, through, before)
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
    apply(context) {
      const { hooks, agent: main } = context
      const recorder = new Recorder(main)
      sources.set(main, { recorder, readLog: logReader(context) })

      hooks.open.tap({ name: 'resume', stage: 'prepare' }, log => recorder.resume(log.entries))
      hooks.appended.tap('follow', entry => recorder.takeEntry(entry))
      hooks.event.tap({ name: 'record', stage: 'observe' }, event => recorder.takeEvent(event))
      hooks.beforeStep.tap({ name: 'settle', stage: 'verify' }, agent => {
        if (agent.id === main.id) recorder.settle()
      })
      // After others have said how their work ended, and before the store closes.
      hooks.close.tap({ name: 'close', stage: 'provide' }, () => recorder.close())
    },
  }),
})
