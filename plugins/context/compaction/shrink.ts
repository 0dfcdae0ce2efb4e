import type { CallPart, Content, Message } from 'taploop'
import { clip, imageTokens, messagesTokens, textTokens } from 'taploop/kit'

/** Less of a text than this tells nothing, and ids and paths are shorter. */
const leastChars = 200

/**
 * Cuts the middle out of the longest texts, and leaves images out, until the messages take at most
 * `tokens` or no more can go. Every call keeps its result, and a message that is not cut stays itself.
 */
export function shrunk(messages: readonly Message[], tokens: number): readonly Message[] {
  if (messagesTokens(messages) <= tokens) return messages
  const cut = (chars: number): Message[] => messages.map(message => capped(message, chars))
  let [fits, fails] = [leastChars, Math.ceil(tokens * 3)]
  while (fails - fits > fits / 50) {
    const chars = Math.floor((fits + fails) / 2)
    if (messagesTokens(cut(chars)) <= tokens) fits = chars
    else fails = chars
  }
  return cut(fits)
}

/** The message with no text or input field much longer than `chars`. */
export function capped(message: Message, chars: number): Message {
  const cut = <Part extends Content>(part: Part) => cappedPart(part, chars)
  if (message.role === 'tool') {
    const results = message.results.map(result => ({ ...result, content: result.content.map(cut) }))
    return { ...message, results }
  }
  if (message.role === 'user') {
    const content = message.content.map(cut)
    return content.every((part, at) => part === message.content[at])
      ? message
      : { ...message, content }
  }
  const content = message.content.map(part =>
    part.type === 'call' ? cappedCall(part, chars) : { ...part, text: shorter(part.text, chars) },
  )
  return { ...message, content }
}

function cappedPart(part: Content, chars: number): Content {
  if (part.type === 'image')
    return imageTokens(part) * 3 <= chars ? part : { type: 'text', text: '[… an image left out …]' }
  const text = shorter(part.text, chars)
  return text === part.text ? part : { ...part, text }
}

function cappedCall(call: CallPart, chars: number): CallPart {
  const fields = Object.entries(call.input).map(([name, value]) => {
    const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '')
    return [name, text.length > chars ? shorter(text, chars) : value]
  })
  return { ...call, input: Object.fromEntries(fields) }
}

/** The mark of a cut takes room too, so a text that is only just too long stays whole. */
function shorter(text: string, chars: number): string {
  const clipped = clip(text, chars)
  return clipped.length < text.length ? clipped : text
}

/** A text without as much of its middle as exceeds about `tokens`. */
export function within(text: string, tokens: number): string {
  let kept = text
  // Characters differ in size, so one cut may not be enough.
  for (let chars = text.length; textTokens(kept) > tokens && chars > 0; ) {
    chars = Math.floor((chars * tokens * 0.98) / textTokens(kept))
    kept = clip(text, Math.max(0, chars))
  }
  return kept
}
