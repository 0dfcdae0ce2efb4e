import {
  type Call,
  type Content,
  callsOf,
  type Entry,
  type Reply,
  type Result,
  type UserMessage,
} from 'taploop'
import { type Passage, pathsUsedBy, weightOf } from 'taploop/kit'

/** One thing that an agent was told, said, called or got back. */
export interface Item {
  /** Its entry's `seq`, and its place in that entry. */
  readonly id: string
  readonly kind: Passage['kind']
  /** Empty for a call, whose input stands in its place. */
  readonly content: readonly Content[]
  /** The call that it is, or that it came of. */
  readonly call?: PastCall
  /** The calls that started the background tasks whose output it holds. */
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
}

/** Notes that hold someone's message. Most others repeat files or state, which cannot be judged again. */
const messageSources = ['subagents', 'cron']

/** What an agent's entries hold, in order. */
export class Past {
  readonly items: Item[] = []
  readonly byId = new Map<string, Item>()
  readonly calls = new Map<string, PastCall>()
  bytes = 0
  readonly #tasks = new Map<unknown, PastCall>()
  #seq = 0
  #place = 0
  #folder: string | undefined

  /** An entry that was cleared or rewound has still moved the shell. */
  take(entry: Entry, isStanding = true): void {
    if (entry.seq <= this.#seq) return
    this.#seq = entry.seq
    this.#place = 0
    if (entry.type === 'shell.moved') this.#folder = entry.cwd
    const started = entry.type === 'call.started' && this.calls.get(entry.callId)
    if (started) started.folder = this.#folder
    if (entry.type === 'result') {
      if (isStanding) this.#takeResult(entry.result)
      const cwd = entry.result.details?.cwd
      if (typeof cwd === 'string') this.#folder = cwd
    }
    if (entry.type !== 'message' || !isStanding) return
    const { message } = entry
    if (message.role === 'user') this.#takeSaid(message)
    else this.#takeReply(message)
  }

  #takeReply(reply: Reply): void {
    for (const part of reply.content)
      if (part.type !== 'call')
        this.#add({ kind: 'reply', content: [{ type: 'text', text: part.text }] })
    for (const { id, name, input } of callsOf(reply)) {
      const call = this.#call({ id, name, input })
      this.calls.set(id, call)
      this.#add({ kind: 'call', content: [], call })
    }
  }

  #takeSaid({ content, source, call: named, taskIds }: UserMessage): void {
    if (source === undefined) this.#add({ kind: 'user', content })
    else if (named) {
      const call = this.#call({ ...named, id: source })
      call.status = 'ok'
      call.result = this.#add({ kind: 'note', content, call })
    } else if (taskIds || messageSources.includes(source)) {
      const starts = taskIds?.flatMap(id => this.#tasks.get(id) ?? [])
      this.#add({ kind: 'note', content, starts })
    }
  }

  #takeResult(result: Result): void {
    const { callId, content, status, details } = result
    const call = this.calls.get(callId)
    if (!call) return
    const taskId = details?.taskId ?? (details?.task as { id?: string } | undefined)?.id
    const start = this.#tasks.get(taskId)
    if (taskId && !start && call.name !== 'TaskOutput') this.#tasks.set(taskId, call)
    call.status = status
    call.paths = [...pathsUsedBy(call, result), ...[details?.shownFiles ?? []].flat().map(String)]
    call.result = this.#add({ kind: 'result', content, call, starts: start && [start] })
  }

  #call(call: Call): PastCall {
    this.bytes += weightOf(call)
    return { ...call, seq: this.#seq, folder: this.#folder }
  }

  #add(fields: Omit<Item, 'id'>): Item {
    const item = { id: `${this.#seq}.${this.#place++}`, ...fields }
    this.items.push(item)
    this.byId.set(item.id, item)
    this.bytes += weightOf(item.content) + 200
    return item
  }
}
