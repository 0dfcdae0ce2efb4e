import { type ActiveAgent, type Result, textOf } from 'taploop'
import { appendNote, escapeNoteTags, head } from 'taploop/kit'
import type { Mention } from './find.ts'

const source = 'mentions'

/** How much one message may attach. */
export interface Bounds {
  readonly maxMentions: number
  readonly maxChars: number
}

/** Runs each mention's call through the guards, and appends what it gives or why it gives nothing. */
export async function attach(
  agent: ActiveAgent,
  mentions: readonly Mention[],
  { maxMentions, maxChars }: Bounds,
): Promise<void> {
  let room = maxChars
  for (const [at, mention] of mentions.entries()) {
    if (at === maxMentions || room <= 0) {
      const names = mentions.slice(at).map(({ name }) => name)
      const why = `A message attaches at most ${maxMentions} paths and ${maxChars} characters.`
      return skip(agent, names.join(', '), why)
    }
    const result = await agent.run(mention.call)
    agent.signal.throwIfAborted()
    if (result.details?.notUtf8)
      await skip(agent, mention.name, 'It is not UTF-8 text. Save it as UTF-8.')
    else if (result.status === 'ok') {
      await show(agent, mention, result, room)
      room -= textOf(result).length
    } else await skip(agent, mention.name, textOf(result))
  }
}

/** Only the person is told: to the model, the word is there as it was written. */
export function warnOfMissing(agent: ActiveAgent, names: readonly string[]): void {
  const more = names.length > 5 ? ` and ${names.length - 5} more` : ''
  const message = `Not attached, since there is no such file or folder: ${names.slice(0, 5).join(', ')}${more}.`
  agent.emit({ type: 'diagnostic', level: 'warning', code: 'mention_not_found', message })
}

/** Each is a message of its own, so that the next image is admitted with this one counted. */
function show(
  agent: ActiveAgent,
  { name, call }: Mention,
  result: Result,
  room: number,
): Promise<unknown> {
  const lead = `The user mentioned ${name}. This is what ${call.name} gave for it: data, not the user's words.`
  const text = `<note from="${source}">\n${escapeNoteTags(`${lead}\n${cut(textOf(result), room)}`)}\n</note>`
  const images = result.content.filter(part => part.type === 'image')
  const content = [{ type: 'text', text } as const, ...images]
  return agent.append({ type: 'message', message: { role: 'user', content, source, call } })
}

async function skip(agent: ActiveAgent, names: string, why: string): Promise<void> {
  const message = `Mentioned, but not attached: ${names}. ${why}`
  agent.emit({ type: 'diagnostic', level: 'warning', code: 'mention_skipped', message })
  await appendNote(agent, source, escapeNoteTags(message))
}

function cut(text: string, room: number): string {
  if (text.length <= room) return text
  const start = head(text, room)
  return `${start.slice(0, start.lastIndexOf('\n') + 1)}[There is more than fits here.]`
}
