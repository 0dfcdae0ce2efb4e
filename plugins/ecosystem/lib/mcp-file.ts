import type { Json, JsonObject } from 'taploop'
import { isObject } from 'taploop/kit'

/** Whether a key is one that people use for a comment in JSON. */
export const isCommentKey = (key: string): boolean => /^(\/\/|[_$]?comments?$|\$schema$)/.test(key)

/** The entries in what `.mcp.json` holds, under `mcpServers`, VS Code's `servers`, or no wrapper. */
export function mcpEntriesIn(file: JsonObject): [name: string, entry: Json | undefined][] {
  const { mcpServers, ...others } = file
  if (mcpServers != null && !isObject(mcpServers)) return [['mcpServers', mcpServers]]
  const { servers } = others
  const wraps = isObject(servers) && !('command' in servers || 'url' in servers)
  const wrapped = wraps || mcpServers ? { ...(wraps && servers), ...mcpServers } : undefined
  return Object.entries((wrapped ?? others) as JsonObject).filter(
    ([name, entry]) => isObject(entry) || !(isCommentKey(name) || name === 'inputs'),
  )
}
