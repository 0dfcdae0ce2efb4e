import type { Agent, StoredLog, Traits } from 'taploop'
import {
  Agents,
  Commands,
  configurable,
  Permissions,
  type SubagentStart,
  Tools,
  Workspace,
} from 'taploop/kit'
import { fileServices } from 'taploop/kit/tools'
import { checkAbsolute } from 'taploop/kit/workspace'
import { worktreesCommand } from './command.ts'
import { sessions, treesOf } from './session.ts'
import { mergeTool } from './tool.ts'

/** Options of `worktrees`. */
export interface WorktreesOptions {
  /** Taploop's state folder, where the trees are kept. Default: the repository's `.git`. */
  readonly home?: string
}

/** Gives a sub-agent with `isolation: 'worktree'` a git work tree, and adds `Merge` to bring its work back. */
export const worktrees = configurable<WorktreesOptions>({
  name: 'worktrees',
  properties: { home: { type: 'string', minLength: 1 } },
  create: ({ home }) => ({
    needs: [Tools, Permissions],
    uses: [Agents, Workspace, Commands],
    check: () => checkAbsolute('worktrees', { home }),
    apply(context) {
      const { hooks, agent, use, optional } = context
      const [agents, workspace] = [optional(Agents), optional(Workspace)]
      if (!agents || !workspace) return
      sessions.set(agent, { context, home })
      fileServices.set(agent, { workspace, permissions: use(Permissions), tools: use(Tools) })
      optional(Commands)?.register(worktreesCommand)
      use(Tools).register(mergeTool)
      agents.hooks?.beforeStart.tap('isolate', isolate)
      hooks.open.tap('assigned', restore)
    },
  }),
})

function isolate(traits: Traits, start: SubagentStart): Promise<Traits> | undefined {
  return traits.isolation === 'worktree' ? treesOf(start.agent).prepare(traits, start) : undefined
}

function restore({ entries }: StoredLog, main: Agent): void {
  for (const entry of entries)
    if (entry.type === 'worktree.assigned') treesOf(main).assigned.set(entry.key, entry.name)
    else if (entry.type === 'worktree.merged') treesOf(main).merged.add(entry.name)
    else if (entry.type === 'checkpoint.turn')
      sessions.of(main).used?.turns.set(entry.id, entry.time)
}
