import { isDeepStrictEqual } from 'node:util'
import {
  type Call,
  callsOf,
  type Delta,
  type Hooks,
  type JsonObject,
  type ModelRequest,
} from 'taploop'
import { redactJson } from './json.ts'
import type { Redactor } from './redactor.ts'
import { redactingStream } from './stream.ts'

/** A call that stands in the history with placeholders, and the input that the model gave it. */
interface HiddenCall {
  readonly call: Call
  readonly input: JsonObject
  /** The id under which it ran, as the loop replaces one that is missing or repeated. */
  takenBy?: string
}

const lastReply = (): { hidden: readonly HiddenCall[] } => ({ hidden: [] })

/** Redacts each request, and each reply with its deltas. A call still runs as the model wrote it. */
export function redactModel(hooks: Hooks, redactor: Redactor): void {
  /** Each request repeats the history and the tools, and adapters cache them by identity. */
  const known = new WeakMap<object, object>()
  function cleanAll<Item extends object>(items: readonly Item[]): readonly Item[] {
    const cleaned = items.map(item => {
      const clean = known.get(item) ?? redactJson(redactor, item)
      known.set(item, clean).set(clean, clean)
      return clean as Item
    })
    return cleaned.some((item, at) => item !== items[at]) ? cleaned : items
  }

  // Before any plugin sees a request and after all have added to it, and the reverse for a reply.
  for (const stage of ['enter', 'outgoing'] as const)
    hooks.model.tap({ name: 'redact', stage }, (next, agent) => async request => {
      const isStep = request.purpose === 'step'
      if (isStep) agent.state(lastReply).hidden = []
      const { onDelta, flush } = redactDeltas(request, redactor)
      const system = redactJson(redactor, request.system)
      const [messages, tools] = [cleanAll(request.messages), cleanAll(request.tools)]
      const reply = await next({ ...request, system, messages, tools, onDelta })
      flush()
      const clean = redactJson(redactor, reply)
      const hidden = callsOf(clean).flatMap((call, at) => {
        const { input } = callsOf(reply)[at] ?? call
        return input === call.input ? [] : { call, input }
      })
      if (isStep && hidden.length > 0) agent.state(lastReply).hidden = hidden
      return clean
    })

  hooks.prepareCall.tap({ name: 'real-input', stage: 'enter' }, (call, agent) => {
    const alike = agent
      .state(lastReply)
      .hidden.filter(({ takenBy = call.id }) => takenBy === call.id)
      .filter(
        each => each.call.name === call.name && isDeepStrictEqual(each.call.input, call.input),
      )
    const hidden = alike.find(each => (each.takenBy ?? each.call.id) === call.id) ?? alike[0]
    if (!hidden) return undefined
    hidden.takenBy = call.id
    return { ...call, input: hidden.input }
  })
}

function redactDeltas({ onDelta: pass }: ModelRequest, redactor: Redactor) {
  let stream = redactingStream(redactor)
  let type: 'text' | 'thinking' = 'text'
  const flush = (): void => {
    const text = stream.end()
    if (text) pass({ type, text })
  }
  function cleaned(delta: Delta): Delta {
    if (delta.type === 'reset') stream = redactingStream(redactor)
    if (!('text' in delta)) return delta
    if (delta.type !== type) flush()
    type = delta.type
    const text = stream.add(delta.text)
    // What is held back is still a sign of life.
    return text ? { type, text } : { type: 'progress' }
  }
  return { onDelta: (delta: Delta) => pass(cleaned(delta)), flush }
}
