import { escapeControls, truncate } from '../../common/wording/index.ts'
import { splitSections } from '../markdown/sections.ts'
import type { Outgoing } from '../types.ts'
import type { Chat } from './chat.ts'
import { type Post, randomName } from './state.ts'

/** The room for a message's text. */
export function roomIn(chat: Chat): number {
  return chat.runner.entry.channel.limits.maxChars
}

/** Adds a message to those that go out. */
export function post(
  chat: Chat,
  message: Outgoing,
  more?: Pick<Post, 'notice' | 'sections'>,
): Post {
  const added = { key: randomName(), message, unsent: true, replyTo: chat.state.replyTo, ...more }
  chat.state.posts.push(added)
  chat.changed()
  return added
}

/** The post with this key, if it is still kept. */
export function find(chat: Chat, key: string | undefined): Post | undefined {
  return chat.state.posts.find(each => each.key === key)
}

/** Changes fields of a message, whether or not it has gone out. */
export function revise(chat: Chat, target: Post | undefined, fields: Partial<Outgoing>): void {
  if (!target) return
  target.message = { ...target.message, ...fields }
  target.unsent = true
  chat.changed()
}

/** Says something in the gateway's own voice. Notices that wait together share a message. */
export function tell(chat: Chat, words: string): void {
  const text = truncate(words, roomIn(chat))
  const last = chat.state.posts.at(-1)
  const joined = `${last?.message.text}\n${text}`
  if (last?.notice && !last.tried && joined.length <= roomIn(chat))
    revise(chat, last, { text: joined })
  else post(chat, { text }, { notice: true })
}

/** Adds to the reply that is streaming, which goes on in a new message when one is full. */
export function stream(chat: Chat, words: string, markdown = false): void {
  const { turn } = chat.state
  const open = find(chat, turn.reply)
  // The two halves of a CRLF can come in different deltas.
  const escaped = escapeControls(words.replaceAll('\r', ''))
  const added = open ? escaped : escaped.replace(/^\s*\n/, '')
  const before = open?.message.text ?? ''
  const start = before.length
  // A withdrawal may have taken the text of the last ones.
  const earlier = (open?.sections ?? []).filter(section => section.start < start)
  const goesOn = earlier.at(-1)?.markdown === markdown && (!markdown || !!turn.streamed)
  const sections = goesOn ? earlier : [...earlier, { start, markdown }]
  turn.streamed = (turn.streamed ?? 0) + added.length
  for (const [index, part] of splitSections(
    { text: before + added, sections },
    roomIn(chat),
  ).entries()) {
    const { text, ...more } = part
    if (open && index === 0) revise(chat, Object.assign(open, more), { text })
    // No platform takes a message that is blank.
    else turn.reply = text.trim() ? post(chat, { text }, more).key : undefined
  }
}
