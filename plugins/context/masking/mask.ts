import { type CallPart, callsOf, type Message, type Result } from 'taploop'
import { longFieldsOf, type MaskingPass } from 'taploop/kit'

/** Turns messages into what is sent after some passes. One with nothing to lose stays itself. */
export class Mask {
  readonly #results = new Set<string>()
  readonly #inputs = new Set<string>()
  /** One pass deals with all calls of a step, so a message that has changed is final. */
  readonly #changed = new WeakMap<Message, Message>()

  add(passes: readonly MaskingPass[]): this {
    for (const { results, inputs } of passes) {
      for (const id of results) this.#results.add(id)
      for (const id of inputs) this.#inputs.add(id)
    }
    return this
  }

  /** Whether anything of this call is left out. */
  covers(callId: string): boolean {
    return this.#results.has(callId) || this.#inputs.has(callId)
  }

  apply(message: Message): Message {
    const masked = this.#changed.get(message) ?? this.#message(message)
    if (masked !== message && Object.isFrozen(message)) this.#changed.set(message, masked)
    return masked
  }

  #message(message: Message): Message {
    if (message.role === 'tool') {
      if (!message.results.some(({ callId }) => this.covers(callId))) return message
      return Object.freeze({ ...message, results: message.results.map(each => this.#result(each)) })
    }
    if (message.role === 'user' || !callsOf(message).some(({ id }) => this.#inputs.has(id)))
      return message
    const content = message.content.map(part =>
      part.type === 'call' && this.#inputs.has(part.id) ? withoutLongFields(part) : part,
    )
    return Object.freeze({ ...message, content })
  }

  #result(result: Result): Result {
    const { callId } = result
    const [input, output] = [this.#inputs.has(callId), this.#results.has(callId)]
    if (!input && !output) return result
    const what = input && output ? 'Input and output' : input ? 'Long input' : 'Output'
    const text = `[${what} left out. To read: Recall { id: ${JSON.stringify(callId)} }]`
    // A compaction puts what was sent into the history, so the line may be there already.
    const kept = output
      ? []
      : result.content.filter(part => part.type !== 'text' || part.text !== text)
    return { ...result, content: [...kept, { type: 'text', text }] }
  }
}

/**
 * Nothing stands in for a field. Models imitate their old calls, and a stand-in would be written
 * to a file or run, while a call without the field is refused.
 */
export function withoutLongFields(call: CallPart): CallPart {
  const long = longFieldsOf(call)
  const fields = Object.entries(call.input).filter(([name]) => !long.includes(name))
  return { ...call, input: Object.fromEntries(fields) }
}
