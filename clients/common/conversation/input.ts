import type { Content } from 'taploop'
import { clip, wordsOf } from '../wording/index.ts'
import { add, endStream, notice } from './items.ts'
import type { Change, Conversation } from './types.ts'

const maxReturned = 100

export function addUserMessage(state: Conversation, content: readonly Content[]): Conversation {
  const context = content.findIndex(part => part.type === 'text' && part.literal)
  const typed = context > 0 && { typed: wordsOf(content.slice(0, context)).length }
  return add(endStream(state), { type: 'user', text: clip(wordsOf(content)), ...typed })
}

function handBack(state: Conversation, content: readonly Content[]): Conversation {
  return { ...state, returned: [...state.returned, content].slice(-maxReturned) }
}

/**
 * Input that starts a turn at once has no event with its content. So this client's own input waits
 * in `sending`, until an event shows what became of the oldest.
 */
function deliver(state: Conversation, id?: string): Conversation {
  const queued = state.queued?.find(input => input.id === id)
  if (queued) return addUserMessage(unqueue(state, queued.id), queued.content)
  const [first, ...sending] = state.sending
  return first ? addUserMessage({ ...state, sending }, first.content) : state
}

function unqueue(state: Conversation, id: string): Conversation {
  return { ...state, queued: state.queued?.filter(input => input.id !== id) }
}

/** Follows input from being sent to being delivered or handed back. */
export function reduceInput(state: Conversation, change: Change): Conversation {
  const { queued, sending } = state
  switch (change.type) {
    case 'client.sent':
      return { ...state, sending: [...sending, { token: change.token, content: change.content }] }
    case 'client.settled': {
      const lost = sending.find(({ token }) => token === change.token)
      if (!lost) return state
      const rest = { ...state, sending: sending.filter(input => input !== lost) }
      if (change.problem === undefined) return addUserMessage(rest, lost.content)
      return notice(handBack(rest, lost.content), 'error', change.problem)
    }
    case 'turn.started':
      return queued ? state : deliver(state)
    case 'input.queued': {
      const { id, content, recovered } = change
      if (queued?.some(input => input.id === id)) return state
      const all = [...(queued ?? []), { id, content }]
      return { ...state, queued: all, sending: sending.slice(recovered ? 0 : 1) }
    }
    case 'input.delivered':
      return change.ids.reduce(deliver, state)
    case 'input.returned': {
      const waited = queued?.some(({ id }) => id === change.id)
      const rest = waited ? unqueue(state, change.id) : { ...state, sending: sending.slice(1) }
      return handBack(rest, change.content)
    }
    case 'checkpoint.restored':
      return change.input?.length ? handBack(state, change.input) : state
    default:
      return state
  }
}
