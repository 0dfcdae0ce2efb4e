import type { Update, UserFromGetMe } from '@grammyjs/types'
import { objectSchema } from 'taploop/kit'
import { apiRoot, checkOptions, filled, isSecret, sha256, wrongOptions } from '../checks.ts'
import type { Channel, ChannelFailure, ChannelHost } from '../types.ts'
import { backOff, pause } from '../waits.ts'
import { type BotApiError, botApi, botFile } from './api.ts'
import { format } from './format.ts'
import { messageReader } from './updates.ts'

/** Options of `telegram`. */
export interface TelegramOptions {
  /** From BotFather. */
  readonly token: string
  /** The public address of this channel's `/channels/NAME`. Default: none, and the bot polls. */
  readonly webhookUrl?: string
  /** A Bot API server of your own. Default: `https://api.telegram.org`. */
  readonly baseUrl?: string
}

const schema = objectSchema({ token: filled, webhookUrl: filled, baseUrl: filled }, 'token')
const allowed_updates = ['message', 'callback_query'] as const
const pollSeconds = 25
const privacyAdvice =
  "The bot's privacy mode is on, so in a group Telegram passes on replies to it, but not mentions of it. Make the bot an admin of the group. Or have its owner send /setprivacy to @BotFather and choose Disable, then remove the bot from the group and add it again."

/** A Telegram bot. */
export async function telegram(options: TelegramOptions): Promise<Channel> {
  checkOptions('Telegram', schema, options)
  const { token, webhookUrl, baseUrl = 'https://api.telegram.org' } = options
  if (!/^\d+:[\w-]+$/.test(token))
    throw wrongOptions('Telegram', '"token" must be as BotFather gave it, such as 123456:ABC-def')
  const root = apiRoot('Telegram', baseUrl)
  const api = botApi(root, token, (pollSeconds + 10) * 1000)
  // The same after a restart, so that updates which are on their way then still pass.
  const secret = sha256('webhook ', token)
  const read = messageReader()
  let joined: { readonly host: ChannelHost; readonly me: UserFromGetMe } | undefined

  function fail(error: BotApiError): never {
    const { status, retryAfterSeconds = 1 } = error
    const failure: ChannelFailure = {
      retryMs: status === 429 ? retryAfterSeconds * 1000 : undefined,
      // A token that stops working is mended by the operator, and what waits must outlast that.
      permanent: joined ? status === 400 || status === 403 : [400, 401, 404].includes(status),
    }
    throw Object.assign(error, failure)
  }

  async function take({ message, callback_query: query }: Update): Promise<void> {
    if (!joined) return
    if (message) await Promise.all(read(message, joined.me).map(joined.host.message))
    if (!query?.message) return
    const { id, from, data = '' } = query
    const chat = String(query.message.chat.id)
    // Not awaited: nothing of a press outlives its turn, and a slow one would hold everybody up.
    joined.host
      .press({ id, chat, user: String(from.id), data })
      .then(text => api('answerCallbackQuery', { callback_query_id: id, text }))
      .catch(() => {})
  }

  /** Asking for the next updates acknowledges the last ones, so those are stored first. */
  async function poll({ signal, report }: ChannelHost): Promise<void> {
    let offset: number | undefined
    for (let failures = 0; !signal.aborted; ) {
      try {
        const asked = { offset, timeout: pollSeconds, allowed_updates }
        const updates = await api('getUpdates', asked, signal).catch(fail)
        await Promise.all(updates.map(take))
        const last = updates.at(-1)
        // After a quiet week ids start anew, perhaps lower, so an offset is used only once.
        offset = last && last.update_id + 1
        failures = 0
        report(undefined)
      } catch (error) {
        report(error)
        await pause((error as ChannelFailure).retryMs ?? backOff(failures++), signal)
      }
    }
  }

  return {
    // Of 4,096 characters, the rest is for a title and a note.
    limits: { maxChars: 3000, chatMs: 1000, groupMs: 3000, perSecond: 30 },

    get groupAdvice() {
      const me = joined?.me
      return me?.can_join_groups && !me.can_read_all_group_messages ? privacyAdvice : undefined
    },

    async start(host) {
      const me = await api('getMe', {}, host.signal).catch(fail)
      const chosen = webhookUrl
        ? api('setWebhook', {
            url: webhookUrl,
            secret_token: secret,
            allowed_updates,
            max_connections: 1,
          })
        : api('deleteWebhook', {})
      await chosen.catch(fail)
      joined = { host, me }
      if (!webhookUrl) void poll(host)
    },

    ...(webhookUrl && {
      async webhook({ headers, body }) {
        if (!isSecret(headers['x-telegram-bot-api-secret-token'], secret)) return { status: 401 }
        await take(JSON.parse(body.toString()))
        return { status: 200 }
      },
    }),

    async send({ chat, thread }, message, { replyTo }) {
      const place = {
        chat_id: chat,
        message_thread_id: thread ? Number(thread) : undefined,
        reply_parameters: replyTo
          ? { message_id: Number(replyTo), allow_sending_without_reply: true }
          : undefined,
      }
      const sent = await api('sendMessage', { ...format(message), ...place }).catch(fail)
      return String(sent.message_id)
    },

    async download({ id }, signal) {
      const { file_path = '' } = await api('getFile', { file_id: id }, signal).catch(fail)
      return botFile(root, token, file_path, signal)
    },

    async edit({ chat }, id, message) {
      const place = { chat_id: chat, message_id: Number(id) }
      await api('editMessageText', { ...format(message), ...place }).catch(error => {
        if (!/message is not modified/.test(error.message)) fail(error)
      })
    },
  }
}
