import type { Message, UserFromGetMe } from '@grammyjs/types'
import type { Incoming, IncomingFile } from '../types.ts'

/** What a person can send and is not read. Other messages, such as of a pin, are Telegram's own. */
const unread = /^(audio|caption|contact|location|poll|sticker|story|video|video_note|voice)$/
const maxAlbumParts = 1000

/**
 * Gives what people have said to the bot with each message. In a group, only one part of an album
 * has the caption that addresses the bot, and it may be the last. So the latest parts are kept.
 */
export function messageReader(): (message: Message, me: UserFromGetMe) => Incoming[] {
  const parts: { readonly incoming: Incoming; isAddressed: boolean }[] = []
  return (message, me) => {
    const part = partOf(message, me)
    if (!part) return []
    const { album, chat, user, group } = part.incoming
    if (!album || !group) return part.isAddressed ? [part.incoming] : []
    if (parts.push(part) > maxAlbumParts) parts.shift()
    const own = parts.filter(
      ({ incoming }) =>
        incoming.album === album && incoming.chat === chat && incoming.user === user,
    )
    // Those that were handed over before count as duplicates.
    return own.some(({ isAddressed }) => isAddressed) ? own.map(({ incoming }) => incoming) : []
  }
}

function partOf(
  message: Message,
  me: UserFromGetMe,
): { incoming: Incoming; isAddressed: boolean } | undefined {
  const { from, chat, reply_to_message: quoted } = message
  // With `sender_chat`, `from` is a stand-in that many people share.
  if (!from || from.is_bot || message.sender_chat) return undefined
  const group = chat.type !== 'private'
  const forwarded = !!(message.forward_origin ?? message.via_bot)
  // Whoever adds the bot gets its help, which says what privacy mode withholds.
  const isAdded =
    !me.can_read_all_group_messages && message.new_chat_members?.some(({ id }) => id === me.id)
  const own = isAdded ? '/start' : forwarded ? undefined : withoutName(message, me)
  // In a topic, every message counts as a reply to the one that opened it.
  const isReply = quoted?.from?.id === me.id && !quoted.forum_topic_created
  const files = filesOf(message)
  const isRead = isAdded || message.text !== undefined || files.length > 0
  if (!isRead && !Object.keys(message).some(key => unread.test(key))) return undefined
  const incoming = {
    id: String(message.message_id),
    chat: String(chat.id),
    thread: message.is_topic_message ? String(message.message_thread_id) : undefined,
    group,
    user: String(from.id),
    name: [from.first_name, from.last_name, from.username && `(@${from.username})`]
      .filter(Boolean)
      .join(' '),
    text: isRead ? (own ?? message.text ?? message.caption) : undefined,
    files,
    album: message.media_group_id,
    forwarded,
    repliesTo: isReply ? String(quoted.message_id) : undefined,
  }
  return { incoming, isAddressed: !group || own !== undefined || isReply }
}

/** A photo comes in several sizes, the largest last. */
function filesOf({ photo, document }: Message): IncomingFile[] {
  const file = document ?? photo?.at(-1)
  const name = document ? (document.file_name ?? 'file') : 'photo.jpg'
  return file ? [{ id: file.file_id, name, size: file.file_size }] : []
}

/** The text less the bot's name, if it mentions the bot or gives it a command by name. */
function withoutName(message: Message, me: UserFromGetMe): string | undefined {
  const { text = message.caption, entities = message.caption_entities ?? [] } = message
  const name = `@${me.username}`.toLowerCase()
  for (const { type, offset, length } of entities) {
    const end = offset + length
    const isNamed = text?.slice(offset, end).toLowerCase().endsWith(name)
    if (text && isNamed && (type === 'mention' || type === 'bot_command'))
      return (text.slice(0, end - name.length) + text.slice(end)).trim()
  }
  return undefined
}
