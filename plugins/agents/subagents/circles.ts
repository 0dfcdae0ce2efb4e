import { hash } from 'node:crypto'
import type { Call } from 'taploop'

/** How many messages two agents may exchange while neither does anything new. */
const maxIdle = 12

interface Pair {
  readonly names: readonly string[]
  total: number
  idle: number
}

/** Why two agents should stop talking. With `final`, they must. */
export interface Circle {
  readonly what: string
  readonly final: boolean
}

/** Counts the messages between each two agents, since the user last spoke. */
export class MessageCounter {
  readonly #max: number
  readonly #pairs = new Map<string, Pair>()
  readonly #calls = new Set<string>()
  /** A call of these is talk, and no work. */
  readonly #talk = new Set(['Agent', 'TaskOutput', 'SendMessage'])

  constructor(max: number) {
    this.#max = max
  }

  /** Counts a message that this tool sends. */
  count(from: string, to: string, tool: string): Circle | undefined {
    this.#talk.add(tool)
    const names = [from, to].sort()
    const pair = this.#pairs.get(names.join()) ?? { names, total: 0, idle: 0 }
    this.#pairs.set(names.join(), pair)
    const between = `${from} and ${to} have exchanged`
    if (++pair.total > this.#max) {
      const what = `${between} ${this.#max} messages since the user last spoke, which is subagents.maxMessages`
      return { what, final: true }
    }
    if (++pair.idle <= maxIdle / 2) return undefined
    const what = `${between} ${pair.idle - 1} messages while neither did anything new`
    return { what, final: pair.idle > maxIdle }
  }

  /** Takes in a call that succeeded. One that the agent has made before is nothing new. */
  worked(name: string, call: Call): void {
    if (this.#talk.has(call.name)) return
    const print = hash('sha256', JSON.stringify([name, call.name, call.input]), 'base64')
    if (this.#calls.has(print)) return
    this.#calls.add(print)
    for (const pair of this.#pairs.values()) if (pair.names.includes(name)) pair.idle = 0
  }
}
