import { join } from 'node:path'
import { type Agent, messageOf } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import { claudeCodeServers } from 'taploop/kit/ecosystem'
import { projectFolders } from 'taploop/kit/workspace'
import { declaredIn } from './entry.ts'
import type { Declared } from './policy.ts'
import type { McpOptions } from './types.ts'

/** The servers in `~/.claude.json`, if the user has agreed. Until they decide, it only names them. */
export async function declaredForClaudeCode(
  workspace: WorkspaceService,
  { userHome, fromClaudeCode }: McpOptions,
  agent: Agent,
): Promise<Declared[]> {
  if (!userHome || fromClaudeCode === false) return []
  const origin = join(userHome, '.claude.json')
  const warn = (problem: string): [] => {
    const message = `${problem} Start taploop in a terminal to be asked, or set "mcp": { "fromClaudeCode": true } (or false) in its settings.`
    agent.emit({ type: 'diagnostic', level: 'warning', code: 'settings_ignored', message })
    return []
  }
  try {
    // A folder on another machine is not the project of that path here.
    const folders = workspace.address ? [] : await projectFolders(workspace)
    const { servers } = await claudeCodeServers(userHome, folders)
    if (fromClaudeCode) return declaredIn({ mcpServers: servers }, { origin, scope: 'user' })
    const names = Object.keys(servers).join(', ')
    return names ? warn(`The MCP servers in ${origin} wait for your consent: ${names}.`) : []
  } catch (error) {
    const unreadable = messageOf(error)
    if (fromClaudeCode) return [{ name: '*', entry: undefined, origin, scope: 'user', unreadable }]
    return warn(`Claude Code's MCP servers cannot be read: ${unreadable}`)
  }
}
