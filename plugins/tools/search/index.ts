import { configurable, idleAgent, Permissions, Tools, Workspace } from 'taploop/kit'
import { useFileServices } from 'taploop/kit/tools'
import { completePath, searchers } from './complete.ts'
import { globTool } from './glob.ts'
import { grepTool } from './grep.ts'

/** The tools `Glob` and `Grep`. They use ripgrep if the workspace has it. */
export const search = configurable<Record<never, never>>({
  name: 'search',
  create: () => ({
    needs: [Tools, Workspace, Permissions],
    tools: [globTool, grepTool],
    actions: [completePath],
    apply(context) {
      useFileServices(context)
      searchers.set(context.agent, idleAgent(context))
    },
  }),
})
