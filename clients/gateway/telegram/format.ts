import type { InlineKeyboardMarkup, MessageEntity } from '@grammyjs/types'
import type { Outgoing } from '../types.ts'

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

/**
 * With no `parse_mode`, no text is markup. But Telegram finds mentions, commands and links by itself,
 * anywhere except in code, so each word that could be one is marked as code.
 */
export function format({ title, text: body, code, note, buttons = [] }: Outgoing): Formatted {
  const head = title ? `${title}\n` : ''
  const text = head + body + (note ? `\n\n${note}` : '')
  const entities: MessageEntity[] = [
    ...(title && !linkable.test(title)
      ? [{ type: 'bold', offset: 0, length: title.length } as const]
      : unlinked(head, 0)),
    ...(code
      ? [{ type: 'pre', offset: head.length, length: body.length } as const]
      : unlinked(body, head.length)),
    ...unlinked(text.slice(head.length + body.length), head.length + body.length),
  ]
  return {
    text,
    entities:
      entities.length > maxEntities ? [{ type: 'pre', offset: 0, length: text.length }] : entities,
    link_preview_options: { is_disabled: true },
    reply_markup: {
      inline_keyboard: buttons.map(({ label, data }) => [{ text: label, callback_data: data }]),
    },
  }
}

function unlinked(text: string, start: number): MessageEntity[] {
  return [...text.matchAll(/[^ \t\n]+/g)]
    .filter(([word]) => linkable.test(word))
    .map(({ 0: word, index }) => ({ type: 'code', offset: start + index, length: word.length }))
}
