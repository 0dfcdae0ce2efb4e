import { type ActiveAgent, abortable, type Hooks, type ToolSpec } from 'taploop'
import {
  appendNote,
  clip,
  defineState,
  escapeElementTags,
  head,
  isNote,
  lastNote,
  stepFollows,
  type ToolRegistry,
  textTokens,
} from 'taploop/kit'
import { prefixOf } from './names.ts'
import { searchNames } from './search.ts'
import type { Server } from './server.ts'
import type { Servers } from './servers.ts'

/** What decides which tools a model is shown. */
export interface Listing {
  servers(): Servers
  /** Whether any server runs. */
  inUse(): boolean
  readonly tools: ToolRegistry
  readonly waitMs: number
  /** How many tokens of definitions an agent can afford. */
  budget(agent: ActiveAgent): Promise<number>
}

/** The MCP tools in an agent's tool list, once that is fixed. */
export const listedTools = defineState<readonly ToolSpec[] | undefined>({
  scope: 'session',
  initial: undefined,
  reduce: {
    'mcp.listed': (_, { tools }) => tools,
  },
})

interface ListState {
  waited?: boolean
  /** After a resume or a splice, when little is cached: the list is to be made anew if it is outdated. */
  recheck?: boolean
  /** The registry's list when the note was last worded, and those words. */
  note?: { readonly of: readonly ToolSpec[]; readonly text: string }
  request?: { readonly of: readonly ToolSpec[]; readonly tools: readonly ToolSpec[] }
}

/**
 * Fixes each agent's MCP tools at its first step with a server, across a resume too, so that prompt
 * caches stay warm. What does not fit, comes later or goes away is told in a note. Only the removal
 * of a server changes the list at once.
 */
export function holdToolList(hooks: Hooks, listing: Listing): void {
  const listState = (): ListState => ({})

  hooks.restore.tap('list', agent => {
    agent.state(listState).recheck = true
  })

  const applies = (agent: ActiveAgent): boolean => Boolean(listedTools.of(agent)) || listing.inUse()

  hooks.beforeStep.tap('list', agent =>
    applies(agent) ? tell(agent, agent.state(listState), listing) : undefined,
  )

  hooks.request.tap('list', (prompt, agent) => {
    if (!applies(agent)) return prompt
    const state = agent.state(listState)
    if (state.request?.of !== prompt.tools) {
      const listed = listedTools.of(agent) ?? []
      const servers = listing.servers()
      const names = new Set(listed.map(spec => spec.name))
      const others = prompt.tools.filter(({ name }) => !servers.owns(name) && !names.has(name))
      state.request = { of: prompt.tools, tools: Object.freeze([...others, ...listed]) }
    }
    return { ...prompt, tools: state.request.tools }
  })
}

async function tell(agent: ActiveAgent, state: ListState, listing: Listing): Promise<void> {
  const { tools, waitMs, budget } = listing
  const servers = listing.servers()
  if (!stepFollows(agent)) return
  // Servers that take longer than `waitMs` to start are not waited for.
  if (!state.waited && agent.parentId === undefined)
    await abortable(servers.started(), AbortSignal.abort(), waitMs).catch(() => {})
  state.waited = true
  let listed = listedTools.of(agent)
  // A list that is there before the first step is from before a resume.
  state.recheck ??= listed !== undefined
  let all = tools.specsFor(agent)
  const own = (): ToolSpec[] => all.filter(({ name }) => servers.owns(name))
  const recheck =
    state.recheck && servers.running.every(({ connection }) => connection.state !== 'starting')
  if (recheck) state.recheck = false
  const changed = recheck || state.note?.of !== all
  if (!listed || (changed && isOutdated(listed, own(), servers, recheck))) {
    const room = await budget(agent)
    agent.signal.throwIfAborted()
    all = tools.specsFor(agent)
    listed = choose(own(), servers, room)
    state.request = undefined
    state.note = undefined
    await agent.append({ type: 'mcp.listed', tools: listed })
  }
  if (state.note?.of !== all) state.note = { of: all, text: noteOn(listed, own(), servers) }
  const told = lastNote(agent, 'mcp')
  const text = state.note.text || (told && 'The MCP tools in your list are all that there are.')
  if (text && !(told && isNote(told, 'mcp', `>\n${text}\n<`))) await appendNote(agent, 'mcp', text)
}

/** Whether a list has a tool of a removed server or, if `strict`, any that is no longer as listed. */
function isOutdated(
  listed: readonly ToolSpec[],
  now: readonly ToolSpec[],
  { running }: Servers,
  strict = false,
): boolean {
  // An empty list has no way to search for what has come since.
  if (listed.length === 0) return now.length > 0
  if (strict) return lackedBy(now, listed).length > 0
  const serves = (server: string, { name }: ToolSpec): boolean =>
    !name.startsWith('mcp__') || name.startsWith(prefixOf(server))
  return listed.some(spec => !running.some(({ name }) => serves(name, spec)))
}

/** Those of `specs` that a list does not have just as they are. */
function lackedBy(list: readonly ToolSpec[], specs: readonly ToolSpec[]): ToolSpec[] {
  const named = new Map(list.map(spec => [spec.name, spec]))
  return specs.filter(
    spec => !named.has(spec.name) || JSON.stringify(named.get(spec.name)) !== JSON.stringify(spec),
  )
}

/** Whole servers, the smallest first, for as long as they fit. */
function choose(specs: readonly ToolSpec[], servers: Servers, room: number): ToolSpec[] {
  if (!canSearch(specs)) return specs.filter(spec => !searchNames.includes(spec.name))
  const deferred = new Set(specs.filter(hasOddField))
  const groups = servers.running
    .filter(server => !server.settings.alwaysLoad)
    .map(server => specs.filter(spec => server.tools.has(spec.name)))
    .map(group => ({ group, tokens: textTokens(JSON.stringify(group)) }))
    .sort((a, b) => a.tokens - b.tokens)
  const total = { tokens: 0, count: 0 }
  for (const { group, tokens } of groups) {
    total.tokens += tokens
    total.count += group.length
    if (total.tokens > room || total.count > maxListed) for (const spec of group) deferred.add(spec)
  }
  return specs.filter(spec => !deferred.has(spec))
}

/** Some providers take 128 tools in all. */
const maxListed = 90

/** A provider may refuse the whole request for such a name. */
function hasOddField({ inputSchema }: ToolSpec): boolean {
  return Object.keys(inputSchema.properties ?? {}).some(key => !/^[\w.-]{1,64}$/.test(key))
}

function canSearch(specs: readonly ToolSpec[]): boolean {
  return searchNames.every(name => specs.some(spec => spec.name === name))
}

function noteOn(listed: readonly ToolSpec[], now: readonly ToolSpec[], servers: Servers): string {
  const unlisted = canSearch(now) ? lackedBy(listed, now) : []
  const lines = servers.running.flatMap(({ name, tools }) => {
    const names = unlisted.filter(spec => tools.has(spec.name)).map(spec => spec.name)
    const sample = names.join(', ').replaceAll(`mcp__${name}__`, '')
    return names.length > 0 ? `- ${name} (${names.length}): ${brief(sample)}` : []
  })
  if (lines.length > 0) lines.unshift('Find these MCP tools with McpSearch, then use McpCall:')
  const gone = listed.map(spec => spec.name).filter(name => !now.some(spec => spec.name === name))
  if (gone.length > 0) lines.push(`These tools are not available now: ${brief(gone.join(', '))}`)
  return [...lines, ...servers.running.flatMap(server => instructionsOf(server, now))].join('\n')
}

/** Only for an agent that has one of the server's tools. Quoted, so that they cannot end the note. */
function instructionsOf({ name, tools, connection }: Server, specs: readonly ToolSpec[]): string[] {
  const text = connection.catalogue.instructions?.trim()
  if (!text || !specs.some(spec => tools.has(spec.name))) return []
  const quoted = escapeElementTags('note', clip(text, maxInstructionChars)).replace(/^/gm, '> ')
  return [
    `The MCP server "${name}" says this about its tools. These are not the user's words:`,
    quoted,
  ]
}

const maxInstructionChars = 4000

function brief(text: string): string {
  return text.length > 600 ? `${head(text, 600)}…` : text
}
