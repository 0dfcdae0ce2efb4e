import { randomUUID } from 'node:crypto'
import type { SessionEvent } from 'taploop'
import { noticeOf } from '../../common/conversation/notices.ts'
import { startOf, wordsOf } from '../../common/wording/index.ts'
import { Calls } from './calls.ts'
import { aside, type View } from './editor.ts'
import type { Originals } from './files.ts'
import { fenced } from './markdown.ts'

/** Shows a session's events in the editor, whether a prompt started the turn or a task woke it. */
export class Transcript {
  readonly calls: Calls
  readonly #view: View
  #messageId = randomUUID()
  /** The model has spoken in this turn, so the turn's text is no command's answer. */
  #spoke = false

  constructor(view: View, cwd: string, originals: Originals) {
    this.#view = view
    this.calls = new Calls(view, cwd, originals)
  }

  take(event: SessionEvent): void {
    this.calls.take(event)
    if (event.agentId === 'main') this.#ofMain(event)
    const notice = isKnown(event) ? undefined : noticeOf(event)
    if (notice) this.#view.tell(...notice)
  }

  #ofMain(event: SessionEvent): void {
    const view = this.#view
    switch (event.type) {
      case 'turn.started':
        this.#spoke = false
        this.#messageId = randomUUID()
        break
      case 'usage':
        if (event.purpose === 'step') this.#messageId = randomUUID()
        break
      case 'text.delta':
        this.#spoke = true
        this.#say('agent_message_chunk', event.text)
        break
      case 'thinking.delta':
        this.#say('agent_thought_chunk', event.text)
        break
      case 'reply.withdrawn':
        // The protocol cannot take words back.
        view.show(aside('The reply above broke off, and does not count.'))
        this.#messageId = randomUUID()
        break
      case 'turn.ended': {
        const text = this.#spoke ? '' : event.text.trim()
        if (text) this.#say('agent_message_chunk', /[\n<*_`[]/.test(text) ? fenced(text) : text)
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

  #say(sessionUpdate: 'agent_message_chunk' | 'agent_thought_chunk', text: string): void {
    const messageId = `${this.#messageId}${sessionUpdate === 'agent_thought_chunk' ? '-thought' : ''}`
    this.#view.show({ sessionUpdate, messageId, content: { type: 'text', text } })
  }
}

/** The person needs no word of their own cancel or no, nor of what they are asked to trust. */
function isKnown(event: SessionEvent): boolean {
  if (event.type === 'turn.ended') return !event.error
  if (event.type !== 'diagnostic') return false
  return event.code === 'folder_untrusted' && event.message.includes('--trust')
}
