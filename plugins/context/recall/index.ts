import { configurable, Permissions, Store, Workspace } from 'taploop/kit'
import { Memories, memories } from './memory.ts'
import { recallTool } from './tool.ts'

/** The tool `Recall`, with which an agent reads its own past again. */
export const recall = configurable<Record<never, never>>({
  name: 'recall',
  create: () => ({
    uses: [Store, Permissions, Workspace],
    tools: [recallTool],
    apply(context) {
      memories.set(context.agent, new Memories(context))
    },
  }),
})
