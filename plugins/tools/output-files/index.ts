import type { ActiveAgent } from 'taploop'
import {
  appendNote,
  canRun,
  configurable,
  defineState,
  Permissions,
  setOutputFiles,
  stepFollows,
  Workspace,
} from 'taploop/kit'
import { SessionFiles } from './files.ts'
import { type Folders, outputFolders } from './folders.ts'

/** Options of `output-files`. */
export interface OutputFilesOptions {
  /**
   * How much one session's files may hold. The oldest are emptied first. Default: 50,000,000, or
   * 16,000,000 where they are held in memory.
   */
  readonly maxSessionBytes?: number
}

/** The folders that results have named, and that the model has not been told are gone. */
const named = defineState<readonly string[]>({ name: 'output-files.folders', initial: [] })

/** Keeps the middle of long output in files, which the agent can read and search unasked. */
export const outputFiles = configurable<OutputFilesOptions, Folders>({
  name: 'output-files',
  properties: { maxSessionBytes: { type: 'integer', minimum: 0 } },
  create: ({ maxSessionBytes }) => ({
    uses: [Workspace, Permissions],
    state: [named],
    setup: outputFolders,
    apply(context, makeFolder) {
      const { hooks, agent: main, optional } = context
      const workspace = optional(Workspace)
      if (!workspace || !(workspace.scratch || canRun(workspace, 'bash'))) return
      const maxBytes = maxSessionBytes ?? (workspace.scratch ? 16_000_000 : 50_000_000)
      const files = new SessionFiles({
        ...{ main, workspace, makeFolder, gate: optional(Permissions), maxBytes },
        async onSaved(folder) {
          if (!named.of(main).includes(folder)) await named.set(main, [...named.of(main), folder])
        },
      })
      setOutputFiles(context, files)
      hooks.beforeStep.tap('gone', agent => tellOfGone(agent, files.path))
      hooks.close.tap('remove', () => files.close())
    },
  }),
})

/** A server unloads an idle session unseen, and its model would go on to read what is gone. */
async function tellOfGone(agent: ActiveAgent, current: string | undefined): Promise<void> {
  const folders = named.of(agent)
  const gone = folders.filter(folder => folder !== current)
  if (gone.length === 0 || !stepFollows(agent)) return
  const note = `Saved output lasts only while a session stays open. That in ${gone.join(' and ')} is gone. If you need it, run its command again.`
  await appendNote(agent, 'output-files', note)
  await named.set(
    agent,
    folders.filter(folder => folder === current),
  )
}
