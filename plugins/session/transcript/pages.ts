import {
  type Call,
  callsOf,
  type Entry,
  type EventDraft,
  noUsage,
  type Reply,
  type UserMessage,
} from 'taploop'
import {
  isRewind,
  type LogReader,
  standingEntries,
  type TranscriptEvent,
  type TranscriptPage,
  weightOf,
  withoutRewound,
} from 'taploop/kit'
import { withoutImages } from './events.ts'

/** A page starts at the first turn past this many messages, or at the first step past the others. */
const [pageMessages, maxMessages, maxBytes] = [100, 400, 1024 * 1024]

/** The whole transcript of a stored log, as `transcript.page` would give it, with results' images. */
export function transcriptOf(log: readonly Entry[]): TranscriptEvent[] {
  return eventsOf(standingEntries(log))
}

type Page = Omit<TranscriptPage, 'busy'>

/** An entry that may bear on a page far from it, without its bulk. Any other gives nothing. */
export function outlineOf(entry: Entry): Entry[] {
  if (entry.agentId !== 'main') return []
  if (entry.type === 'checkpoint.turn') return [entry]
  const isCut = entry.type === 'splice' && (entry.reason === 'clear' || isRewind(entry))
  return isCut ? [{ ...entry, messages: [] }] : []
}

/** `pageOf` the log up to `through`. It reads back from the page's end only as far as it must. */
export async function readPage(
  readLog: LogReader,
  outline: readonly Entry[],
  through: number,
  before = Infinity,
): Promise<Page> {
  const known = outline.filter(({ seq }) => seq <= through)
  const cleared = withoutRewound(known).findLast(({ type }) => type === 'splice')?.seq ?? 0
  const end = Math.min(through, before - 1)
  const later = known.filter(({ seq }) => seq > end)
  let part: Entry[] = []
  for (let start = end; start > cleared; ) {
    const after = Math.max(cleared, start - Math.max(4 * pageMessages, part.length))
    const read = await readLog({ after, through: start })
    part = read.filter(({ seq }) => seq <= start).concat(part)
    start = Math.min(after, (read[0]?.seq ?? 1) - 1)
    const page = pageOf(known.filter(({ seq }) => seq <= start).concat(part, later), before)
    if (start <= cleared || (page.before && hasInputs(part, page.before))) return page
  }
  return { events: [] }
}

/** Whether each input that waited, and was delivered from `start` on, was queued within `part`. */
function hasInputs(part: readonly Entry[], start: number): boolean {
  const queued = new Set(part.flatMap(entry => (entry.type === 'input.queued' ? entry.id : [])))
  return part.every(entry => {
    if (entry.seq < start || entry.type !== 'message' || entry.message.role !== 'user') return true
    return (entry.message.inputIds ?? []).slice(1).every(id => queued.has(id))
  })
}

/** The latest page of a log, or the one that ends before an entry. */
export function pageOf(log: readonly Entry[], before = Infinity): Page {
  const entries = standingEntries(log)
    .filter(({ seq }) => seq < before)
    .map(each => (each.type === 'result' ? { ...each, result: withoutImages(each.result) } : each))
  const start = startOfPage(entries)
  const [earlier, shown] = [entries.slice(0, start), entries.slice(start)]
  if (!earlier.some(isShown)) return { events: eventsOf(entries) }
  // What the page's first events rely on: their turn, and the input that was waiting.
  const turn = earlier.findLast(({ type }) => type === 'checkpoint.turn') ?? []
  const queued = earlier.filter(({ type }) => type === 'input.queued')
  return { events: eventsOf(queued.concat(turn, shown)), before: shown[0]?.seq }
}

function isShown({ type }: Entry): boolean {
  return ['message', 'result', 'input.started', 'transcript.events'].includes(type)
}

function startOfPage(entries: readonly Entry[]): number {
  let [messages, bytes] = [0, 0]
  return Math.max(
    0,
    entries.findLastIndex(entry => {
      if (entry.type === 'checkpoint.turn') return messages > pageMessages || bytes > maxBytes
      if (!isShown(entry)) return false
      bytes += weightOf(entry)
      if (entry.type === 'result') return false
      messages++
      const message = entry.type === 'message' ? entry.message : undefined
      const isStep = message
        ? message.role === 'assistant' || message.inputIds
        : entry.type === 'input.started'
      return isStep && (messages > maxMessages || bytes > maxBytes)
    }),
  )
}

const own = (event: EventDraft): TranscriptEvent => ({ ...event, agentId: 'main' })

function eventsOf(entries: readonly Entry[]): TranscriptEvent[] {
  const replaced = new Set(entries.map(each => each.type === 'transcript.events' && each.replaces))
  const calls = new Map<string, Call>()
  /** How many parts each input has that had to wait. */
  const lengths = new Map<string, number>()
  let turnId: string | undefined
  let isInCommand = false

  function startOf(id: string): TranscriptEvent[] {
    if (id === turnId) return []
    turnId = id
    return [own({ type: 'turn.started', turnId })]
  }

  /** Inputs that waited are joined into one message, behind the one that did not. */
  function delivery({ content, inputIds: ids = [''] }: UserMessage): TranscriptEvent {
    const rest = [...content]
    const later = ids.slice(1).toReversed()
    const waited = later.map(id => rest.splice(rest.length - (lengths.get(id) ?? 0))).reverse()
    return own({ type: 'input.delivered', ids, contents: [rest, ...waited] })
  }

  function rewrite({ id, input }: Call): void {
    const asked = calls.get(id)
    if (asked) calls.set(id, { ...asked, input: { ...asked.input, ...input } })
  }

  function ofReply({ content, usage = noUsage }: Reply): TranscriptEvent[] {
    const deltas = content.flatMap((part): EventDraft[] => {
      if (part.type === 'call' || part.text === '') return []
      return [{ type: part.type === 'text' ? 'text.delta' : 'thinking.delta', text: part.text }]
    })
    return [...deltas, { type: 'usage', purpose: 'step', usage } as const].map(own)
  }

  return entries.flatMap((entry): TranscriptEvent | readonly TranscriptEvent[] => {
    switch (entry.type) {
      case 'checkpoint.turn':
        return startOf(entry.id)
      case 'input.queued':
        lengths.set(entry.id, entry.content.length)
        return []
      case 'input.started':
        isInCommand = true
        return delivery({ ...entry, role: 'user', inputIds: [entry.id] })
      case 'input.removed':
        isInCommand &&= !!entry.returned
        return []
      case 'message': {
        const { message } = entry
        for (const { id, name, input } of callsOf(message)) calls.set(id, { id, name, input })
        if (message.role === 'assistant') return replaced.has(entry.seq) ? [] : ofReply(message)
        // Plugins' notes, and what a command makes of its arguments, are for the model.
        const isNote = message.source !== undefined || (isInCommand && !message.inputIds)
        return isNote ? [] : delivery(message)
      }
      case 'call.started': {
        const call = calls.get(entry.callId)
        // Its result brings the input, so a page does not have it twice.
        return call ? own({ type: 'tool.started', call: { ...call, input: {} } }) : []
      }
      case 'result': {
        const call = calls.get(entry.result.callId)
        return call ? own({ type: 'tool.ended', call, result: entry.result }) : []
      }
      case 'transcript.events': {
        for (const event of entry.events) if (event.type === 'tool.started') rewrite(event.call)
        const ended = entry.events.find(event => event.type === 'turn.ended')
        return [...(ended ? startOf(ended.turnId) : []), ...entry.events]
      }
      default:
        return []
    }
  })
}
