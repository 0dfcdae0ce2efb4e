import type { ActiveAgent, Agent, Entry, SessionContext } from 'taploop'
import {
  defineSessionValue,
  inOrder,
  isRewind,
  type LogReader,
  logReader,
  Ranker,
  type RankerService,
  Residency,
  standingEntries,
  yieldThread,
} from 'taploop/kit'
import { Past } from './past.ts'
import { Search } from './search.ts'
import { wordIndex } from './words.ts'

const unusedMs = 5 * 60_000

/** What each agent of one session holds in memory for `Recall`. Nothing, until it calls that. */
export class Memories {
  readonly context: SessionContext
  readonly readLog: LogReader
  #byAgent: Map<string, Memory> | undefined

  constructor(context: SessionContext) {
    this.context = context
    this.readLog = logReader(context)
  }

  /** Runs `work` on an agent's memory, after any that was asked for before. */
  use<Value>(agent: ActiveAgent, work: (memory: Memory) => Promise<Value>): Promise<Value> {
    const memory = this.#byAgent?.get(agent.id) ?? this.#create(agent)
    return inOrder(memory, () => {
      agent.signal.throwIfAborted()
      return work(memory)
    }).finally(() => memory.timer?.refresh())
  }

  /** Takes an entry that has been stored. */
  follow(entry: Entry): void {
    if (entry.type === 'splice' && (entry.reason === 'clear' || isRewind(entry)))
      this.#byAgent?.get(entry.agentId)?.release()
    this.#byAgent?.forEach((memory, id) => void memory.take(entry, entry.agentId === id))
  }

  #create(agent: ActiveAgent): Memory {
    const { signal, optional } = this.context
    // A sub-agent is gone once its turn has ended.
    const ends = agent.parentId ? [signal, agent.signal] : [signal]
    const release = (): void => {
      if (!memory.timer) return
      clearTimeout(memory.timer)
      memory.timer = undefined
      this.#byAgent?.delete(agent.id)
      for (const end of ends) end.removeEventListener('abort', release)
      withdraw?.()
      inOrder(memory, async () => memory.dropIndex()).catch(() => {})
    }
    const memory = new Memory(this, release)
    memory.timer = setTimeout(release, unusedMs).unref()
    for (const end of ends) end.addEventListener('abort', release)
    const withdraw = optional(Residency)?.addCache?.(memory)
    this.#byAgent ??= new Map()
    this.#byAgent.set(agent.id, memory)
    return memory
  }
}

/** Each session's memories. */
export const memories = defineSessionValue<Memories>()

/** One agent's past and its index, each made on first use. */
export class Memory {
  readonly release: () => void
  /** Absent once it has been released. */
  timer: NodeJS.Timeout | undefined
  readonly #session: Memories
  #past: Past | undefined
  /** What is stored while the log is being read. */
  #meanwhile: Entry[] | undefined
  #search: Search | undefined
  #ranker: RankerService | undefined

  constructor(session: Memories, release: () => void) {
    this.#session = session
    this.release = release
  }

  get bytes(): number {
    return (this.#past?.bytes ?? 0) + (this.#search?.bytes ?? 0)
  }

  take(entry: Entry, isOwn: boolean): void {
    this.#past?.take(entry, isOwn)
    this.#meanwhile?.push(entry)
  }

  async past(agent: Agent): Promise<Past> {
    if (this.#past) return this.#past
    const [past, meanwhile] = [new Past(agent.traits.isolation === 'worktree'), [] as Entry[]]
    this.#meanwhile = meanwhile
    try {
      const log = await this.#session.readLog()
      const ids = [...(agent.traits.formerIds ?? []), agent.id]
      const standing = new Set(ids.flatMap(id => standingEntries(log, id)))
      for (const entry of log) {
        if (entry.seq % 64 === 0) await yieldThread()
        past.take(entry, standing.has(entry))
      }
      for (const entry of meanwhile) past.take(entry, entry.agentId === agent.id)
    } finally {
      this.#meanwhile = undefined
    }
    this.#past = past
    return past
  }

  /** The index, with all that is in the past by now. */
  async search(agent: ActiveAgent): Promise<Search> {
    const past = await this.past(agent)
    const ranker = this.#session.context.optional(Ranker)
    if (ranker !== this.#ranker) this.dropIndex()
    this.#ranker = ranker
    const search =
      this.#search ?? new Search(past, await (ranker?.createIndex(wordIndex) ?? wordIndex()))
    this.#search = search
    await search.catchUp(agent).catch(error => {
      this.dropIndex()
      throw error
    })
    agent.signal.throwIfAborted()
    return search
  }

  dropIndex(): void {
    const search = this.#search
    this.#search = undefined
    search?.close()
  }
}
