import type { Plugin, Reply } from 'taploop'
import {
  Commands,
  Compaction,
  type CompactionWatcher,
  configurable,
  Models,
  misconfigured,
  Summariser,
  type SummariserService,
} from 'taploop/kit'
import { compactCommand } from './command.ts'
import { trackFiles } from './files.ts'
import { tapRecovery } from './recovery.ts'
import { type CompactionOptions, properties, settingsOf } from './settings.ts'
import { beginTurn, stateOf } from './state.ts'
import { fittedStep } from './step.ts'
import { modelSummariser } from './summary/summariser.ts'

export type { CompactionOptions } from './settings.ts'

/** Keeps each agent's history within its model's window, and adds `/compact`. */
export const compaction = configurable<CompactionOptions>({
  name: 'compaction',
  properties,
  create: options => ({
    provides: [Compaction],
    uses: [Models, Commands, Summariser],
    apply({ hooks, optional, provide, session }) {
      const models = optional(Models)
      const settings = settingsOf(options, models)
      const builtIn = modelSummariser(models, settings.windowOf)
      // Looked up for each summary, so that one can be added to a live session.
      const summariser: SummariserService = {
        summarise: job => (optional(Summariser) ?? builtIn).summarise(job),
      }
      const watchers = new Set<CompactionWatcher>()
      const setup = { ...settings, summariser, watchers }
      provide(Compaction, {
        watch(watcher) {
          watchers.add(watcher)
          return () => void watchers.delete(watcher)
        },
      })

      // Once input has joined the first step, the last of the user's messages is the request.
      hooks.beforeStep.tap({ name: 'request', stage: 'prepare' }, beginTurn)

      // Outside retries, where the whole prompt is known and an overflow arrives as an error.
      hooks.model.tap({ name: 'fit', stage: 'adapt' }, (next, agent) => async request => {
        if (request.purpose === 'step') return fittedStep(setup, agent, request, next)
        // A reply that was thrown away comes by again, so that the turn counts its usage.
        if (request.purpose === 'compaction.withdrawn') return request.messages[0] as Reply
        const { deadline } = stateOf(agent)
        const limited = request.purpose === 'compaction' && deadline
        return next(limited ? { ...request, signal: deadline } : request)
      })

      hooks.restore.tap({ name: 'remeasure', stage: 'first' }, agent => {
        stateOf(agent).measured = undefined
      })

      tapRecovery(hooks)
      trackFiles(hooks, session.cwd)
      optional(Commands)?.register(compactCommand(setup))
    },
  }),
})

/** A plugin that writes the summaries, and leaves the rest of compaction as it is. */
export function summariser(definition: { readonly name: string } & SummariserService): Plugin {
  const { name } = definition
  if (typeof definition.summarise !== 'function')
    return misconfigured(name, `The summariser "${name}" needs a summarise function.`)
  return { name, provides: [Summariser], setup: ({ provide }) => provide(Summariser, definition) }
}
