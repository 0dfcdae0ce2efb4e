import type { Message, SessionEvent, SessionInfo } from 'taploop'
import type { ClientError } from './errors.ts'
import type { Requests } from './requests.ts'

/** A session as of `lastEvent`. */
export interface Snapshot extends SessionInfo {
  readonly busy: boolean
  readonly lastEvent: number
  readonly messages: readonly Message[]
}

/**
 * The last of these events, which end at the snapshot, that its history does not show yet: a reply
 * that is still streaming, or calls that wait or run.
 */
export function unrecorded(
  events: readonly SessionEvent[],
  { messages }: Snapshot,
): SessionEvent[] {
  const last = messages.at(-1)
  const answered = messages.findLast(message => message.role === 'tool')?.results ?? []
  const isRecorded = (event: SessionEvent): boolean => {
    if (event.agentId !== 'main') return false
    if (event.type === 'usage') return event.purpose === 'step'
    if (event.type === 'tool.ended') return answered.some(({ callId }) => callId === event.call.id)
    if (/^(text|thinking)\.delta$/.test(event.type)) return last?.role === 'assistant'
    return /^(turn\.(started|ended)|input\.delivered|compaction\.ended)$/.test(event.type)
  }
  return events.slice(events.findLastIndex(isRecorded) + 1)
}

/** Reads the journal backwards for what is `unrecorded`, as far as the server still has it. */
export async function lookBack(requests: Requests, snapshot: Snapshot): Promise<SessionEvent[]> {
  // Between turns there is nothing to add, but for what a new session raised while it opened.
  if (!snapshot.busy && snapshot.messages.length > 0) return []
  let events: SessionEvent[] = []
  let [expired, start, span] = [-1, snapshot.lastEvent, 256]
  while (start - expired > 1 && unrecorded(events, snapshot).length === events.length) {
    const after = Math.max(start - span, expired < 0 ? 0 : Math.ceil((expired + start) / 2))
    try {
      events = (await read(requests, snapshot.id, after, start)).concat(events)
      start = after
      span *= 4
    } catch (error) {
      if ((error as ClientError).code !== 'events_expired') throw error
      expired = after
    }
  }
  return unrecorded(events, snapshot)
}

async function read(
  requests: Requests,
  sessionId: string,
  after: number,
  upTo: number,
): Promise<SessionEvent[]> {
  const events: SessionEvent[] = []
  const done = new AbortController()
  const onEvents = (batch: readonly SessionEvent[]): void => {
    for (const event of batch) if (event.seq <= upTo) events.push(event)
    if (events.at(-1)?.seq === upTo) done.abort()
  }
  await requests
    .ask('events', () => ({ sessionId, after: events.at(-1)?.seq ?? after }), {
      onEvents,
      signal: done.signal,
    })
    .catch(error => {
      if (!done.signal.aborted) throw error
    })
  return events
}
