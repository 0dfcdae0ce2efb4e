import type { TranscriptEvent } from 'taploop/plugins'
import { startOf } from '../wording/index.ts'
import type { NoticeItem } from './types.ts'

const endings = {
  interrupted: ['info', 'Interrupted.'],
  refused: ['info', 'Stopped. Say what to do instead.'],
  limit: ['warning', 'The turn reached a limit.'],
  failed: ['error', 'The turn failed.'],
} as const

/** What a person should be told of an event, if anything. */
export function noticeOf(
  event: TranscriptEvent,
): readonly [NoticeItem['level'], string] | undefined {
  switch (event.type) {
    case 'diagnostic':
      return [event.level, event.message]
    case 'turn.ended': {
      if (event.status === 'done' || event.agentId !== 'main') return undefined
      const [level, text] = endings[event.status]
      return [level, event.error?.message ?? text]
    }
    case 'ui.notified':
      // With its name, so that it cannot pass for the client's own words.
      return [event.level, `${event.plugin}: ${event.message}`]
    case 'hook.message':
      return ['info', `${event.event} hook: ${event.text}`]
    case 'mcp.authorization':
      return ['warning', `To sign in to ${event.name}, open ${event.url}`]
    case 'task.updated': {
      const { id, status, description } = event.task
      if (status === 'running') return undefined
      const level = status === 'failed' || status === 'lost' ? 'warning' : 'info'
      return [level, `${id} ${status}: ${startOf(description)}`]
    }
    case 'model.retrying': {
      if (event.purpose === 'shell-analysis') return undefined
      const when = `Attempt ${event.attempt} in ${Math.ceil(event.waitMs / 1000)} s.`
      return ['warning', `${when} ${event.error.message}`]
    }
    case 'model.fallback':
      return ['warning', `Using ${event.to} in place of ${event.from}. ${event.error.message}`]
    case 'model.recovered':
      return ['info', `Back on ${event.model}.`]
    case 'compaction.ended':
      return event.error && ['warning', event.error.message]
    default:
      return undefined
  }
}
