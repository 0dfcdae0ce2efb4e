import { type Agent, type CallPart, callsOf, type Message, type Result } from 'taploop'
import { messageTokens, Tools, textTokens } from 'taploop/kit'
import { withoutLongFields } from './mask.ts'
import { setups } from './state.ts'

/** A result or an input that is smaller than this, in tokens, is not bulky. */
const leastTokens = { result: 150, input: 80 }
/** About what the line in its place takes. */
const lineTokens = 30

/** A call that a pass would shorten. */
export interface Candidate {
  readonly id: string
  readonly result: boolean
  readonly input: boolean
  /** What leaving it out saves in each request. */
  readonly tokens: number
  /** The number of its step, among those of the backlog. */
  readonly step: number
}

/** The steps that no pass has dealt with. Each message is looked at once. */
export class Backlog {
  readonly candidates: Candidate[] = []
  steps = 0
  /** The size of those of its messages that the last request held, and so are in the cache. */
  cachedTokens = 0
  #tokens = 0
  #next: number

  constructor(start: number) {
    this.#next = start
  }

  /** Takes in the agent's new messages. */
  update(agent: Agent): void {
    const { messages } = agent
    for (; this.#next < messages.length; this.#next++) {
      const message = messages[this.#next] as Message
      if (message.role === 'assistant') {
        this.steps++
        this.cachedTokens = this.#tokens
      }
      this.#tokens += messageTokens(message)
      if (message.role !== 'tool') continue
      for (const [at, call] of callsOf(messages[this.#next - 1]).entries())
        this.#consider(call, message.results[at] as Result, agent)
    }
  }

  #consider(call: CallPart, result: Result, agent: Agent): void {
    const tool = setups.of(agent).optional(Tools)?.get(call.name, agent)
    // A refusal may be in the user's words, and a tool that is gone cannot say what it gave.
    if (!tool || tool.staysInContext || result.status === 'denied') return
    const ofResult = messageTokens({ role: 'tool', results: [result] })
    const ofInput = sizeOf(call) - sizeOf(withoutLongFields(call))
    const bulky = { result: ofResult >= leastTokens.result, input: ofInput >= leastTokens.input }
    const tokens = (bulky.result ? ofResult : 0) + (bulky.input ? ofInput : 0) - lineTokens
    if (tokens > 0) this.candidates.push({ id: call.id, ...bulky, tokens, step: this.steps })
  }
}

const sizeOf = ({ input }: CallPart): number => textTokens(JSON.stringify(input))
