import type { JsonObject } from 'taploop'
import { isSecret, sha256 } from '../checks.ts'
import type {
  ChannelHost,
  Incoming,
  IncomingFile,
  WebhookRequest,
  WebhookResponse,
} from '../types.ts'

/** Feishu tries an event again for a little over seven hours, and a card's callback never. */
const maxAgeMs = { event: 8 * 3_600_000, press: 300_000 }

/** What tells Feishu's requests from anybody else's. */
export interface Keys {
  readonly encryptKey: string
  readonly verificationToken: string
  decrypt(text: string): string
}

/** The body of `im.message.receive_v1`. */
export interface MessageEvent {
  readonly sender: { readonly sender_type: string; readonly sender_id?: { open_id?: string } }
  readonly message: {
    readonly message_id: string
    readonly chat_id: string
    readonly chat_type: string
    readonly thread_id?: string
    readonly parent_id?: string
    readonly message_type: string
    readonly content: string
    readonly mentions?: readonly { key: string; name: string; id: { open_id?: string } }[]
  }
}

/** The body of `card.action.trigger`. */
export interface PressEvent {
  readonly operator: { readonly open_id: string }
  readonly action: { readonly value?: { readonly data?: unknown } }
  readonly context: { readonly open_chat_id: string }
}

interface Envelope {
  readonly type?: string
  readonly token?: string
  readonly challenge?: string
  readonly header?: Readonly<Record<'event_id' | 'event_type' | 'create_time' | 'token', string>>
  readonly event?: unknown
}

/** Verifies, decrypts and acts on an event or a card's callback. `me` is the bot's `open_id`. */
export async function receive(
  { headers, body }: WebhookRequest,
  keys: Keys,
  host: ChannelHost,
  me: string,
): Promise<WebhookResponse> {
  const { type, token, challenge, header, event } = opened(body, keys) ?? {}
  // The check of the address is the one request that Feishu does not sign.
  if (type === 'url_verification' && isSecret(token, keys.verificationToken))
    return { status: 200, body: { challenge: String(challenge) } }
  // The SDK's own check is over the body as it would write it, and does not take constant time.
  const stamp = `${headers['x-lark-request-timestamp']}${headers['x-lark-request-nonce']}`
  const isSigned = isSecret(headers['x-lark-signature'], sha256(stamp, keys.encryptKey, body))
  if (!isSigned || !header || !isSecret(header.token, keys.verificationToken))
    return { status: 401 }

  const isPress = header.event_type === 'card.action.trigger'
  // It is in milliseconds for an event, and in microseconds for a callback.
  const age = Date.now() - Number(String(header.create_time).slice(0, 13))
  if (!(Math.abs(age) <= maxAgeMs[isPress ? 'press' : 'event'])) return { status: 400 }

  if (isPress)
    return { status: 200, body: await onPress(header.event_id, event as PressEvent, host) }
  if (header.event_type === 'im.message.receive_v1')
    await onMessage(event as MessageEvent, host, me)
  return { status: 200 }
}

/** Hands a press over, and gives the callback's answer. */
export async function onPress(
  id: string,
  event: PressEvent,
  host: ChannelHost,
): Promise<JsonObject> {
  const { operator, action, context } = event
  const from = { id, chat: context.open_chat_id, user: operator.open_id }
  const content = await host.press({ ...from, data: String(action.value?.data) })
  return { toast: { type: 'info', content } }
}

/** Hands a message over, if it is a person's to the bot. */
export async function onMessage(event: MessageEvent, host: ChannelHost, me: string): Promise<void> {
  const incoming = incomingOf(event, me)
  if (incoming) await host.message(incoming)
}

/** Every failure looks the same, or the answers would help to decrypt a recorded event. */
function opened(body: Buffer, { decrypt }: Keys): Envelope | undefined {
  try {
    return JSON.parse(decrypt(JSON.parse(body.toString()).encrypt))
  } catch {
    return undefined
  }
}

function incomingOf({ sender, message }: MessageEvent, me: string): Incoming | undefined {
  const { mentions = [] } = message
  const user = sender.sender_id?.open_id
  const group = message.chat_type !== 'p2p'
  if (sender.sender_type !== 'user' || !user) return undefined
  if (group && !mentions.some(({ id }) => id.open_id === me)) return undefined
  const named = (key: string): string => {
    const mention = mentions.find(each => each.key === key)
    return mention?.id.open_id === me ? '' : (mention?.name ?? key)
  }
  const { text, files } = contentOf(message)
  return {
    // An event that is delivered again may have a new `event_id`, but this stays.
    id: message.message_id,
    chat: message.chat_id,
    thread: message.thread_id || undefined,
    group,
    user,
    repliesTo: message.parent_id || undefined,
    text: text?.replace(/@_user_\d+/g, named).trim(),
    files,
  }
}

/** The client sends a list, a block of code or text with pictures as a `post`: rows of pieces. */
function contentOf(message: MessageEvent['message']): Pick<Incoming, 'text' | 'files'> {
  const { message_id, message_type: type } = message
  if (!/^(text|image|file|post)$/.test(type)) return {}
  const content = JSON.parse(message.content)
  const fileOf = (kind: string, key: string, name = kind): IncomingFile => ({
    id: `${message_id} ${kind} ${key}`,
    name,
  })
  if (type === 'text') return { text: content.text }
  if (type === 'image') return { files: [fileOf(type, content.image_key)] }
  if (type === 'file') return { files: [fileOf(type, content.file_key, content.file_name)] }
  type Piece = Partial<Record<'tag' | 'text' | 'href' | 'user_id' | 'image_key', string>>
  const { title, content: rows }: { title?: string; content: Piece[][] } = content
  const files: IncomingFile[] = []
  const wordsOf = ({ tag, text, href, user_id, image_key = '' }: Piece): string => {
    if (tag === 'img') {
      const name = `image-${files.length + 1}`
      files.push(fileOf('image', image_key, name))
      return `[${name}]`
    }
    if (tag === 'code_block') return `\`\`\`\n${text}\n\`\`\``
    if (tag === 'a' && href !== text) return `${text} (${href})`
    return text ?? user_id ?? `[${tag} left out]`
  }
  return { text: [title, ...rows.map(row => row.map(wordsOf).join(''))].join('\n'), files }
}
