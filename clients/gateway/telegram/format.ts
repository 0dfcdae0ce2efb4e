import type { InlineKeyboardMarkup, MessageEntity } from '@grammyjs/types'
import type { Outgoing, Span } from '../types.ts'

const maxChars = 4096
/** Telegram drops a message's entities past the hundredth. */
const maxEntities = 100
/**
 * What could begin a mention, command, tag, address or link, anywhere in a word. Telegram takes out
 * line separators and some marks before it looks, so those break nothing up.
 */
const linkable = /[@/#$].|.\.[\p{L}\p{N}\p{M}\p{Zl}\p{Zp}]/su

/** The fields of `sendMessage` and `editMessageText`. */
export interface Formatted {
  readonly text: string
  readonly entities: MessageEntity[]
  readonly link_preview_options: { readonly is_disabled: true }
  readonly reply_markup: InlineKeyboardMarkup
}

/** With no `parse_mode`, no text is markup, and none can fail to parse. */
export function format(message: Outgoing): Formatted {
  const { title, text: body, code, spans, note, buttons = [] } = message
  const all: Span[] = [
    { type: 'bold', text: title ?? '' },
    { type: 'text', text: title ? '\n' : '' },
    ...(spans ?? [{ type: code ? 'block' : 'text', text: body }]),
    { type: 'text', text: note ? `\n\n${note}` : '' },
  ]
  const text = all.map(span => span.text).join('')
  if (spans && text.length > maxChars) return format({ ...message, spans: undefined })
  const styled = entitiesOf(all, text)
  const needed = styled.filter(({ type }) => /^(code|pre|text_link)$/.test(type))
  const whole: MessageEntity[] = [{ type: 'pre', offset: 0, length: text.length }]
  return {
    text,
    entities: [styled, needed].find(({ length }) => length <= maxEntities) ?? whole,
    link_preview_options: { is_disabled: true },
    reply_markup: {
      inline_keyboard: buttons.map(({ label, data }) => [{ text: label, callback_data: data }]),
    },
  }
}

/**
 * Telegram finds mentions, commands and links by itself, anywhere except in code or a link. So each
 * word that could be one is marked as code, also if it runs over several styles.
 */
function entitiesOf(spans: readonly Span[], text: string): MessageEntity[] {
  const owners = spans.flatMap(span => Array<Span>(span.text.length).fill(span))
  const prose = spans
    .map(({ type, text }) => (/^(code|block|link)$/.test(type) ? ' '.repeat(text.length) : text))
    .join('')
  for (const { 0: word, index } of prose.matchAll(/[^ \t\n]+/g))
    if (linkable.test(word)) owners.fill({ type: 'code', text: word }, index, index + word.length)

  const starts = owners.flatMap((owner, at) => (owner === owners[at - 1] ? [] : at))
  return starts.flatMap((offset, index): MessageEntity | [] => {
    const { type, text: url, language } = owners[offset] as Span
    const place = { offset, length: (starts[index + 1] ?? text.length) - offset }
    if (type === 'text') return []
    if (type === 'block') return { type: 'pre', ...place, language }
    if (type === 'link') return { type: 'text_link', ...place, url }
    return { type: type === 'strike' ? 'strikethrough' : type, ...place }
  })
}
