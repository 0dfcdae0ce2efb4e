import type { ActiveAgent } from 'taploop'
import {
  addPromptSection,
  configurable,
  Permissions,
  Workspace,
  type WorkspaceService,
  workspaceOf,
} from 'taploop/kit'
import { repositoryRootFor } from 'taploop/kit/workspace'
import { basePrompt } from './prompt.ts'
import { forgetRepository, tellRepository } from './repository.ts'

/** Options of `system-prompt`. */
export interface SystemPromptOptions {
  /** Used instead of Taploop's own prompt, for each agent that has none of its own. */
  readonly text?: string
  /** Text to add after the system prompt, for every agent. */
  readonly append?: string
  /** Whether the main agent is told its git branch and status. Default: true. */
  readonly gitStatus?: boolean
}

/** Tells the model how to work, and where and when it is. */
export const systemPrompt = configurable<SystemPromptOptions>({
  name: 'system-prompt',
  properties: {
    text: { type: 'string' },
    append: { type: 'string' },
    gitStatus: { type: 'boolean' },
  },
  create: ({ text = basePrompt, append = '', gitStatus = true }) => ({
    uses: [Workspace, Permissions],
    apply({ hooks, optional }) {
      hooks.request.tap({ name: 'base', stage: 'first' }, (prompt, { traits }) => {
        const own = traits.prompt === undefined ? [text, append] : [append]
        return { ...prompt, system: [...own.filter(part => part.trim() !== ''), ...prompt.system] }
      })
      addPromptSection(hooks, {
        name: 'environment',
        stage: 'observe',
        read(agent) {
          const workspace = optional(Workspace)
          return environment(workspace && workspaceOf(workspace, agent), agent)
        },
      })
      if (!gitStatus) return
      hooks.beforeStep.tap('repository', agent => tellRepository({ optional }, agent))
      hooks.restore.tap('repository', forgetRepository)
    },
  }),
})

async function environment(
  workspace: WorkspaceService | undefined,
  agent: ActiveAgent,
): Promise<string> {
  const lines = ['Environment', `- Date (UTC): ${new Date().toISOString().slice(0, 10)}`]
  if (workspace) {
    const repository = await repositoryRootFor(agent, workspace)
    lines.push(`- Working folder: ${workspace.root}`, `- Git repository: ${repository ?? 'none'}`)
    const { address, platform = address ? undefined : process.platform } = workspace
    if (address) lines.push(`- Location: ${address}, not the user's own machine`)
    if (platform) lines.push(`- Platform: ${platform}`)
  }
  return lines.join('\n')
}
