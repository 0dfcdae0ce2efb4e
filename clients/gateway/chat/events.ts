import { type SessionEvent, textOf } from 'taploop'
import type { Todo } from 'taploop/plugins'
import { noticeOf } from '../../common/conversation/notices.ts'
import {
  detailsOf,
  displayOf,
  oneLine,
  summaryOf,
  truncate,
  viewOf,
} from '../../common/wording/index.ts'
import { applyToAsks } from './asks.ts'
import { noticeText, viewMessage } from './cards.ts'
import type { Chat } from './chat.ts'
import { find, post, revise, roomIn, stream, tell } from './posts.ts'
import { messageFor } from './state.ts'
import { setStatus } from './status.ts'

const marks = { pending: '☐', in_progress: '▶', completed: '☑' }

/** Brings the state up to date with one event. It awaits nothing, so no half of it is ever stored. */
export function apply(chat: Chat, event: SessionEvent): void {
  applyToAsks(chat, event)
  if (event.agentId === 'main') {
    applyToInput(chat, event)
    applyToReply(chat, event)
  }
  if (event.type === 'ui.status') setStatus(chat, event.statuses)
  const [level, text] =
    event.type === 'ui.notified' ? [event.level, noticeText(event)] : (noticeOf(event) ?? [])
  const isChatter =
    event.type === 'model.retrying' || (event.type === 'diagnostic' && level === 'info')
  // Whoever opened such a link would sign the tenant in as themselves.
  const isPrivate = event.type === 'mcp.authorization' && chat.state.address.group
  if (text && !isChatter && !isPrivate) tell(chat, text)
}

/** Input is handed over one at a time, so a receipt that is news is that one's. */
function applyToInput({ state }: Chat, event: SessionEvent): void {
  const handed = state.inbox.find(({ stage }) => stage === 'handed')
  if (event.type === 'input.queued' && !state.queued.includes(event.id)) {
    state.queued.push(event.id)
    if (handed && textOf(messageFor(handed)) === textOf(event)) handed.stage = 'received'
  }
  if (event.type !== 'input.delivered' && event.type !== 'input.returned') return
  const ids = 'ids' in event ? event.ids : [event.id]
  if (handed && ids.some(id => !state.queued.includes(id))) handed.stage = 'received'
  state.queued = state.queued.filter(id => !ids.includes(id))
  if (event.type === 'input.delivered') state.delivered = ids.at(-1)
}

function applyToReply(chat: Chat, event: SessionEvent): void {
  const { state } = chat
  const { turn } = state
  switch (event.type) {
    case 'turn.started':
      state.turn = {}
      break
    case 'input.delivered':
      Object.assign(turn, { reply: undefined, streamed: 0 })
      break
    case 'text.delta':
      if (!turn.streamed) startLine(chat)
      turn.spoke = true
      stream(chat, event.text, true)
      break
    case 'reply.withdrawn':
      withdraw(chat)
      break
    case 'usage':
      if (event.purpose === 'step') Object.assign(turn, { streamed: 0, stepped: true })
      break
    case 'tool.started': {
      const { call, display } = event
      if (displayOf(call).shownAs) break
      startLine(chat)
      stream(
        chat,
        oneLine(`▸ ${display?.title ?? call.name} ${summaryOf(call, undefined, display)}`, 120),
      )
      turn.streamed = 0
      break
    }
    case 'tool.ended': {
      const view = viewOf(event.result) ?? detailsOf(event.call.name, event.result)
      if (!view) break
      post(chat, viewMessage(event.display?.title ?? event.call.name, view, roomIn(chat)))
      turn.reply = undefined
      break
    }
    case 'cron.fired':
      stream(chat, `${oneLine(`▸ Scheduled: ${event.prompt}`, 120)}\n`)
      turn.streamed = 0
      break
    case 'todos.updated':
      showTodos(chat, event.todos)
      break
    case 'turn.ended':
      // The text of a command, or of a model that does not stream, comes only now.
      if (!turn.spoke && event.text.trim()) {
        startLine(chat)
        stream(chat, event.text, turn.stepped)
      }
      state.turn = { error: event.error?.message }
      break
  }
}

function startLine(chat: Chat): void {
  if (find(chat, chat.state.turn.reply)?.message.text.endsWith('\n') === false) stream(chat, '\n')
}

/** Takes back the words of this step. Those in a message that is finished can only be disowned. */
function withdraw(chat: Chat): void {
  const { turn } = chat.state
  const { streamed = 0 } = turn
  if (streamed === 0) return
  const open = find(chat, turn.reply)
  const text = open?.message.text ?? ''
  if (streamed <= text.length) revise(chat, open, { text: text.slice(0, -streamed) })
  else {
    turn.reply = undefined
    tell(chat, 'The model broke off. Disregard that unfinished reply.')
  }
  turn.streamed = 0
}

function showTodos(chat: Chat, todos: readonly Todo[]): void {
  const { turn } = chat.state
  const lines = todos.map(({ status, content }) => `${marks[status]} ${oneLine(content, 200)}`)
  const text = truncate(lines.join('\n'), roomIn(chat)) || 'None are left.'
  const shown = find(chat, turn.todos)
  if (shown) revise(chat, shown, { text })
  else if (todos.length > 0) {
    turn.todos = post(chat, { title: 'Todos', text }).key
    turn.reply = undefined
  }
}
