import { type ActiveAgent, type Call, textOf } from 'taploop'
import {
  isCall,
  type Operation,
  type PermissionsService,
  pathsUsedBy,
  type ToolRegistry,
  type WorkspaceService,
  workspaceOf,
} from 'taploop/kit'
import type { PastCall } from './items.ts'

/** What an earlier call is judged by. */
export interface Judging {
  readonly agent: ActiveAgent
  readonly tools: ToolRegistry
  readonly gate: PermissionsService | undefined
  readonly workspace: WorkspaceService | undefined
}

/** Whether the gate would now deny an earlier call, or a file that it showed. In doubt, it would. */
export async function isDenied(past: PastCall, judging: Judging): Promise<boolean> {
  const { agent, gate } = judging
  if (!gate) return false
  const context = {
    call: { id: past.id, name: past.name, input: past.input },
    agent,
    signal: agent.signal,
  }
  try {
    const operations = await operationsOf(past, judging)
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
async function operationsOf(past: PastCall, judging: Judging): Promise<readonly Operation[]> {
  const { agent, tools } = judging
  const workspace = judging.workspace && workspaceOf(judging.workspace, agent)
  const tool = tools.get(past.name, agent)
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
  const { result } = past
  const named = [past, ...parts].map(({ input }) => input.file_path ?? input.notebook_path)
  const isSearch = past.name === 'Grep' || past.name === 'Glob'
  const searched = isSearch ? [past.input.path || '.'] : []
  const found = isSearch && result?.status === 'ok' ? textOf(result).split('\n') : []
  const used = result ? pathsUsedBy(past, result) : []
  const all = [
    ...named,
    ...used,
    ...[result?.details?.shownFiles].flat(),
    ...searched,
    ...found.flatMap(pathsInLine),
  ]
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
