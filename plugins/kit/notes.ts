import { type Agent, type Entry, type Message, textOf } from 'taploop'

/** Tells the model something, in a message that is marked as not being a person's own words. */
export function appendNote(agent: Agent, source: string, text: string): Promise<Entry> {
  const content = [{ type: 'text', text: `<note from="${source}">\n${text}\n</note>` }] as const
  return agent.append({ type: 'message', message: { role: 'user', content, source } })
}

/** Whether a message is a note from this source, and holds `text` if that is given. */
export function isNote(message: Message, source: string, text?: string): boolean {
  if (message.role !== 'user' || message.source !== source) return false
  return text === undefined || textOf(message).includes(text)
}

/** Whether a step follows. If none does, a note would start one. */
export function stepFollows({ messages }: Agent): boolean {
  return (messages.at(-1)?.role ?? 'assistant') !== 'assistant'
}
