import { configurable, type Examined, type LayerContext, type Verdict } from 'taploop/kit'
import { byRuleOrGrant, permissionLayer } from 'taploop/kit/permissions'

/** The built-in judge of MCP calls: each tool of each server passes by a rule or its own grant. */
export function judgeMcp(operation: Examined<'mcp'>, context: LayerContext): Promise<Verdict> {
  const { server, tool } = operation
  // Quoted apart, since `mcp__a__b__c` could be a tool of either `a` or `a__b`.
  const subject = `the tool ${JSON.stringify(tool)} of the server ${JSON.stringify(server)}`
  const name = `mcp__${server}__${tool}`
  return byRuleOrGrant(operation, context, {
    subject,
    reason: `No rule or grant allows ${subject}.`,
    rule: /^[\w-]+$/.test(name) ? name : undefined,
  })
}

/** Asks before a tool of an MCP server is called, until that tool is granted for the project. */
export const permissionMcp = configurable<Record<never, never>>({
  name: 'permission-mcp',
  create: () => permissionLayer({ name: 'permission-mcp', kind: 'mcp', judge: judgeMcp }),
})
