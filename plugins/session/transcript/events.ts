import type { Call, Result } from 'taploop'
import { type CallDisplay, clip, type TranscriptEvent } from 'taploop/kit'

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
