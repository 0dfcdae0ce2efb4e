import type { Agent, Traits } from 'taploop'
import type { AgentDefinition, ModelsService, ToolRegistry } from 'taploop/kit'
import { matchesWildcard } from 'taploop/kit'
import { groundRules, readOnlyRule } from './built-in.ts'

/** The gate would deny every call of these, so a read-only agent need not pay for their text. */
const editors = ['Write', 'Edit', 'NotebookEdit']

/** What a sub-agent of this kind is spawned with, but for its model. */
export function traitsOf(definition: AgentDefinition, tools: ToolRegistry, main: Agent): Traits {
  const { name: agentType, readOnly, effort, skills } = definition
  const rules = readOnly ? `${groundRules}\n${readOnlyRule}` : groundRules
  const traits = { agentType, prompt: `${definition.prompt}\n\n${rules}`, readOnly, effort, skills }
  const denied = [...(definition.disallowedTools ?? []), ...(readOnly ? editors : [])]
  if (!definition.tools && denied.length === 0) return traits

  const { tools: allowed = ['*'] } = definition
  // A tool that is hidden from the list can still be given by its name.
  const known = new Set([...tools.specsFor(main).map(spec => spec.name), ...allowed])
  const open = [...known].filter(name => tools.get(name, main) && !covers(denied, name))
  const given = [...allowed, ...allowed.flatMap(mcpHelpers)]
  const names = open.filter(name => covers(given, name))
  return { ...traits, tools: names, toolPatterns: { allowed, denied } }
}

/** Search comes with any MCP tool, and resources with a whole server. */
function mcpHelpers(pattern: string): string[] {
  if (!pattern.startsWith('mcp__')) return []
  const whole = !/^mcp__.+?__(?!\*$)/.test(pattern)
  return ['McpSearch', 'McpCall', ...(whole ? ['ListMcpResources', 'ReadMcpResource'] : [])]
}

function covers(patterns: readonly string[], name: string): boolean {
  return patterns.some(
    each => matchesWildcard(each, name) || each === /^(mcp__.+?)__/.exec(name)?.[1],
  )
}

/**
 * The configured model for a wish, or `undefined` for the session's own. Existing skills and agents
 * name models that this engine may not have, and must run all the same.
 */
export function modelFor(
  wanted: string | undefined,
  models: ModelsService | undefined,
  main: Agent,
): string | undefined {
  if (wanted === undefined || wanted === 'inherit') return undefined
  if (wanted === 'quick' || models?.names.includes(wanted)) return wanted
  if (wanted === 'haiku') return 'quick'
  const message = `No model is configured as "${wanted}", so the sub-agent runs on the session's own.`
  main.emit({ type: 'diagnostic', level: 'info', code: 'model_unavailable', message })
  return undefined
}
