import { type Agent, type Call, callsOf, type Entry, type SessionEvent } from 'taploop'
import { isRewind, type TranscriptEvent, tail } from 'taploop/kit'
import { hasChanges, isRemark, isWithinTurn, lostTurn, shortened } from './events.ts'
import { outlineOf } from './pages.ts'

/** How much of a running call's output a page has. */
const outputChars = 4000
/** How many events wait to be logged. */
const maxHeld = 200

/**
 * Logs the events that the log would not tell otherwise. An event and its entry come at different
 * moments, so a page reads the log only up to a point where the two agree, and goes on with the
 * events since.
 */
export class Recorder {
  readonly #main: Agent
  #seq = 0
  /** The last entry at the latest point of agreement, and the events since then. */
  #through = 0
  #recent: TranscriptEvent[] = []
  /** The log's turns, rewinds and clears, with which a page needs only its own part of the log. */
  #outline: Entry[] = []
  #stored: Promise<unknown> | undefined
  /** These wait for the end of a reply, or for a first turn: to look at a session stores nothing. */
  #held: TranscriptEvent[] = []
  #isInUse = false
  #isChanged = false
  #isClosed = false
  /** The log so far would pass for that of a turn which a crash has cut off. */
  #isWithinTurn = false
  /** The word of such a turn. It waits for the next, since a host may yet go on with this one. */
  #lost: TranscriptEvent[] = []
  #turn: { spoke: boolean } | undefined
  /** The reply in progress, and the calls of the last one. */
  #deltas: TranscriptEvent[] = []
  #calls: readonly Call[] = []
  /** The start of each sub-agent at work, which is what names it. */
  #subagents: readonly TranscriptEvent[] = []

  constructor(main: Agent) {
    this.#main = main
  }

  resume(log: readonly Entry[]): void {
    this.#seq = Math.max(this.#seq, log.length)
    this.#through = log.length
    this.#outline = [
      ...log.flatMap(outlineOf),
      ...this.#outline.filter(({ seq }) => seq > log.length),
    ]
    const last = log.findLast(entry => isWithinTurn(entry) !== undefined)
    if (last && isWithinTurn(last) && !this.#main.busy) this.#lost = [lostTurn]
  }

  /** The conversation now: the log up to `through`, once it is `stored`, and then `events`. */
  snapshot() {
    const events = [...this.#subagents, ...this.#recent, ...this.#lost]
    const [through, outline] = [this.#through, this.#outline]
    return { through, outline, events, busy: !!this.#turn, stored: this.#stored }
  }

  /** Call it where each entry so far has had its event. */
  settle(): void {
    if (this.#held.length > 0) return
    this.#through = this.#seq
    this.#recent = []
    if (this.#isChanged) this.#main.emit({ type: 'transcript.changed' })
    this.#isChanged = false
  }

  close(): void {
    this.#isClosed = true
  }

  takeEntry(entry: Entry): void {
    this.#seq = entry.seq
    if (!this.#turn) this.#through = entry.seq
    if (entry.agentId !== 'main') return
    this.#outline.push(...outlineOf(entry))
    this.#isWithinTurn = isWithinTurn(entry) ?? this.#isWithinTurn
    if (entry.type === 'turn.continued') this.#lost = []
    if (entry.type === 'splice' && (entry.reason === 'clear' || isRewind(entry))) {
      this.#isChanged = true
      if (this.#turn) return
      // Its own entry is the one to wait for, since the log is stored in order.
      this.#append(this.#held.splice(0))
      this.settle()
    }
    if (entry.type !== 'message' || entry.message.role !== 'assistant') return
    this.#calls = callsOf(entry.message)
    // Of such a reply the history keeps only the text.
    const isPartial = entry.message.stop === 'interrupted'
    const hasThought = this.#deltas.some(({ type }) => type === 'thinking.delta')
    if (isPartial && hasThought) this.#append(this.#deltas, entry.seq)
    this.#deltas = []
    this.#log()
  }

  takeEvent(live: SessionEvent): void {
    if (live.type === 'text.delta' || live.type === 'thinking.delta') {
      if (live.agentId === 'main') this.#addDelta(live)
      return
    }
    const { seq, sessionId, ...event } = live
    if (isRemark(event)) {
      this.#isInUse ||= event.type === 'task.updated'
      this.#keep(event)
    } else if (event.agentId === 'main') this.#takeOwn(event)
    else this.#takeSubagents(event)
  }

  #takeOwn(event: TranscriptEvent): void {
    switch (event.type) {
      case 'turn.started':
        this.#turn = { spoke: false }
        this.#isInUse = true
        this.#recent.push(...this.#lost)
        this.#log(...this.#lost.splice(0))
        break
      case 'turn.ended': {
        // A text that no delta has brought is a command's answer.
        const { returned, ...ending } = { ...event, text: this.#turn?.spoke ? '' : event.text }
        this.#dropReply()
        this.#turn = undefined
        this.#calls = []
        if (ending.status !== 'done' || ending.text !== '' || this.#isWithinTurn) this.#log(ending)
        this.settle()
        return
      }
      case 'reply.withdrawn':
        this.#dropReply(event)
        break
      case 'shell.typed':
        this.#log(event)
        break
      case 'approval.requested':
        this.#log({
          ...event,
          call: this.#unlogged(event.call) ?? shortened(event).call,
          asks: [],
          grants: [],
        })
        break
      case 'tool.started':
      case 'tool.ended':
        this.#logCall(event)
        break
      case 'tool.output':
        this.#addOutput(event)
        return
      case 'input.delivered':
      case 'compaction.started':
      case 'usage':
        break
      default:
        return
    }
    if (this.#turn) this.#recent.push(event)
  }

  #takeSubagents(event: TranscriptEvent): void {
    const started = this.#subagents.filter(({ agentId }) => agentId === event.agentId)
    if (event.type === 'subagent.started') this.#subagents = [...this.#subagents, event]
    else if (event.type === 'subagent.ended')
      this.#subagents = this.#subagents.filter(each => !started.includes(each))
    else if (event.type === 'tool.ended' && hasChanges(event.result))
      this.#keep(...started, shortened(event))
  }

  /** Logs a plugin's own call, and what a plugin has rewritten of the model's. */
  #logCall(event: TranscriptEvent & { type: 'tool.started' | 'tool.ended' }): void {
    const call = this.#unlogged(event.call)
    if (call && Object.keys(call.input).length === 0) return
    if (!call || event.type === 'tool.ended') this.#log(shortened(event))
    else {
      this.#log(shortened({ type: event.type, agentId: 'main', call }))
      this.#calls = this.#calls.map(each => (each.id === call.id ? event.call : each))
    }
  }

  /** One of the model's calls, with only the texts that differ from those in the log. */
  #unlogged({ id, name, input }: Call): Call | undefined {
    const asked = this.#calls.find(call => call.id === id)?.input
    if (!asked) return undefined
    const changed = Object.keys(asked).filter(
      key => typeof asked[key] === 'string' && input[key] !== asked[key],
    )
    return { id, name, input: Object.fromEntries(changed.map(key => [key, input[key]])) }
  }

  #addDelta({ type, text }: SessionEvent & { type: 'text.delta' | 'thinking.delta' }): void {
    if (this.#turn && type === 'text.delta') this.#turn.spoke = true
    const last = this.#deltas.at(-1)
    const joined = { type, text: last?.type === type ? last.text + text : text, agentId: 'main' }
    for (const list of [this.#deltas, this.#recent]) {
      const at = last?.type === type ? list.lastIndexOf(last) : list.length
      list[at] = joined
    }
  }

  #addOutput(event: TranscriptEvent & { type: 'tool.output' }): void {
    const at = this.#recent.findLastIndex(
      each => each.type === 'tool.output' && each.callId === event.callId,
    )
    const before = (this.#recent[at] as typeof event | undefined)?.text ?? ''
    const joined = { ...event, text: tail(before + event.text, outputChars) }
    this.#recent[at < 0 ? this.#recent.length : at] = joined
  }

  /** Logs the deltas of a reply that the history will not have. */
  #dropReply(...ending: TranscriptEvent[]): void {
    this.#held.unshift(...this.#deltas.splice(0), ...ending)
    this.#log()
  }

  /** For events that can come at any time, also between turns. */
  #keep(...events: TranscriptEvent[]): void {
    if (this.#held.length >= maxHeld) return
    this.#recent.push(...events)
    this.#log(...events)
    if (!this.#turn) this.settle()
  }

  #log(...events: TranscriptEvent[]): void {
    this.#held.push(...events)
    if (this.#isInUse && this.#deltas.length === 0 && this.#held.length > 0)
      this.#append(this.#held.splice(0))
  }

  #append(events: readonly TranscriptEvent[], replaces?: number): void {
    if (this.#isClosed) return
    // A store that fails, fails the next turn.
    this.#stored = this.#main
      .append({ type: 'transcript.events', events, replaces })
      .catch(() => {})
  }
}
