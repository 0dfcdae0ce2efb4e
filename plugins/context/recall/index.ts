import { configurable, Permissions, Ranker, Residency, Store, Workspace } from 'taploop/kit'
import { guardSavedOutput } from './denials.ts'
import { Memories, memories } from './memory.ts'
import { recallTool } from './tool.ts'

/** The tool `Recall`, with which an agent searches and reads its own past. */
export const recall = configurable<Record<never, never>>({
  name: 'recall',
  create: () => ({
    uses: [Store, Permissions, Workspace, Ranker, Residency],
    tools: [recallTool],
    apply(context) {
      const session = memories.set(context.agent, new Memories(context))
      // Once it is stored, so that each entry is either in a log that is read, or comes by here.
      context.hooks.record.tap({ name: 'follow', stage: 'last' }, entry => session.follow(entry))
      context.hooks.guard.tap('saved-output', guardSavedOutput)
    },
  }),
})
