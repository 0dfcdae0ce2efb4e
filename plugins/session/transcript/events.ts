import { type Call, callsOf, type Entry, type Result } from 'taploop'
import { type CallDisplay, clip, isRewind, type TranscriptEvent } from 'taploop/kit'

/** How much of each of a call's inputs is logged a second time. */
const inputChars = 20_000

/** Whether an event, of any agent, tells the person something or is something that they said. */
export function isRemark(event: TranscriptEvent): boolean {
  switch (event.type) {
    case 'diagnostic':
    case 'ui.notified':
    case 'hook.message':
    case 'mcp.authorization':
    case 'model.retrying':
    case 'model.fallback':
    case 'model.recovered':
    case 'compaction.ended':
      return true
    case 'task.updated':
      return event.task.status !== 'running'
    case 'question.resolved':
      return event.outcome === 'answered'
    // Not what was typed into a plugin's own field, which may be a secret.
    case 'approval.resolved':
    case 'plan.resolved':
    case 'ui.resolved':
      return 'feedback' in event && !!event.feedback
    default:
      return false
  }
}

/** Whether a result shows a change to files. */
export function hasChanges({ details }: Result): boolean {
  return !!details?.diff || (details?.display as CallDisplay | undefined)?.view?.type === 'diff'
}

/** A result without the bytes of its images, which only the model sees. */
export function withoutImages(result: Result): Result {
  if (result.content.every(({ type }) => type === 'text')) return result
  const content = result.content.map(part => (part.type === 'text' ? part : { ...part, data: '' }))
  return { ...result, content }
}

/** The event of a call, with no more than a client shows of it. */
export function shortened<Event extends { readonly call: Call; readonly result?: Result }>(
  event: Event,
): Event {
  const { call, result } = event
  const input = Object.entries(call.input).map(([key, value]) => [
    key,
    typeof value === 'string' ? clip(value, inputChars) : value,
  ])
  const own = { call: { ...call, input: Object.fromEntries(input) } }
  return { ...event, ...own, ...(result && { result: withoutImages(result) }) }
}

/** What a resumed session says of a turn whose end is not in the log. */
export const lostTurn = {
  type: 'diagnostic',
  agentId: 'main',
  level: 'warning',
  code: 'turn_lost',
  message: 'That turn did not finish. Part of it may have been done.',
} as const

/** Whether a log that ends with this entry ends within a turn, if the entry tells. */
export function isWithinTurn(entry: Entry): boolean | undefined {
  if (entry.agentId !== 'main') return undefined
  if (entry.type === 'message') {
    const { message } = entry
    if (message.role === 'assistant') return callsOf(message).length > 0
    return message.source === undefined || undefined
  }
  const isEnd = (event: TranscriptEvent): boolean =>
    event.type === 'turn.ended' || (event.type === 'diagnostic' && event.code === lostTurn.code)
  if (entry.type === 'transcript.events' && entry.events.some(isEnd)) return false
  return entry.type === 'splice' && (entry.reason === 'clear' || isRewind(entry))
    ? false
    : undefined
}
