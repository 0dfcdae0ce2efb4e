import { type Agent, type JsonObject, type Reply, type TurnResult, textOf } from 'taploop'
import { appendNote } from 'taploop/kit'
import { judge } from './answer.ts'
import { checkSchema } from './schema.ts'

const source = 'structured-output'

/** How hard a turn tries. */
export interface RetryLimits {
  readonly retries: number
  readonly timeoutMs: number
}

/** One turn's duty to end with an answer that fits a schema. */
export class Requirement {
  readonly #schema: JsonObject
  readonly #limits: RetryLimits
  #retried = 0

  constructor(schema: JsonObject, limits: RetryLimits) {
    checkSchema(schema)
    this.#schema = schema
    this.#limits = limits
  }

  /** Tells the model, unless that still stands after the user's request. */
  async tell(agent: Agent): Promise<void> {
    const text =
      'For this request only: use tools as you need, then end with a reply that is one JSON ' +
      'value and nothing else. A program reads it. It must fit this JSON Schema:\n' +
      JSON.stringify(this.#schema).replaceAll('</', '<\\/')
    const latest = agent.messages.findLast(
      message => message.role === 'user' && (!message.source || textOf(message).includes(text)),
    )
    if (latest?.role !== 'user' || latest.source !== source) await appendNote(agent, source, text)
  }

  /** Asks for another answer, if this one is wrong and a retry is left. Says whether it did. */
  async retry(reply: Reply, agent: Agent): Promise<boolean> {
    const { retries, timeoutMs } = this.#limits
    if (reply.stop === 'length' || this.#retried === retries) return false
    const verdict = judge(textOf(reply), this.#schema, timeoutMs)
    if (!('problem' in verdict)) return false
    this.#retried++
    const message = `The answer does not fit the schema: ${verdict.problem}.`
    agent.emit({ type: 'diagnostic', level: 'info', code: 'output_retry', message })
    await appendNote(agent, source, `${message} Reply again, with only the whole JSON value.`)
    return true
  }

  /** The turn's result. However it came to be `done`, it is so only with a valid answer. */
  settle(result: TurnResult): TurnResult {
    if (result.status !== 'done') return result
    const verdict = judge(result.text, this.#schema, this.#limits.timeoutMs)
    if (!('problem' in verdict)) return { ...result, ...verdict }
    const message = `The answer does not fit the schema: ${verdict.problem}. That was attempt ${this.#retried + 1}; simplify the schema, or raise structured-output.retries.`
    return { ...result, status: 'failed', error: { code: 'output_invalid', message } }
  }
}
