import { isDeepStrictEqual } from 'node:util'
import { startPlatform } from './platform.ts'

export const token = '4242:dummy-telegram-token'
const me = {
  id: 4242,
  is_bot: true,
  first_name: 'Bot',
  username: 'loop_bot',
  can_join_groups: true,
}
/** What Telegram turns into a mention, a command or a link, outside code. */
const linked = /(?<!\w)@\w{3,}|(?<![\w/])\/\w+|\w+:\/\/\S+|\w+\.(com|org|me)\b/g

const entitiesIn = (text = '') =>
  [...text.matchAll(/^\/\w+(@\w+)?|@\w+/g)].map(({ 0: word, index }) => ({
    type: word.startsWith('/') ? 'bot_command' : 'mention',
    offset: index,
    length: word.length,
  }))

const ok = result => [200, { ok: true, result }]
const refusal = (error_code, description, parameters) => [
  error_code,
  { ok: false, error_code, description, parameters },
]

/** Why a message would be refused, or would do harm. */
export function problemWith({
  text,
  entities = [],
  parse_mode,
  link_preview_options,
  reply_markup,
}) {
  if (!text.trim() || text.length > 4096 || !text.isWellFormed()) return 'the text is unfit'
  if (parse_mode || !link_preview_options?.is_disabled) return 'markup or a preview is on'
  if (entities.some(({ offset, length }) => length < 1 || offset + length > text.length))
    return 'an entity is out of bounds'
  if (reply_markup.inline_keyboard.flat().some(each => Buffer.byteLength(each.callback_data) > 64))
    return 'BUTTON_DATA_INVALID'
  if (
    entities.some(({ offset, length, url }) => url && url !== text.slice(offset, offset + length))
  )
    return 'a link hides its address'
  const code = entities.slice(0, 100).filter(({ type }) => /^(code|pre|text_link)$/.test(type))
  const live = [...text.matchAll(linked)].find(
    ({ index }) => !code.some(({ offset, length }) => offset <= index && index < offset + length),
  )
  return live && `${live[0]} would be linked`
}

/**
 * The Bot API, with its limits. A private chat has its user's id, and a group a negative one. With
 * `privacy`, the bot gets of a group only service messages, replies to it and commands that name it.
 */
export async function telegramEmulator({ privacy = false } = {}) {
  let updates = []
  let ids = 0
  let pushing = Promise.resolve()
  const toasts = new Map()

  function write(body, message) {
    const chat = String(body.chat_id)
    const group = chat.startsWith('-') ? [[`group ${chat}`, 20, 60_000]] : []
    const wait = it.throttle(chat, [['all', 30, 1000], [chat, 1, 1000], ...group])
    if (wait) return refusal(429, `Too Many Requests: retry after ${wait}`, { retry_after: wait })
    const problem = problemWith(body)
    if (problem) it.violations.push(problem)
    if (problem || !message) return refusal(400, `Bad Request: ${problem ?? 'message not found'}`)
    const buttons = body.reply_markup.inline_keyboard
      .flat()
      .map(({ text, callback_data }) => ({ label: text, data: callback_data }))
    const styled = body.entities.map(({ type, offset, length }) => [
      type,
      body.text.slice(offset, offset + length),
    ])
    if (
      isDeepStrictEqual(
        [message.text, message.buttons, message.styled],
        [body.text, buttons, styled],
      )
    )
      return refusal(400, 'Bad Request: message is not modified')
    if (!it.messages.includes(message)) it.messages.push(message)
    Object.assign(message, { text: body.text, styled, buttons, edits: message.edits + 1 })
    return it.done(ok({ message_id: message.id }))
  }

  const methods = {
    getMe: () => ok({ ...me, can_read_all_group_messages: !privacy }),
    getFile: ({ file_id }) =>
      it.files.has(file_id)
        ? ok({ file_path: `documents/${file_id}` })
        : refusal(400, 'Bad Request: invalid file_id'),
    deleteWebhook: () => ok(delete it.webhook),
    setWebhook: body => ok(!!Object.assign(it, { webhook: body })),
    async getUpdates({ offset = 0 }) {
      updates = updates.filter(({ update_id }) => update_id >= offset)
      it.changed()
      await it.until(() => updates.length > 0)
      return ok(updates.slice(0, 100))
    },
    sendMessage: body =>
      write(body, {
        id: ++ids,
        chat: String(body.chat_id),
        thread: body.message_thread_id,
        replyTo: body.reply_parameters?.message_id,
        edits: -1,
      }),
    editMessageText: body =>
      write(
        body,
        it.in(body.chat_id).find(({ id }) => id === body.message_id),
      ),
    answerCallbackQuery({ callback_query_id, text }) {
      toasts.set(callback_query_id, text)
      it.changed()
      return ok(true)
    },
  }
  const it = await startPlatform(async ({ url }, body) => {
    if (url.startsWith(`/bot${token}/`)) return methods[url.split('/')[2]](body)
    if (!url.startsWith(`/file/bot${token}/documents/`)) return refusal(401, 'Unauthorized')
    const bytes = it.files.get(url.split('/').at(-1))
    return bytes && [200, bytes]
  })

  /** Resolves when the bot has acknowledged it. */
  function deliver(fields) {
    const update = { update_id: ++ids, ...fields }
    if (it.webhook) {
      const headers = { 'x-telegram-bot-api-secret-token': it.webhook.secret_token }
      pushing = pushing.then(() => it.push(() => it.webhook.url, JSON.stringify(update), headers))
      return pushing
    }
    updates.push(update)
    it.changed()
    return it.until(() => !updates.includes(update))
  }

  return Object.assign(it, {
    chatOf: user => user,
    newId: () => ++ids,
    say(user, text, { chat = user, id = ++ids, ...more } = {}) {
      const entities = entitiesIn(text)
      const from = { id: Number(user), is_bot: false, first_name: `User ${user}` }
      const where = { id: Number(chat), type: chat === user ? 'private' : 'supergroup' }
      const isMeant =
        more.new_chat_members ||
        more.reply_to_message?.from.id === me.id ||
        /^\/\w+@loop_bot\b/.test(text)
      if (privacy && chat !== user && !isMeant) return undefined
      return deliver({ message: { message_id: id, from, chat: where, text, entities, ...more } })
    },
    /** Sends a file, or with no name a photo. Without `bytes`, its download breaks off. */
    sendFile(user, name, bytes, { caption, size = bytes?.length, ...more } = {}) {
      const file = { file_id: `file${++ids}`, file_name: name, file_size: size }
      it.files.set(file.file_id, bytes)
      const kind = name ? { document: file } : { photo: [{ file_id: 'thumbnail' }, file] }
      const caption_entities = entitiesIn(caption)
      return it.say(user, undefined, {
        ...kind,
        entities: undefined,
        caption,
        caption_entities,
        ...more,
      })
    },
    /** Gives the words that the person is shown. */
    async press(user, { id: message_id, chat }, { data }) {
      const id = String(++ids)
      const message = { message_id, chat: { id: Number(chat) } }
      await deliver({ callback_query: { id, from: { id: Number(user) }, message, data } })
      return it.until(() => toasts.get(id))
    },
  })
}
