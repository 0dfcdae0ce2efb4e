import type { TranscriptEvent, TranscriptPage } from 'taploop/plugins'
import { endReply } from './items.ts'
import { emptyTranscript, transcribe } from './transcript.ts'
import type { Transcript } from './types.ts'

/** The transcript that the latest page gives, with the events that have come since it was read. */
export function fromPage(
  state: Transcript,
  { events, before, busy }: TranscriptPage,
  later: readonly TranscriptEvent[],
): Transcript {
  const read = events.reduce(transcribe, { ...emptyTranscript(state), earlier: before })
  const now = busy
    ? { ...read, turn: read.turn ?? { spoke: false } }
    : { ...endReply(read), turn: undefined }
  return later.reduce(transcribe, now)
}

/** The items and the cursor with an earlier page in front. */
export function withEarlier(
  state: Transcript,
  { events, before }: TranscriptPage,
): Pick<Transcript, 'items' | 'earlier'> {
  const { items, nextKey } = endReply(
    events.reduce(transcribe, emptyTranscript({ ...state, nextKey: 0 })),
  )
  const shift = (state.items[0]?.key ?? state.nextKey) - nextKey
  const shifted = items.map(item => ({ ...item, key: item.key + shift }))
  return { items: [...shifted, ...state.items], earlier: before }
}
