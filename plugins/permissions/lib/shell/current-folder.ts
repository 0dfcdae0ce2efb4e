import type { ActiveAgent, Agent } from 'taploop'
import type { ToolRegistry } from 'taploop/kit'

/** The folder that an agent's next command would start in, if the agent has a shell. */
export async function currentFolder(
  tools: ToolRegistry,
  agent: Agent,
): Promise<string | undefined> {
  try {
    const bash = tools.get('Bash', agent)
    const operations = await bash?.operations?.({ command: 'pwd' }, agent as ActiveAgent)
    return operations?.find(operation => operation.kind === 'shell')?.cwd
  } catch {
    // A replacement for the tool may answer only within a turn.
    return undefined
  }
}
