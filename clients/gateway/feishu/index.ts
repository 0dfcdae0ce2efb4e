import { addAbortSignal, type Readable } from 'node:stream'
import { json } from 'node:stream/consumers'
import { AESCipher, Client, DefaultCache, defaultHttpInstance } from '@larksuiteoapi/node-sdk'
import { objectSchema } from 'taploop/kit'
import { apiRoot, checkOptions, filled, wrongOptions } from '../checks.ts'
import type { FeishuOptions } from '../feishu.ts'
import type { Channel, ChannelFailure, ChannelHost } from '../types.ts'
import { cardOf } from './card.ts'
import { stayConnected } from './connection.ts'
import { type Keys, receive } from './events.ts'
import { proxyAgent, routeRequests } from './proxy.ts'

/** The body of every answer. A failure can come with HTTP's 200. */
interface Answer {
  readonly code?: number
  readonly msg?: string
  readonly data?: { readonly message_id?: string }
  /** Of a download, in place of a body. */
  readonly stream?: Readable
  readonly bot?: { readonly open_id?: string }
}

interface HttpFailure extends Error {
  readonly response?: { status: number; headers: Record<string, string>; data?: Answer }
}

const fields = ['appId', 'appSecret', 'encryptKey', 'verificationToken', 'baseUrl']
const schema = objectSchema(
  Object.fromEntries(fields.map(key => [key, filled])),
  'appId',
  'appSecret',
)
/** The app's limit, and a chat's or a message's. */
const tooFast = [99991400, 230020]
const badToken = [99991661, 99991663]
const timeout = 30_000

/** The keys of the webhook, if the options choose that. */
function keysOf({ appId, encryptKey, verificationToken }: FeishuOptions): Keys | undefined {
  if (encryptKey && verificationToken) {
    const cipher = new AESCipher(encryptKey)
    return { encryptKey, verificationToken, decrypt: text => cipher.decrypt(text) }
  }
  if (encryptKey || verificationToken)
    throw wrongOptions(
      'Feishu',
      'a webhook needs both "encryptKey" and "verificationToken", and the long connection neither',
    )
  // With any other, the SDK would neither connect nor report it.
  if (/^cli_[\da-fA-F]{16}$/.test(appId)) return undefined
  throw wrongOptions('Feishu', '"appId" must be as the console shows it: cli_ and 16 hex digits')
}

/** A Feishu or Lark bot. Events and callbacks come over its long connection, or to `/channels/NAME`. */
export async function feishu(options: FeishuOptions): Promise<Channel> {
  checkOptions('Feishu', schema, options)
  const { appId, appSecret, baseUrl = 'https://open.feishu.cn' } = options
  const domain = apiRoot('Feishu', baseUrl)
  // The SDK gives its own requests no time limit, and would log failed ones with their secrets.
  defaultHttpInstance.defaults.timeout = timeout
  routeRequests()
  const quiet = (): void => {}
  const logger = { error: quiet, warn: quiet, info: quiet, debug: quiet, trace: quiet }
  const app = { appId, appSecret, domain, logger }
  const connect = () => new Client({ ...app, cache: new DefaultCache() })
  let client = connect()
  const keys = keysOf(options)
  let joined: { readonly host: ChannelHost; readonly me: string } | undefined

  /** Throws a new error, since the SDK's own hold the request, and with it the token. */
  async function checked(request: Promise<Answer>): Promise<Answer> {
    const outcome = await request.then(
      data => ({ data, status: 200, headers: {} as Record<string, string> }),
      (error: HttpFailure) => {
        if (error.response) return error.response
        // With no code it is not the network's: the app's id or secret was refused.
        const permanent = !joined && !('code' in error)
        throw Object.assign(new Error(error.message), { permanent })
      },
    )
    const { status, headers, data = {} } = outcome
    const { code = -1, msg = 'no reason given' } = data
    if (code === 0) return data
    const isLimited = status === 429 || tooFast.includes(code)
    if (badToken.includes(code)) client = connect()
    const failure: ChannelFailure = {
      retryMs: isLimited ? (Number(headers['x-ogw-ratelimit-reset']) || 1) * 1000 : undefined,
      // The codes from 230000 are about one message or chat. Others are the operator's to repair.
      permanent: !isLimited && status < 500 && (!joined || Math.floor(code / 10_000) === 23),
    }
    throw Object.assign(new Error(`Feishu answered ${status}, code ${code}: ${msg}`), failure)
  }

  return {
    // A card has 30 KB, a chat takes 5 calls a second, and an app 1,000 a minute.
    limits: { maxChars: 4000, chatMs: 500, groupMs: 500, perSecond: 16 },
    idempotent: true,

    async start(host) {
      const { bot } = await checked(
        client.request({ method: 'GET', url: '/open-apis/bot/v3/info' }),
      )
      if (!bot?.open_id) throw new Error('The app has no bot. Add one in the developer console.')
      if (!keys)
        await stayConnected(
          { ...app, agent: await proxyAgent(domain, 'tunnel') },
          host,
          bot.open_id,
        )
      joined = { host, me: bot.open_id }
    },

    ...(keys && {
      webhook: async request =>
        joined ? receive(request, keys, joined.host, joined.me) : { status: 503 },
    }),

    async download({ id }, signal) {
      const [message_id = '', type = '', file_key = ''] = id.split(' ')
      const request = client.im.messageResource
        .get({ path: { message_id, file_key }, params: { type } })
        .then(
          file => ({ code: 0, stream: file.getReadableStream() }),
          async (error: HttpFailure) => {
            // The body of a refusal is a stream too.
            const { response } = error
            if (response)
              response.data = (await json(response.data as Readable).catch(() => ({}))) as Answer
            throw error
          },
        )
      return addAbortSignal(signal, (await checked(request)).stream as Readable)
    },

    async send({ chat, thread }, message, { key, replyTo }) {
      const data = { msg_type: 'interactive', content: cardOf(message), uuid: key }
      const request = replyTo
        ? client.im.message.reply({
            path: { message_id: replyTo },
            data: { ...data, reply_in_thread: !!thread },
          })
        : client.im.message.create({
            params: { receive_id_type: 'chat_id' },
            data: { ...data, receive_id: chat },
          })
      const id = (await checked(request)).data?.message_id
      if (!id) throw new Error('Feishu gave the message no id.')
      return id
    },

    async edit(_to, message_id, message) {
      const data = { content: cardOf(message) }
      await checked(client.im.message.patch({ path: { message_id }, data }))
    },
  }
}
