import {
  type Entry,
  type Json,
  noUsage,
  type Session,
  type SessionEvent,
  type TurnResult,
} from 'taploop'
import { hosting } from 'taploop/server'
import type { Request } from '../types.ts'
import type { Journal } from './journal.ts'
import type { Link } from './link.ts'

/** A request to send input. */
export type Send = Extract<Request, { type: 'send' }>

/** How a turn ends that was interrupted before anything was said. */
export const interrupted: TurnResult = { status: 'interrupted', text: '', usage: noUsage }

/** The ids of the inputs that an entry takes out of the queue, to handle them. */
export function deliveredBy(entry: Entry): readonly string[] {
  if (entry.type === 'input.started') return [entry.id]
  return (entry.type === 'message' && entry.message.role === 'user' && entry.message.inputIds) || []
}

const takenBy = (entry: Entry): readonly string[] =>
  entry.type === 'input.queued' ? [entry.id] : deliveredBy(entry)

/** Stores the answer of a send, whose turn's events are all in the journal. */
export function answerSend(journal: Journal, position: number, result: TurnResult): void {
  const { progress, lastEvent } = journal
  progress.inputs = progress.inputs.filter(input => input.position !== position)
  journal.answer(position, { value: { ...result, lastEvent } as unknown as Json }, 'kept')
}

/**
 * Gives sends to the engine, once each and in order. The queue names its inputs itself, so they are
 * offered one at a time: the next new name in the log is that of the one on offer. The name is
 * stored before that entry is, and so the next owner can tell which sends the log holds.
 */
export class Sends {
  /** The sends that an earlier owner has put into the log. */
  readonly inherited: readonly number[]
  /** Told when the engine has ended a send without taking it in. */
  declined: (() => void) | undefined
  readonly #journal: Journal
  readonly #session: Session
  readonly #link: Link
  readonly #names: Set<string>
  readonly #waiting: Send[] = []
  /** The sends that the engine has, and that have no answer. */
  readonly #open = new Set<number>()
  /** For each send that this owner has given to the engine: aborts it, and waits for its answer. */
  readonly #aborts = new Map<number, () => Promise<void>>()
  #offered: number | undefined
  #holds = 0
  #lastResult = hosting.lostTurn

  constructor(journal: Journal, session: Session, link: Link, entries: readonly Entry[]) {
    this.#journal = journal
    this.#session = session
    this.#link = link
    this.#names = new Set(entries.flatMap(takenBy))
    const { progress } = journal
    progress.inputs = progress.inputs.filter(({ id }) => this.#names.has(id))
    this.inherited = progress.inputs.map(({ position }) => position)
    for (const position of this.inherited) this.#open.add(position)
  }

  /** Whether the engine has a send that has no answer. */
  get areOpen(): boolean {
    return this.#open.size > 0
  }

  get areWaiting(): boolean {
    return this.#waiting.length > 0
  }

  add(send: Send): void {
    this.#waiting.push(send)
    this.#offerNext()
  }

  /** Offers nothing until the returned function is called. */
  hold(): () => void {
    this.#holds++
    return () => {
      this.#holds--
      this.#offerNext()
    }
  }

  returnWaiting(): void {
    for (const { position, input } of this.#waiting.splice(0))
      answerSend(this.#journal, position, hosting.unsent(input))
  }

  /** Resolves once the send has its answer. `false`: it is none of this owner's open ones. */
  async abort(position: number): Promise<boolean> {
    const index = this.#waiting.findIndex(send => send.position === position)
    const [waiting] = index < 0 ? [] : this.#waiting.splice(index, 1)
    if (waiting) answerSend(this.#journal, position, hosting.unsent(waiting.input))
    const abort = this.#aborts.get(position)
    await abort?.()
    return Boolean(waiting ?? abort)
  }

  /** Before the entry is stored. */
  noteEntry(entry: Entry): void {
    for (const id of takenBy(entry)) {
      if (this.#names.has(id)) continue
      this.#names.add(id)
      if (this.#offered === undefined) continue
      this.#journal.progress.inputs.push({ position: this.#offered, id })
      this.#offered = undefined
      queueMicrotask(() => this.#offerNext())
    }
  }

  /** After the event is in the journal. Events answer also what an earlier owner gave the engine. */
  noteEvent(event: SessionEvent): void {
    const { progress } = this.#journal
    if (event.type === 'input.returned') {
      // Behind the engine's own answer, which tells more.
      const position = progress.inputs.find(({ id }) => id === event.id)?.position
      const result = { ...interrupted, returned: event.content }
      if (position) setImmediate(() => this.#answer(position, result))
    } else if (event.type === 'input.delivered') {
      for (const input of progress.inputs)
        if (event.ids.includes(input.id)) input.isDelivered = true
    } else if (event.type === 'turn.ended' && event.agentId === 'main') {
      const { type, seq, sessionId, agentId, turnId, ...result } = event
      this.#lastResult = result
    } else return
    if (progress.turn) return
    for (const { position, isDelivered } of progress.inputs)
      if (isDelivered) this.#answer(position, this.#lastResult)
  }

  #offerNext(): void {
    const send = this.#holds === 0 && this.#offered === undefined && this.#waiting.shift()
    if (!send) return
    const { position, input, options } = send
    this.#offered = position
    this.#open.add(position)
    const controller = new AbortController()
    const answered = this.#session.send(input, { ...options, signal: controller.signal }).then(
      result => this.#answer(position, result),
      error => {
        this.#open.delete(position)
        this.#journal.answer(position, this.#link.answerFor(error), 'void')
      },
    )
    this.#aborts.set(position, () => {
      controller.abort()
      return answered
    })
    void answered.then(async () => {
      this.#aborts.delete(position)
      if (this.#offered !== position) return
      // Its entry may still be on its way, and must not be taken for that of the next.
      const release = this.hold()
      this.#offered = undefined
      await this.#link.quiet()
      release()
      this.declined?.()
    })
  }

  #answer(position: number, result: TurnResult): void {
    if (this.#open.delete(position)) answerSend(this.#journal, position, result)
  }
}
