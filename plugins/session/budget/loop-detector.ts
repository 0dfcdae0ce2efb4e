import { hash } from 'node:crypto'
import { type Call, callsOf, type Message, type Result } from 'taploop'
import { isObject } from 'taploop/kit'

/** A pattern in an agent's latest steps. */
export interface Loop {
  /** What happened, as a clause that both a model and a person can read. */
  readonly what: string
  /** The model has been warned of it, and has gone on. */
  readonly final: boolean
}

/** The most steps in a cycle that is noticed. */
const longestCycle = 8
/** A denial is remembered for this many steps for each repeat that is allowed. */
const denialMemory = 4

interface Round {
  readonly print: string
  readonly denied: readonly string[]
}

/** Watches one turn of one agent for steps that lead nowhere. */
export class LoopDetector {
  /** The ids of this step's calls that passed validation and the guards. */
  readonly started = new Set<string>()
  readonly #repeats: number
  #rounds: Round[] = []
  /** By the length of a cycle, for how many steps each has equalled the one that far back. */
  readonly #matches: number[] = []
  #steps = 0
  #stepsUnrun = 0

  constructor(repeats: number) {
    this.#repeats = repeats
  }

  /** Takes in the step that the history ends with. Call it once before each step. */
  next(messages: readonly Message[]): Loop | undefined {
    const index = messages.findLastIndex(({ role }) => role !== 'user')
    const last = messages[index]
    const calls = callsOf(messages[index - 1])
    const ran = calls.some(({ id }) => this.started.has(id))
    this.started.clear()
    // Before the first step, the last results are those of an earlier turn.
    if (this.#steps++ === 0 || last?.role !== 'tool') return undefined
    if (personSpokeBefore(messages, index - 1)) {
      this.#rounds = []
      this.#stepsUnrun = 0
    }
    return this.#judge(calls, last.results, ran)
  }

  #judge(calls: readonly Call[], results: readonly Result[], ran: boolean): Loop | undefined {
    const prints = results.map((result, index) => fingerprint(calls[index], result))
    const print = prints.toSorted().join()
    const denied = prints.filter((_, index) => results[index]?.status === 'denied')
    for (let back = 0; back < longestCycle; back++) {
      const isSame = this.#rounds.at(-1 - back)?.print === print
      this.#matches[back] = isSame ? (this.#matches[back] ?? 0) + 1 : 0
    }
    if (this.#rounds.push({ print, denied }) > this.#repeats * denialMemory) this.#rounds.shift()
    this.#stepsUnrun = ran ? 0 : this.#stepsUnrun + 1
    if (ran && denied.length === 0 && !this.#matches.some(Boolean)) return undefined

    const denials = denied.map(one => this.#rounds.filter(old => old.denied.includes(one)).length)
    const counts: (readonly [count: number, what: string])[] = [
      [this.#stepsUnrun, 'steps in a row had only calls that were invalid, cut off or denied'],
      ...denials.map(count => [count, 'steps made the same call, which was denied'] as const),
      ...this.#matches.map(
        (matches, back) =>
          [
            1 + matches / (back + 1),
            'times in a row, the same calls gave the same results',
          ] as const,
      ),
    ]
    // A count grows by one at most, so each passes the warning on its way to the end.
    const found =
      counts.find(([count]) => count >= this.#repeats) ??
      counts.find(([count]) => count === Math.ceil(this.#repeats / 2))
    return found && { what: found.join(' '), final: found[0] >= this.#repeats }
  }
}

/** A person who speaks may well ask for the same again. */
function personSpokeBefore(messages: readonly Message[], index: number): boolean {
  const message = messages[index - 1]
  return message?.role === 'user' && (!message.source || personSpokeBefore(messages, index - 1))
}

/** Equal for calls whose inputs differ only in the order of their keys. */
function fingerprint(call: Call | undefined, { status, content }: Result): string {
  const sorted = (_key: string, item: unknown): unknown =>
    isObject(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item
  const parts = content.map(part => (part.type === 'text' ? part.text : part.data))
  const input = JSON.stringify(call?.input, sorted)
  return hash('sha256', `${call?.name} ${status} ${input} ${parts.join('\0')}`, 'base64')
}
