import { basename, dirname } from 'node:path'
import {
  type Call,
  type Content,
  callsOf,
  type Entry,
  type Reply,
  type Result,
  textOf,
  type UserMessage,
} from 'taploop'
import { type Passage, pathsUsedBy, savedFilesIn, weightOf } from 'taploop/kit'

/** One thing that an agent was told, said, called or got back. */
export interface Item {
  /** Its entry's `seq`, and its place in that entry. */
  readonly id: string
  readonly kind: Passage['kind']
  /** Empty for a call, whose input stands in its place. */
  readonly content: readonly Content[]
  /** The call that it is, or that it came of. */
  readonly call?: PastCall
  /** The earlier calls whose output it holds, by way of a background task or a saved file. */
  readonly starts?: readonly PastCall[]
}

/** A call, with what the gate needs to judge it again. */
export interface PastCall extends Call {
  readonly seq: number
  /** Where the agent's shell was, if it had run a command. */
  folder?: string
  result?: Item
  status?: Result['status']
  /** The files that its result names. */
  paths?: readonly string[]
  /** Where a command left the shell. */
  folderAfter?: string
  /** The files that a command's wildcards and folders stood for. */
  expanded?: readonly string[]
}

/** Notes that hold someone's message. Most others repeat files or state, which cannot be judged again. */
const messageSources = ['subagents', 'cron']

/** How far the entries of one agent have been taken. */
interface Progress {
  seq: number
  /** Where its shell is. */
  folder?: string
  /** Where that was at its last message or result. A typed command's note follows its move. */
  folderBefore?: string
  /** What the wildcards of a typed command stood for, until its note. */
  expanded?: readonly string[]
  /** Its calls that have no result yet. */
  readonly open: Map<string, PastCall>
}

/** What an agent's entries hold, in order. */
export class Past {
  readonly items: Item[] = []
  readonly byId = new Map<string, Item>()
  readonly calls = new Map<string, PastCall>()
  /** The calls that each file of saved output came of, by its folder and its name. */
  readonly saved = new Map<string, Map<string, readonly PastCall[]>>()
  bytes = 0
  readonly #tasks = new Map<unknown, PastCall>()
  readonly #agents = new Map<string, Progress>()
  readonly #isIsolated: boolean
  #seq = 0
  #place = 0

  /** A sub-agent's shell starts where the main agent's is, unless it has a tree of its own. */
  constructor(isIsolated: boolean) {
    this.#isIsolated = isIsolated
  }

  /** An entry that is another agent's, cleared or rewound may still move a shell or start a task. */
  take(entry: Entry, isOwn: boolean): void {
    const agent: Progress = this.#agents.get(entry.agentId) ?? { seq: 0, open: new Map() }
    if (entry.seq <= agent.seq) return
    this.#agents.set(entry.agentId, agent)
    agent.seq = this.#seq = entry.seq
    this.#place = 0
    const inherited = this.#isIsolated && isOwn ? undefined : this.#agents.get('main')?.folder
    const folder = agent.folder ?? inherited
    if (entry.type === 'shell.moved') agent.folder = entry.cwd
    const started = entry.type === 'call.started' && agent.open.get(entry.callId)
    if (started) started.folder = folder
    if (entry.type === 'permission.expanded') {
      const owner = agent.open.get(entry.callId) ?? agent
      owner.expanded = entry.paths
      this.bytes += weightOf(entry.paths)
    }
    if (entry.type === 'result') {
      const { callId, details } = entry.result
      const call = agent.open.get(callId)
      agent.open.delete(callId)
      if (call) this.#takeResult(entry.result, call, isOwn)
      if (typeof details?.cwd === 'string') agent.folder = details.cwd
    } else if (entry.type !== 'message') return
    else if (entry.message.role === 'assistant') {
      const calls = callsOf(entry.message).map(call => this.#call(call, folder))
      for (const call of calls) agent.open.set(call.id, call)
      if (isOwn) this.#takeReply(entry.message, calls)
    } else if (isOwn) this.#takeSaid(entry.message, agent)
    agent.expanded = undefined
    agent.folderBefore = agent.folder
  }

  #takeReply(reply: Reply, calls: readonly PastCall[]): void {
    for (const part of reply.content)
      if (part.type !== 'call')
        this.#add({ kind: 'reply', content: [{ type: 'text', text: part.text }] })
    for (const call of calls) {
      this.bytes += weightOf(call)
      this.calls.set(call.id, call)
      this.#add({ kind: 'call', content: [], call })
    }
  }

  #takeSaid({ content, source, call: named, taskIds }: UserMessage, agent: Progress): void {
    if (source === undefined) this.#add({ kind: 'user', content })
    else if (named) {
      const call = this.#call({ ...named, id: source }, agent.folderBefore)
      call.expanded = agent.expanded
      call.status = 'ok'
      call.result = this.#add({ kind: 'note', content, call, starts: this.#trace(call, content) })
    } else if (taskIds || messageSources.includes(source)) {
      const starts = taskIds?.flatMap(id => this.#tasks.get(id) ?? [])
      this.#add({ kind: 'note', content, starts })
    }
  }

  #takeResult(result: Result, call: PastCall, isOwn: boolean): void {
    const { content, status, details } = result
    const taskId = details?.taskId ?? (details?.task as { id?: string } | undefined)?.id
    const start = this.#tasks.get(taskId)
    if (taskId && !start && call.name !== 'TaskOutput') this.#tasks.set(taskId, call)
    const starts = this.#trace(call, content, start)
    if (!isOwn) return
    call.status = status
    if (typeof details?.cwd === 'string') call.folderAfter = details.cwd
    call.paths = [...pathsUsedBy(call, result), ...[details?.shownFiles ?? []].flat().map(String)]
    call.result = this.#add({ kind: 'result', content, call, starts })
  }

  /** The earlier calls that this output came of. A saved file comes of the first to name it. */
  #trace(call: PastCall, content: readonly Content[], task?: PastCall): PastCall[] {
    const text = textOf({ content })
    const starts = new Set(task && [task])
    const said =
      this.saved.size > 0
        ? `${JSON.stringify([call.input, call.folder, call.expanded])} ${text}`
        : ''
    for (const [folder, files] of this.saved)
      for (const [name, calls] of said.includes(basename(folder)) ? files : [])
        for (const each of said.includes(name) ? calls : []) starts.add(each)
    for (const path of savedFilesIn(text)) {
      const files = this.saved.get(dirname(path)) ?? new Map()
      if (!files.has(basename(path))) files.set(basename(path), [...starts, call])
      this.saved.set(dirname(path), files)
    }
    return [...starts]
  }

  #call({ id, name, input }: Call, folder: string | undefined): PastCall {
    return { id, name, input, seq: this.#seq, folder }
  }

  #add(fields: Omit<Item, 'id'>): Item {
    const item = { id: `${this.#seq}.${this.#place++}`, ...fields }
    this.items.push(item)
    this.byId.set(item.id, item)
    this.bytes += weightOf(item.content) + 200
    return item
  }
}
