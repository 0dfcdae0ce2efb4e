import { clip, limits, tail } from '../wording/index.ts'
import type { Item, ItemDraft, NoticeItem, StreamedItem, Transcript } from './types.ts'

/** Whether an item may still change. */
export function isOpen(item: Item): boolean {
  return 'status' in item && ['streaming', 'waiting', 'running'].includes(item.status)
}

/** Adds an item. Past the limit, the oldest one that is finished goes. */
export function add(state: Transcript, draft: ItemDraft): Transcript {
  const { maxItems, turnId, nextKey: key } = state
  const items = [...state.items, { ...draft, key, ...(turnId && { turnId }) }]
  const oldest = items.length > maxItems ? items.findIndex(item => !isOpen(item)) : -1
  if (oldest >= 0) items.splice(oldest, 1)
  return { ...state, items, nextKey: key + 1, ...(oldest >= 0 && { earlier: 'dropped' }) }
}

/** Adds an item that can come at any time. It waits for the end of a reply, as it does in the log. */
export function remark(state: Transcript, draft: ItemDraft): Transcript {
  return state.held ? { ...state, held: [...state.held, draft] } : add(state, draft)
}

export function noticeItem(level: NoticeItem['level'], text: string): NoticeItem {
  return { type: 'notice', level, text: clip(text) }
}

export function replace(state: Transcript, item: Item): Transcript {
  const at = state.items.findLastIndex(({ key }) => key === item.key)
  return { ...state, items: state.items.with(at, item) }
}

function streaming({ items, held }: Transcript): (StreamedItem & Item) | undefined {
  if (!held) return undefined
  return items.findLast(
    (item): item is StreamedItem & Item => 'status' in item && item.status === 'streaming',
  )
}

/** Ends the reply that is streaming, if one is. */
export function endReply(state: Transcript, status: 'done' | 'withdrawn' = 'done'): Transcript {
  if (!state.held) return state
  const item = streaming(state)
  const ended = item ? replace(state, { ...item, status }) : state
  return state.held.reduce(add, { ...ended, held: undefined })
}

/** Adds to the words that are streaming, or starts new ones. */
export function addDelta(state: Transcript, type: StreamedItem['type'], words: string): Transcript {
  const item = streaming(state)
  if (item?.type !== type) {
    const open = { ...state, held: state.held ?? [] }
    if (words.trim() === '') return open
    const ended = item ? replace(open, { ...item, status: 'done' }) : open
    const started = add(ended, { type, text: '', skipped: 0, status: 'streaming' })
    return addDelta(started, type, words.trimStart())
  }
  const all = item.text + words
  // By half at a time, so that not every delta pays for a copy.
  const text = all.length > limits.speech ? tail(all, limits.speech / 2) : all
  return replace(state, { ...item, text, skipped: item.skipped + all.length - text.length })
}
