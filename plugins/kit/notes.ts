import type { Agent, Entry } from 'taploop'

/** Tells the model something, in a message that is marked as not being a person's own words. */
export function appendNote(agent: Agent, source: string, text: string): Promise<Entry> {
  const content = [{ type: 'text', text: `<note from="${source}">\n${text}\n</note>` }] as const
  return agent.append({ type: 'message', message: { role: 'user', content, source } })
}
