import type { Plugin } from 'taploop'
import type { SummariserService } from 'taploop/kit'
import {
  addressOf,
  Compaction,
  configurable,
  Models,
  misconfigured,
  Summariser,
  Workspace,
} from 'taploop/kit'
import { compactCommand } from './command.ts'
import { listFiles, restoreFiles, trackFiles } from './files.ts'
import { noteRefusals, recoverTurn } from './recovery.ts'
import { Service } from './service.ts'
import {
  type CompactionOptions,
  properties,
  type Settings,
  settingsOf,
  setups,
} from './settings.ts'
import { afterSplice, beginTurn, failures } from './state.ts'
import { fitRequests } from './step.ts'

export type { CompactionOptions } from './settings.ts'

/** Shortens the history when it nears the model's context window, and adds `/compact`. */
export const compaction = configurable<CompactionOptions, Settings>({
  name: 'compaction',
  properties,
  create: options => ({
    provides: [Compaction],
    uses: [Models, Summariser, Workspace],
    state: [failures],
    commands: [compactCommand],
    setup: () => settingsOf(options),
    apply({ hooks, optional, provide, session, agent }, settings) {
      const service = new Service()
      const cwd = addressOf(session.cwd) ? optional(Workspace)?.root : session.cwd
      setups.set(agent, { settings, service, cwd, models: optional(Models), optional })
      provide(Compaction, service)

      // Only here is it known how the turn has ended.
      hooks.turn.tap({ name: 'recovery', stage: 'last' }, recoverTurn)
      // Once input has joined the first step, the last of the user's messages is the request.
      hooks.beforeStep.tap({ name: 'request', stage: 'prepare' }, beginTurn)
      hooks.model.tap({ name: 'refusals', stage: 'observe' }, noteRefusals)
      // Outside retries, where the whole prompt is known and an overflow arrives as an error.
      hooks.model.tap({ name: 'fit', stage: 'adapt' }, fitRequests)
      hooks.appended.tap({ name: 'remeasure', types: ['splice'] }, afterSplice)
      hooks.open.tap('files', restoreFiles)
      hooks.tool.tap({ name: 'files', stage: 'observe' }, trackFiles)
      hooks.restore.tap('files', listFiles)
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
