import {
  type Agent,
  type Entry,
  type Message,
  type SessionContext,
  TaploopError,
  textOf,
  type UserMessage,
} from 'taploop'

/**
 * Tells the model something, in a message that is marked as not being a person's own words. If the
 * text is the output of a `call`, name that, and `Recall` can find it.
 */
export function appendNote(
  agent: Agent,
  source: string,
  text: string,
  call?: UserMessage['call'],
): Promise<Entry> {
  const content = [{ type: 'text', text: `<note from="${source}">\n${text}\n</note>` }] as const
  return agent.append({ type: 'message', message: { role: 'user', content, source, call } })
}

/** For a file's text in a note, which must not be able to end it and go on in the user's voice. */
export function escapeNoteTags(text: string): string {
  const escaped = escapeElementTags('note', text)
  return escaped === text ? text : `${escaped}\n["&lt;" before "note" stands for "<".]`
}

/** For text inside an element of this name, which must close or imitate neither that nor a note. */
export function escapeElementTags(name: string, text: string): string {
  return text.replace(new RegExp(String.raw`<(?=[\s/]*(note|${name})\b)`, 'gi'), '&lt;')
}

/** Whether a message is a note from this source, and holds `text` if that is given. */
export function isNote(message: Message, source: string, text?: string): boolean {
  if (message.role !== 'user' || message.source !== source) return false
  return text === undefined || textOf(message).includes(text)
}

/** The latest note from this source. It is quick enough to ask for before each step. */
export function lastNote({ messages }: Agent, source: string): Message | undefined {
  // A plain loop, since with no such note it passes over the whole history.
  for (let at = messages.length - 1; at >= 0; at--)
    if ((messages[at] as UserMessage).source === source) return messages[at]
  return undefined
}

/** Whether a step follows. If none does, a note would start one. */
export function stepFollows({ messages }: Agent): boolean {
  return (messages.at(-1)?.role ?? 'assistant') !== 'assistant'
}

const maxWaitingNotes = 100

/**
 * Gives a function that sends the main agent a note at any time. The note joins the running turn's
 * next step, or starts a turn. After a turn that did not end as `done`, one that still waits does so
 * until somebody else starts the next. Call this in `apply`.
 */
export function noteSender(context: SessionContext): (text: string) => void {
  const { hooks, agent: main, instance } = context
  const waiting: string[] = []

  async function deliver(agent: Agent): Promise<void> {
    if (agent.id !== main.id) return
    await Promise.all(waiting.splice(0).map(text => appendNote(agent, instance.name, text)))
  }

  function startTurn(): void {
    if (waiting.length > 0 && instance.active && !instance.removal?.aborted)
      void main.claim(deliver)
  }

  hooks.beforeStep.tap('notes', deliver)
  hooks.idle.tap('notes', (agent, { status }) => {
    if (agent.id === main.id && status === 'done') startTurn()
  })
  return text => {
    if (waiting.length >= maxWaitingNotes)
      throw new TaploopError('queue_full', `${waiting.length} notes wait already. Send this later.`)
    waiting.push(text)
    startTurn()
  }
}
