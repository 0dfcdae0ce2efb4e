import { createCipheriv, createHash, randomBytes, randomUUID } from 'node:crypto'
import MarkdownIt from 'markdown-it'
import { longConnection } from './feishu-connection.ts'
import { startPlatform } from './platform.ts'

export const app = { appId: 'cli_00000000000000aa', appSecret: 'dummy-app-secret' }
export const keys = {
  encryptKey: 'dummy-encrypt-key',
  verificationToken: 'dummy-verification-token',
}
const sha256 = text => createHash('sha256').update(text).digest()

/** The body and headers of a request from Feishu. Its JSON is spaced as `JSON.stringify` would not. */
export function sealed(payload, key = keys.encryptKey) {
  const iv = randomBytes(16)
  const cipher = createCipheriv('aes-256-cbc', sha256(key), iv)
  const bytes = Buffer.concat([iv, cipher.update(JSON.stringify(payload)), cipher.final()])
  const body = `{"encrypt": "${bytes.toString('base64')}"}`
  const [timestamp, nonce] = [String(Math.floor(Date.now() / 1000)), randomUUID()]
  const headers = {
    'x-lark-request-timestamp': timestamp,
    'x-lark-request-nonce': nonce,
    'x-lark-signature': sha256(timestamp + nonce + key + body).toString('hex'),
  }
  return { body, headers }
}

export function envelope(event_type, event, header) {
  const create_time = `${Date.now()}${event_type === 'card.action.trigger' ? '000' : ''}`
  const fields = { event_id: randomUUID(), event_type, create_time, token: keys.verificationToken }
  return { schema: '2.0', header: { ...fields, ...header }, event }
}

const commonMark = new MarkdownIt({ html: true })

/** A card's element as people see it. Feishu reads CommonMark, with tags of its own. */
export function rendered({ tag, text, content }) {
  if (tag !== 'markdown')
    return { text: text.content, styled: [], isSafe: text.tag === 'plain_text' }
  const seen = { text: '', styled: [], isSafe: true }
  const open = []
  for (const token of commonMark.parse(content, {}).flatMap(each => each.children ?? each)) {
    const { type, nesting } = token
    if (/^(strong|em|s|link)_/.test(type)) {
      if (nesting > 0) open.push([seen.text.length, token.attrGet('href')])
      else {
        const [start, href] = open.pop()
        seen.styled.push([token.tag, seen.text.slice(start)])
        if (href && href !== commonMark.normalizeLink(seen.text.slice(start))) seen.isSafe = false
      }
    } else if (/^(text|code_inline|fence)$/.test(type)) {
      const words = token.content.replace(type === 'fence' ? /\n$/ : /^$/, '')
      seen.text += words
      if (type !== 'text') seen.styled.push([type, words])
    } else if (token.content === '<br>') seen.text += '\n'
    else if (!type.startsWith('paragraph')) seen.isSafe = false
  }
  return seen
}

/** The Open API, with its limits. It pushes over the long connection, or to a test's `callbackUrl`. */
export async function feishuEmulator() {
  const heard = new Map()
  const byUuid = new Map()

  function write(content, message, uuid) {
    if (!message) return [400, { code: 230011, msg: 'The message was withdrawn.' }]
    const limits = [
      ['second', 50, 1000],
      ['minute', 1000, 60_000],
      [message.chat, 5, 1000],
    ]
    const wait = it.throttle(message.chat, limits)
    if (wait) return [429, { code: 99991400, msg: 'Too fast.' }, { 'x-ogw-ratelimit-reset': wait }]
    if (byUuid.has(uuid)) return [200, { code: 0, data: { message_id: byUuid.get(uuid) } }]
    const { config, header, body } = JSON.parse(content)
    if (
      Buffer.byteLength(JSON.stringify(content)) > 30_000 ||
      !config.update_multi ||
      uuid?.length > 50
    )
      it.violations.push('the card is unfit')
    const shown = [...(header ? [{ text: header.title }] : []), ...body.elements]
      .filter(({ tag }) => tag !== 'hr')
      .map(element => ({ ...rendered(element), tag: element.tag }))
    if (!shown.every(({ isSafe }) => isSafe)) it.violations.push('the card has foreign markup')
    Object.assign(message, {
      text: shown.flatMap(({ tag, text }) => (tag === 'button' ? [] : text)).join('\n'),
      styled: shown.flatMap(({ styled }) => styled),
      buttons: body.elements
        .filter(({ tag }) => tag === 'button')
        .map(({ text, behaviors }) => ({ label: text.content, value: behaviors[0].value })),
      edits: message.edits + 1,
    })
    if (!it.messages.includes(message)) it.messages.push(message)
    if (uuid) byUuid.set(uuid, message.id)
    return it.done([200, { code: 0, data: { message_id: message.id } }])
  }

  const it = await startPlatform(async ({ method, url, headers }, body) => {
    if (url === '/callback/ws/endpoint')
      return body.AppSecret === app.appSecret && !it.isFull
        ? [200, { code: 0, data: connection.endpoint }]
        : [200, { code: 1000040350, msg: 'too many connections', data: {} }]
    if (url === '/open-apis/auth/v3/tenant_access_token/internal')
      return body.app_secret === app.appSecret
        ? [200, { code: 0, tenant_access_token: it.accessToken, expire: 7200 }]
        : [200, { code: 10014, msg: 'app secret invalid' }]
    if (headers.authorization !== `Bearer ${it.accessToken}`)
      return [400, { code: 99991663, msg: 'Invalid access token.' }]
    if (url === '/open-apis/bot/v3/info') return [200, { code: 0, bot: { open_id: 'ou_bot' } }]
    const [, key, type] = /\/resources\/((image|file)[\w-]+)\?type=\2$/.exec(url) ?? []
    if (url.includes('/resources/'))
      return type && it.files.get(key)
        ? [200, it.files.get(key)]
        : [400, { code: 234003, msg: 'File not in message.' }]
    const [, target] = /^\/open-apis\/im\/v1\/messages(?:\/([\w-]+))?/.exec(url)
    if (method === 'PATCH')
      return write(
        body.content,
        it.messages.find(({ id }) => id === target),
      )
    const { chat = body.receive_id, thread } = heard.get(target) ?? {}
    const message = { id: `om_${randomUUID()}`, chat, replyTo: target, edits: -1 }
    return write(body.content, { ...message, thread: body.reply_in_thread && thread }, body.uuid)
  })

  const connection = longConnection(it)

  function push(payload) {
    if (!it.callbackUrl) return connection.push(payload)
    const { body, headers } = sealed(payload)
    return it.push(() => it.callbackUrl, body, headers)
  }

  return Object.assign(it, {
    connection,
    accessToken: 't-dummy-access-token',
    chatOf: user => `oc_${user}`,
    newId: () => `om_${randomUUID()}`,
    /** `@bot` in the text mentions the bot. */
    say(user, text, { chat = it.chatOf(user), id = it.newId(), thread, header, ...more } = {}) {
      heard.set(id, { chat, thread })
      const message = {
        message_id: id,
        chat_id: chat,
        chat_type: chat === it.chatOf(user) ? 'p2p' : 'group',
        thread_id: thread,
        message_type: 'text',
        content: JSON.stringify({ text: text.replace('@bot', '@_user_1') }),
        mentions: text.includes('@bot')
          ? [{ key: '@_user_1', name: 'Bot', id: { open_id: 'ou_bot' } }]
          : [],
        ...more,
      }
      const sender = { sender_type: 'user', sender_id: { open_id: user } }
      return push(envelope('im.message.receive_v1', { sender, message }, header))
    },
    /** Sends a file, or with no name a picture, which a caption makes a post. */
    sendFile(user, file_name, bytes, { caption } = {}) {
      const type = file_name ? 'file' : 'image'
      const key = `${type}_${randomUUID()}`
      it.files.set(key, bytes)
      const file = { [`${type}_key`]: key, file_name }
      const post = {
        title: '',
        content: [[{ tag: 'text', text: caption }], [{ tag: 'img', ...file }]],
      }
      const content = JSON.stringify(caption ? post : file)
      return it.say(user, '', { message_type: caption ? 'post' : type, content })
    },
    /** Gives the words that the person is shown, or the status of a refusal. */
    async press(user, { id, chat }, { value }, header) {
      const context = { open_message_id: id, open_chat_id: chat }
      const event = { operator: { open_id: user }, action: { tag: 'button', value }, context }
      const { toast, status } = await push(envelope('card.action.trigger', event, header))
      return toast?.content ?? status
    },
  })
}
