import type { Content } from 'taploop'
import { wordsOf } from '../wording/index.ts'
import { add, endReply, noticeItem } from './items.ts'
import { userItem } from './transcript.ts'
import type { Change, Conversation, Sending } from './types.ts'

const maxReturned = 100

function handBack(state: Conversation, content: readonly Content[]): Conversation {
  return { ...state, returned: [...state.returned, content].slice(-maxReturned) }
}

function unqueue(state: Conversation, id: string): Conversation {
  return { ...state, queued: state.queued?.filter(input => input.id !== id) }
}

/** Whether the session's text is the one that was sent, in which it may have redacted secrets. */
function isSame(known: string, sent: string): boolean {
  const [first = '', ...pieces] = known.split(/\[REDACTED[-:\w]*\]/)
  const last = pieces.pop()
  if (last === undefined) return known === sent
  let at = first.length
  for (const piece of pieces) {
    at = sent.indexOf(piece, at)
    if (at < 0) return false
    at += piece.length
  }
  return sent.startsWith(first) && sent.slice(at).endsWith(last)
}

/** The session has this input: it is no longer on its way, nor waiting. */
function receive(state: Conversation, id: string, content?: readonly Content[]): Conversation {
  if (state.queued?.some(input => input.id === id)) return unqueue(state, id)
  const { sending } = state
  const words = content && wordsOf(content)
  const own = sending.find(input => words === undefined || isSame(words, wordsOf(input.content)))
  return { ...state, sending: sending.filter(input => input !== own) }
}

/** For input of which no event has the content, as in an engine without a queue. */
function show(state: Conversation, content: readonly Content[] | undefined): Conversation {
  return content ? { ...state, ...add(endReply(state), userItem(content)) } : state
}

/** Follows input from being sent to being delivered or handed back. */
export function reduceInput(state: Conversation, change: Change): Conversation {
  const { queued, sending } = state
  switch (change.type) {
    case 'client.sent': {
      const { token, content } = change
      return {
        ...state,
        sending: [...sending, { token, content, after: knownInputs(state).at(-1)?.id }],
      }
    }
    case 'client.settled': {
      const own = sending.find(({ token }) => token === change.token)
      if (!own) return state
      const rest = { ...state, sending: sending.filter(input => input !== own) }
      if (change.problem === undefined) return queued ? rest : show(rest, own.content)
      return handBack({ ...rest, ...add(rest, noticeItem('error', change.problem)) }, own.content)
    }
    case 'turn.started':
      return queued ? state : show({ ...state, sending: sending.slice(1) }, sending[0]?.content)
    case 'input.queued': {
      const { id, content, recovered } = change
      if (queued?.some(input => input.id === id)) return state
      const rest = recovered ? state : receive(state, id, content)
      return { ...rest, queued: [...(queued ?? []), { id, content }] }
    }
    case 'input.delivered':
      return change.ids.reduce((before, id, at) => {
        const content = change.contents?.[at]
        const known = before.queued?.find(input => input.id === id) ?? before.sending[0]
        return show(receive(before, id, content), content ? undefined : known?.content)
      }, state)
    case 'input.returned':
      return handBack(receive(state, change.id, change.content), change.content)
    case 'checkpoint.restored':
      return change.input?.length ? handBack(state, change.input) : state
    default:
      return state
  }
}

/** The inputs that the session is known to have, oldest first. */
function knownInputs({ items, queued = [] }: Conversation): { id?: string; text: string }[] {
  const delivered = items.flatMap(item => (item.type === 'user' && item.id ? item : []))
  return [...delivered, ...queued.map(({ id, content }) => userItem(content, id))]
}

/** Of inputs whose receipt may have been missed, those that the session does not have. */
export function undelivered<Input extends Omit<Sending, 'token'>>(
  state: Conversation,
  inputs: readonly Input[],
  returned: readonly (readonly Content[])[] = [],
): Input[] {
  const known = [...knownInputs(state), ...returned.map(content => userItem(content))]
  let next = 0
  return inputs.filter(({ content, after }) => {
    const { text } = userItem(content)
    const from = Math.max(next, after ? known.findIndex(({ id }) => id === after) + 1 : 0)
    const at = known.findIndex((input, index) => index >= from && isSame(input.text, text))
    if (at >= 0) next = at + 1
    return at < 0
  })
}
