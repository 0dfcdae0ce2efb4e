import { randomUUID } from 'node:crypto'
import type { TranscriptEvent } from 'taploop/plugins'
import { noticeOf } from '../../common/conversation/notices.ts'
import { startOf, wordsOf } from '../../common/wording/index.ts'
import { aside, type View } from './editor.ts'
import { fenced } from './markdown.ts'

/** Shows a session's words and notices, whether a prompt started the turn or a task woke it. */
export function transcriptIn(view: Pick<View, 'show' | 'tell'>): (event: TranscriptEvent) => void {
  let messageId = randomUUID()
  /** The model has spoken in this turn, so the turn's text is no command's answer. */
  let spoke = false

  function say(sessionUpdate: 'agent_message_chunk' | 'agent_thought_chunk', text: string): void {
    const id = sessionUpdate === 'agent_thought_chunk' ? `${messageId}-thought` : messageId
    view.show({ sessionUpdate, messageId: id, content: { type: 'text', text } })
  }

  function ofMain(event: TranscriptEvent): void {
    switch (event.type) {
      case 'turn.started':
        spoke = false
        messageId = randomUUID()
        break
      case 'usage':
        if (event.purpose === 'step') messageId = randomUUID()
        break
      case 'text.delta':
        spoke = true
        say('agent_message_chunk', event.text)
        break
      case 'thinking.delta':
        say('agent_thought_chunk', event.text)
        break
      case 'reply.withdrawn':
        // The protocol cannot take words back.
        view.show(aside('The reply above broke off, and does not count.'))
        messageId = randomUUID()
        break
      case 'turn.ended': {
        const text = spoke ? '' : event.text.trim()
        if (text) say('agent_message_chunk', /[\n<*_`[]/.test(text) ? fenced(text) : text)
        break
      }
      case 'todos.updated':
        view.show({
          sessionUpdate: 'plan',
          entries: event.todos.map(({ content, status }) => ({
            content,
            status,
            priority: 'medium',
          })),
        })
        break
      case 'compaction.started':
        if (event.trigger !== 'manual') view.tell('info', 'Compacting the conversation.')
        break
      case 'input.queued':
        if (event.recovered)
          view.tell('info', `This still waits, and goes first: ${startOf(wordsOf(event.content))}`)
    }
  }

  return event => {
    if (event.agentId === 'main') ofMain(event)
    const notice = isKnown(event) ? undefined : noticeOf(event)
    if (notice) view.tell(...notice)
  }
}

/** The person needs no word of their own cancel or no, nor of what they are asked to trust. */
function isKnown(event: TranscriptEvent): boolean {
  if (event.type === 'turn.ended') return !event.error
  if (event.type !== 'diagnostic') return false
  return event.code === 'folder_untrusted' && event.message.includes('--trust')
}
