import type { Hooks } from 'taploop'
import type { TextStream } from 'taploop/plugins'
import { redactJson } from './json.ts'
import type { Redactor } from './redactor.ts'
import { redactingStream } from './stream.ts'

/** Redacts every event. A running tool's output is taken as one text, wherever it was cut. */
export function redactEvents(hooks: Hooks, redactor: Redactor): void {
  const running = new Map<string, TextStream>()

  // Last, so that it covers what other taps have added.
  hooks.emit.tap({ name: 'redact', stage: 'verify' }, event => {
    if (event.type !== 'tool.output') return redactJson(redactor, event)
    const stream = running.get(`${event.agentId} ${event.callId}`)
    return { ...event, text: stream ? stream.add(event.text) : redactor.text(event.text) }
  })

  hooks.tool.tap({ name: 'progress', stage: 'prepare' }, (next, agent) => async call => {
    const key = `${agent.id} ${call.id}`
    const stream = redactingStream(redactor)
    running.set(key, stream)
    try {
      return await next(call)
    } finally {
      running.delete(key)
      const text = stream.end()
      if (text) agent.emit({ type: 'tool.output', callId: call.id, text })
    }
  })
}
