import { basename, join } from 'node:path'
import {
  type ActiveAgent,
  type Call,
  type Denial,
  type JsonObject,
  type Services,
  textOf,
} from 'taploop'
import {
  isCall,
  type Operation,
  outputFilesOf,
  Permissions,
  type Tool,
  Tools,
  Workspace,
  type WorkspaceService,
  workspaceOf,
  yieldThread,
} from 'taploop/kit'
import { memories } from './memory.ts'
import type { Item, PastCall } from './past.ts'

/** Whether an item may come back. */
export type MayShow = (item: Pick<Item, 'call' | 'starts'>) => Promise<boolean>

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

/** A guard: the saved output of a call that is now denied is not read from its file either. */
export function guardSavedOutput(
  call: Call,
  agent: ActiveAgent,
): Promise<Denial | undefined> | undefined {
  const folder = outputFilesOf(agent)?.path
  if (!folder || !isCall(call, 'Read', 'Grep', 'Bash')) return undefined
  const input = JSON.stringify(call.input)
  const isAbove = isCall(call, 'Grep') && call.input.path && folder.startsWith(call.input.path)
  if (!isAbove && !input.includes(basename(folder))) return undefined
  const session = memories.of(agent)
  const mayShow = judge(session.context, agent)
  return session.use(agent, async memory => {
    const all = [...((await memory.past(agent)).saved.get(folder) ?? [])]
    const named = all.filter(([name]) => input.includes(name))
    for (const [name, starts] of named.length > 0 ? named : all)
      if (!(await mayShow({ starts })))
        return { deny: `${join(folder, name)} holds the output of a call that is now denied.` }
    return undefined
  })
}

/** A call that cannot be judged is denied, as the gate would have it. */
async function isDenied(past: PastCall, services: Services, agent: ActiveAgent): Promise<boolean> {
  const gate = services.optional(Permissions)
  if (!gate) return false
  const { id, name } = past
  if (isCall(past, 'McpCall')) {
    const inner = { ...past, name: past.input.name, input: past.input.input ?? {} }
    if (await isDenied(inner, services, agent)) return true
  }
  try {
    const tool = services.use(Tools).get(name, agent)
    const shared = services.optional(Workspace)
    const logged = shared && loggedOperations(past, tool, workspaceOf(shared, agent))
    const input = logged || !tool ? past.input : await prepared(past.input, tool, agent)
    const operations = logged ?? (await tool?.operations?.(input, agent)) ?? []
    const context = { call: { id, name, input }, agent, signal: agent.signal }
    if (gate.denies) return await gate.denies(operations, context)
    for (const operation of operations) if (!(await gate.allows(operation, context))) return true
    return false
  } catch {
    agent.signal.throwIfAborted()
    return true
  }
}

/** That a call could not run again, as when its kind of sub-agent is gone, is no denial. */
async function prepared(given: JsonObject, tool: Tool, agent: ActiveAgent): Promise<JsonObject> {
  try {
    const input = (await tool.validate?.(given)) ?? given
    return (await tool.prepare?.(input, agent)) ?? input
  } catch {
    return given
  }
}

/**
 * A tool says what a call would do now, from the shell's present folder and to the files as they
 * are. So for commands and files, what the call did then is read from the log.
 */
function loggedOperations(
  past: PastCall,
  tool: Tool | undefined,
  workspace: WorkspaceService,
): readonly Operation[] | undefined {
  const call: Call = past
  const cwd = past.folder ?? workspace.root
  if (isCall(call, 'Bash')) {
    const { command } = call.input
    // The files that it did not name may be gone by now.
    const paths = [...(past.expanded ?? []), ...searchedBy(command, past.result)]
    const reads = [...new Set([cwd, past.folderAfter ?? cwd])].flatMap(from =>
      paths.map(path => ({ kind: 'read', path: workspace.resolve(path, from) }) as const),
    )
    return [{ kind: 'shell', command, cwd }, ...reads]
  }
  const changes = isCall(call, 'Edit', 'Write', 'NotebookEdit', 'MultiEdit', 'apply_patch')
  if (!changes && !isCall(call, 'Read', 'Grep', 'Glob', 'Merge')) return undefined
  // After a `cd`, a relative path may start at either.
  const resolve = (path: string) => [workspace.resolve(path, cwd), workspace.resolve(path)]
  const paths = new Set(pathsOf(past, tool?.parts?.(past.input)).flatMap(resolve))
  const kinds = changes ? (['read', 'edit'] as const) : (['read'] as const)
  return [...paths].flatMap(path => kinds.map(kind => ({ kind, path })))
}

function pathsOf(past: PastCall, parts: readonly Pick<Call, 'input'>[] = []): string[] {
  const { result, status, paths: used = [] } = past
  const named = [past, ...parts].map(({ input }) => input.file_path ?? input.notebook_path)
  const isSearch = past.name === 'Grep' || past.name === 'Glob'
  const searched = isSearch ? [past.input.path || '.'] : []
  const found = isSearch && result && status === 'ok' ? textOf(result).split('\n') : []
  const shown = found.flatMap(line => pathsInLine(line, past.input.output_mode === 'content'))
  const all = [...named, ...used, ...searched, ...shown]
  return [...new Set(all)].filter(path => typeof path === 'string')
}

/** The files with which a search of folders starts its lines. */
function searchedBy(command: string, result: Item | undefined): string[] {
  if (!result || !/\b(rg|git grep)\b|grep\b.* --?[a-z]*r/i.test(command)) return []
  return [...new Set(textOf(result).match(/^(?!\d+:|\s)[^\n:]+(?=:)/gm))].filter(isPlausible)
}

/** A search shows `path`, `path:count`, `path:7:match` or `path-8-context`, and may quote the path. */
function pathsInLine(line: string, hasLines: boolean): string[] {
  const quoted = /^"(?:[^"\\]|\\.)*"/.exec(line)?.[0]
  if (quoted) return [JSON.parse(quoted)]
  if (!hasLines) return [line, line.replace(/:\d+$/, '')].filter(isPlausible)
  // A name may itself hold `-8-`, so each place where it could end counts.
  const upToColon = /^.*?:\d+:/.exec(line)?.[0] ?? line
  const ends = [...upToColon.matchAll(/:\d+:|-\d+(?=-)/g)]
  return ends.map(({ index }) => line.slice(0, index)).filter(isPlausible)
}

const isPlausible = (path: string): boolean =>
  !path.includes('\0') && path.split('/').every(name => Buffer.byteLength(name) <= 255)
