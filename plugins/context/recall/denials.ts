import { type ActiveAgent, type Call, type Services, textOf } from 'taploop'
import {
  isCall,
  type Operation,
  Permissions,
  Tools,
  Workspace,
  workspaceOf,
  yieldThread,
} from 'taploop/kit'
import type { Item, PastCall } from './past.ts'

/** Whether an item may come back. */
export type MayShow = (item: Item) => Promise<boolean>

/** For one call of `Recall`: an item stays out if the gate now denies a call that it came of. */
export function judge(services: Services, agent: ActiveAgent): MayShow {
  const denied = new Map<PastCall, boolean>()
  return async ({ call: own, starts = [] }) => {
    await yieldThread()
    agent.signal.throwIfAborted()
    for (const call of own ? [own, ...starts] : starts) {
      if (!denied.has(call)) denied.set(call, await isDenied(call, services, agent))
      if (denied.get(call)) return false
    }
    return true
  }
}

/** A call that cannot be judged is denied, as the gate would have it. */
async function isDenied(past: PastCall, services: Services, agent: ActiveAgent): Promise<boolean> {
  const gate = services.optional(Permissions)
  if (!gate) return false
  const { id, name, input } = past
  const context = { call: { id, name, input }, agent, signal: agent.signal }
  try {
    const operations = await operationsOf(past, services, agent)
    if (gate.denies) return await gate.denies(operations, context)
    for (const operation of operations) if (!(await gate.allows(operation, context))) return true
    return false
  } catch {
    agent.signal.throwIfAborted()
    return true
  }
}

/**
 * A tool says what a call would do now, from the shell's present folder and to the files as they
 * are. So for commands and files, what the call did then is read from the log.
 */
async function operationsOf(
  past: PastCall,
  { use, optional }: Services,
  agent: ActiveAgent,
): Promise<readonly Operation[]> {
  const tool = use(Tools).get(past.name, agent)
  const shared = optional(Workspace)
  const workspace = shared && workspaceOf(shared, agent)
  const call: Call = past
  if (workspace) {
    const cwd = past.folder ?? workspace.root
    if (isCall(call, 'Bash')) return [{ kind: 'shell', command: call.input.command, cwd }]
    // After a `cd`, a relative path may start at either.
    const resolve = (path: string) => [workspace.resolve(path, cwd), workspace.resolve(path)]
    const paths = [...new Set(pathsOf(past, tool?.parts?.(past.input)).flatMap(resolve))]
    const changes = isCall(call, 'Edit', 'Write', 'NotebookEdit', 'MultiEdit', 'apply_patch')
    const kinds = changes ? (['read', 'edit'] as const) : (['read'] as const)
    const onFiles = paths.flatMap(path => kinds.map(kind => ({ kind, path })))
    if (changes || isCall(call, 'Read', 'Grep', 'Glob', 'Merge')) return onFiles
  }
  if (!tool?.operations) return []
  const input = (await tool.validate?.(past.input)) ?? past.input
  return tool.operations((await tool.prepare?.(input, agent)) ?? input, agent)
}

function pathsOf(past: PastCall, parts: readonly Pick<Call, 'input'>[] = []): string[] {
  const { result, status, paths: used = [] } = past
  const named = [past, ...parts].map(({ input }) => input.file_path ?? input.notebook_path)
  const isSearch = past.name === 'Grep' || past.name === 'Glob'
  const searched = isSearch ? [past.input.path || '.'] : []
  const found = isSearch && result && status === 'ok' ? textOf(result).split('\n') : []
  const all = [...named, ...used, ...searched, ...found.flatMap(pathsInLine)]
  return [...new Set(all)].filter(path => typeof path === 'string')
}

/** A search shows `path`, `path:count`, `path:7:match` or `path-8-context`, and may quote the path. */
function pathsInLine(line: string): string[] {
  const quoted = /^"(?:[^"\\]|\\.)*"/.exec(line)?.[0]
  if (quoted) return [JSON.parse(quoted)]
  const upToColon = /^.*?:\d+(?::|$)/.exec(line)?.[0] ?? line
  const ends = [...upToColon.matchAll(/:\d+(?::|$)|-\d+(?=-)/g)].map(({ index }) => index)
  return [...ends, line.length].map(end => line.slice(0, end)).filter(isPlausible)
}

const isPlausible = (path: string): boolean =>
  !path.includes('\0') && path.split('/').every(name => Buffer.byteLength(name) <= 255)
