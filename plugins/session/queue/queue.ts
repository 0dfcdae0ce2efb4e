import { randomUUID } from 'node:crypto'
import {
  type ActiveAgent,
  type Agent,
  type Input,
  messageOf,
  noUsage,
  type SendOptions,
  TaploopError,
  type TurnResult,
  textOf,
} from 'taploop'
import { type CommandsService, type LogReader, plainJsonOf, type QueuedInput } from 'taploop/kit'
import { plain, unsettledInput } from './recovery.ts'

interface Item extends QueuedInput {
  /** Resolves its `send`. Absent for input from before a resume, whose sender is gone. */
  readonly resolve?: (result: TurnResult) => void
  /** It is handed back when the turn that is being stopped has ended, so that the order holds. */
  isCancelled?: true
}

const interrupted: TurnResult = { status: 'interrupted', text: '', usage: noUsage }

/** The input of one session that has not been answered yet. */
export class Queue {
  readonly #main: Agent
  readonly #commands: CommandsService | undefined
  readonly #maxWaiting: number
  readonly #readLog: LogReader
  #waiting: Item[] = []
  /** What the running turn was started for, until it takes that in. */
  #opening: Item[] = []
  /** Delivered to the running turn, whose result is theirs. */
  #answering: Item[] = []
  /** Handed back by a resume. Each resume says so again, until a client has shown that it is there. */
  #returned: QueuedInput[] = []
  /** The command that has started, until its end is logged. */
  #running: Item[] = []
  /** The turn that nothing joins: that of a command, or of input with options. */
  #closedTurn: string | undefined
  /** Input from before a resume goes nowhere until the client shows that it wants to go on. */
  #paused = false
  #isStopping = false

  constructor(
    main: Agent,
    commands: CommandsService | undefined,
    maxWaiting: number,
    readLog: LogReader,
  ) {
    this.#readLog = readLog
    this.#main = main
    this.#commands = commands
    this.#maxWaiting = maxWaiting
  }

  /** Announces the input that a resumed session finds unsettled. */
  restore(): void {
    const main = this.#main
    const { queued, command } = unsettledInput.of(main)
    if (!command) {
      for (const input of queued) main.emit({ type: 'input.queued', ...input, recovered: true })
      this.#waiting = [...queued]
      this.#paused = queued.length > 0
      return
    }
    // The input behind a command that did not finish may have relied on it.
    const returned = [command, ...queued.filter(({ id }) => id !== command.id)]
    const message = `The engine stopped during ${textOf(command).split(/\s/, 1)}, which may not have taken effect. Check, and send it and the input behind it again.`
    main.emit({ type: 'diagnostic', level: 'warning', code: 'command_unfinished', message })
    for (const input of returned) main.emit({ type: 'input.returned', ...input })
    this.#returned = returned
  }

  /** Resolves with the turn that handles the input. */
  accept({ content, options: sent, signal }: Input): Promise<TurnResult> {
    if (this.#main.busy && this.#waiting.length >= this.#maxWaiting) {
      const message = `${this.#waiting.length} inputs are already waiting. Send this one later.`
      throw new TaploopError('queue_full', message)
    }
    const options = sent && copyOf(sent)
    void this.acknowledge()

    return new Promise(resolve => {
      const item = { id: randomUUID(), content, options, resolve }
      signal.addEventListener('abort', () => this.#cancel(item))
      // A command is no sign of wanting to go on, so it runs ahead of paused input.
      if (!this.#commands?.match(content)) this.#paused = false
      const place = this.#live().length
      this.#waiting.splice(place, 0, item)
      if (this.#main.busy || place > 0) {
        const queued = { type: 'input.queued', ...plain(item) } as const
        // A store that fails gives no receipt, and fails the running turn.
        this.#main.append(queued).then(() => this.#main.emit(queued), ignore)
      }
      this.startTurn()
    })
  }

  resume(): void {
    void this.acknowledge()
    this.#paused = false
    this.startTurn()
  }

  list(): QueuedInput[] {
    return this.#waiting.map(plain)
  }

  /** What was handed back and not acknowledged. Only the log keeps its content. */
  async returned(): Promise<QueuedInput[]> {
    const [{ returned: ids }, recovered] = [unsettledInput.of(this.#main), [...this.#returned]]
    const log = ids.length > 0 ? await this.#readLog() : []
    const logged = log.flatMap(entry => (entry.type === 'input.queued' ? entry : []))
    return [...logged.filter(({ id }) => ids.includes(id)), ...recovered].map(plain)
  }

  /** Forgets input that was handed back: these, or all of it. */
  acknowledge(ids?: readonly string[]): Promise<void> {
    const all = [...unsettledInput.of(this.#main).returned.map(id => ({ id })), ...this.#returned]
    const isMeant = ({ id }: { readonly id: string }): boolean => ids?.includes(id) ?? true
    this.#returned = this.#returned.filter(input => !isMeant(input))
    return this.#logRemoval(all.filter(isMeant))
  }

  remove(id: string): Promise<void> {
    const items = this.#waiting.filter(item => item.id === id)
    if (items.length > 0) return this.#handBack(items, interrupted)
    throw new TaploopError('unknown_input', 'That input is not waiting. See queue.list.')
  }

  /** Nothing joins a command's turn, and nothing overtakes a command. */
  canJoin({ id, turnId }: ActiveAgent): boolean {
    const open = id === this.#main.id && turnId !== this.#closedTurn && !this.#paused
    return open && this.#opening.length + this.#plainCount() > 0
  }

  async join(agent: ActiveAgent): Promise<void> {
    const items = this.#opening.splice(0)
    const options = items[0]?.options
    if (options) this.#closedTurn = agent.turnId
    else items.push(...this.#waiting.splice(0, this.#plainCount()))
    this.#answering.push(...items)
    const content = items.flatMap(item => item.content)
    const ids = items.map(({ id }) => id)
    await agent.append({
      type: 'message',
      message: { role: 'user', content, options, inputIds: ids },
    })
    agent.emit({ type: 'input.delivered', ids, contents: items.map(item => item.content) })
  }

  turnEnded(result: TurnResult): void {
    void this.#logRemoval(this.#running.splice(0))
    for (const { resolve } of this.#answering.splice(0)) resolve?.(result)
    void this.#handBack(this.#opening.splice(0), result)
    this.#isStopping = false
    const isStopped = result.status === 'interrupted' && !this.#paused
    const left = this.#waiting.filter(item => item.isCancelled || (isStopped && !item.resolve))
    void this.#handBack(left, interrupted)
  }

  startTurn(): void {
    const [next] = this.#live()
    if (!next || this.#main.busy) return
    const command = this.#commands?.match(next.content)
    this.#opening = this.#waiting.splice(0, this.#plainCount() || 1)
    // Messages join at the first step, so that a turn with no room for one can hand them back.
    const turn = this.#main.claim(async agent => {
      if (!command) return
      this.#closedTurn = agent.turnId
      // Stored before it runs, so that a crash cannot make it run twice.
      await agent.append({ type: 'input.started', ...plain(next) })
      agent.signal.throwIfAborted()
      this.#answering.push(...this.#opening.splice(0))
      const running = [next]
      this.#running = running
      agent.emit({ type: 'input.delivered', ids: [next.id], contents: [next.content] })
      await command(agent)
      await this.#logRemoval(running.splice(0))
    })
    // Without a turn, the session is closing.
    if (!turn) this.#waiting.unshift(...this.#opening.splice(0))
  }

  /** Takes input back, or ends the turn that has taken it in. */
  #cancel(item: Item): void {
    if (this.#opening.includes(item) || this.#answering.includes(item)) {
      this.#isStopping = true
      void this.#main.interrupt()
    } else if (this.#isStopping) item.isCancelled = true
    else if (this.#waiting.includes(item)) void this.#handBack([item], interrupted)
  }

  /** What waits and is not paused. It is always at the front. */
  #live(): Item[] {
    return this.#waiting.filter(({ resolve }) => resolve || !this.#paused)
  }

  /** How many inputs at the front are plain messages. */
  #plainCount(): number {
    const index = this.#waiting.findIndex(
      item => item.options ?? this.#commands?.match(item.content),
    )
    return index < 0 ? this.#waiting.length : index
  }

  async #logRemoval(items: readonly Pick<Item, 'id'>[], returned?: true): Promise<void> {
    const ids = items.map(({ id }) => id)
    if (ids.length > 0)
      await this.#main.append({ type: 'input.removed', ids, returned }).catch(ignore)
  }

  async #handBack(items: readonly Item[], result: TurnResult): Promise<void> {
    if (items.length === 0) return
    this.#waiting = this.#waiting.filter(item => !items.includes(item))
    await this.#logRemoval(items, true)
    for (const item of items) {
      this.#main.emit({ type: 'input.returned', ...plain(item) })
      item.resolve?.({ ...result, returned: item.content })
    }
  }
}

/** Options as the log has them, so that neither a resume nor their sender changes them. */
function copyOf(options: SendOptions): SendOptions {
  try {
    return JSON.parse(plainJsonOf(options))
  } catch (cause) {
    const message = `The options of send must be JSON, unless a plugin of this engine converts them: ${messageOf(cause)}.`
    throw new TaploopError('invalid_options', message, { cause })
  }
}

function ignore(): void {}
