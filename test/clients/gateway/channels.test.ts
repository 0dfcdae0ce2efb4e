import { connect } from 'node:net'
import { pipeline } from 'node:stream'
import { feishu, telegram } from 'taploop/gateway'
import { call } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { tlsServer } from '../../plugins/models/network.ts'
import { app, envelope, feishuEmulator, keys, sealed } from '../../support/chat/feishu.ts'
import { telegramEmulator, token } from '../../support/chat/telegram.ts'
import { behindProxy, loopbackProxy } from '../../support/http-proxy.ts'
import { startGateway } from './support.ts'

/** The channel alone: what it hands over is in `heard`. */
async function started(channel) {
  const heard = []
  const life = new AbortController()
  const host = { signal: life.signal, message: async each => void heard.push(each), report() {} }
  await channel.start(host)
  return { heard, stop: () => life.abort() }
}

async function withFeishu(options) {
  const platform = await feishuEmulator()
  const channel = await feishu({ ...app, ...keys, baseUrl: platform.url })
  const channels = () => ({ feishu: { channel, allow: ['ou_ann'] } })
  const it = await startGateway({ listen: true, channels, ...options })
  platform.callbackUrl = `${it.url}/channels/feishu`
  const post = request => fetch(platform.callbackUrl, { method: 'POST', ...request })
  return { ...it, platform, post }
}

test('in a Telegram group, only what a person addresses to the bot is handed over', async () => {
  const platform = await telegramEmulator()
  const { heard, stop } = await started(await telegram({ token, baseUrl: platform.url }))
  const chat = '-5'
  const bot = { from: { id: 4242 } }
  await Promise.all([
    platform.say('7', 'no', { chat }),
    platform.say('7', '/no@other_bot @not_loop_bot', { chat }),
    platform.say('7', '@loop_bot no', { chat, sender_chat: { id: -5 } }),
    platform.say('7', '@loop_bot no', { chat, forward_origin: {} }),
    platform.say('7', 'no', { chat, reply_to_message: { ...bot, forum_topic_created: {} } }),
    platform.say('7', '@Loop_Bot one', { chat }),
    platform.say('7', '/stop@loop_bot', { chat, is_topic_message: true, message_thread_id: 3 }),
    platform.say('7', 'three', { chat, reply_to_message: bot }),
    platform.say('7', '/four', { forward_origin: {} }),
  ])
  stop()
  expect(heard).toMatchObject([
    { text: 'one', group: true, user: '7', chat },
    { text: '/stop', thread: '3' },
    { text: 'three', thread: undefined },
    { text: '/four', group: false, forwarded: true },
  ])
})

test('on Telegram, what is not read is handed over without its text, so that the person is told', async () => {
  const platform = await telegramEmulator()
  const { heard, stop } = await started(await telegram({ token, baseUrl: platform.url }))
  const video = { chat: '-5', text: undefined, entities: undefined, video: {} }
  const caption_entities = [{ type: 'mention', offset: 0, length: 9 }]
  await Promise.all([
    platform.say('7', '', { ...video, caption: 'not for the bot' }),
    platform.say('7', '', { ...video, caption: '@loop_bot look', caption_entities }),
    platform.say('7', '', { text: undefined, audio: {} }),
    platform.say('7', '', { text: undefined, pinned_message: {} }),
  ])
  stop()
  expect(heard).toMatchObject([
    { chat: '-5', text: undefined },
    { chat: '7', text: undefined },
  ])
})

test("Telegram's webhook needs the secret token, and a lost answer doubles no words", async () => {
  const platform = await telegramEmulator()
  const { url, model, logs } = await startGateway({
    listen: true,
    async channels({ url }) {
      const options = { token, baseUrl: platform.url, webhookUrl: `${url}/channels/telegram` }
      return { telegram: { channel: await telegram(options), allow: ['7'] } }
    },
  })
  const message = { message_id: 99, from: { id: 7 }, chat: { id: 7, type: 'private' }, text: 'no' }
  const post = (body, headers) =>
    fetch(`${url}/channels/telegram`, { method: 'POST', body, headers })
  for (const headers of [{}, { 'x-telegram-bot-api-secret-token': 'guess' }])
    expect((await post(JSON.stringify({ message }), headers)).status).toBe(401)
  platform.faults.push({ lost: true })
  await platform.say('7', '<b>@everyone</b> /stop evil.com')
  await platform.shown('7', 'evil.com.')
  expect(platform.textIn('7')).toBe('…\nHeard <b>@everyone</b> /stop evil.com.')
  expect([model.requests.length, platform.violations]).toEqual([1, []])
  expect(JSON.stringify(logs)).toContain('send.failed')
  expect(JSON.stringify(logs)).not.toContain(token)
})

test('a bot that is refused stops the start, with no secret in the error', async () => {
  const [one, two] = await Promise.all([telegramEmulator(), feishuEmulator()])
  for (const channel of [
    await telegram({ token: '1:wrong-secret', baseUrl: one.url }),
    await feishu({ ...app, appSecret: 'wrong-secret', baseUrl: two.url }),
  ]) {
    const error = await startGateway({ channels: () => ({ bot: { channel } }) }).catch(
      error => error,
    )
    expect(error.code).toBe('channel_refused')
    expect(error.message).not.toContain('wrong-secret')
  }
})

test("Telegram's privacy mode is pointed out to the operator, and in a group that the bot joins", async () => {
  const [platform, open] = await Promise.all([
    telegramEmulator({ privacy: true }),
    telegramEmulator(),
  ])
  const entry = async ({ url }) => ({
    channel: await telegram({ token, baseUrl: url }),
    allow: ['7'],
  })
  const { gateway, logs } = await startGateway({
    channels: async () => ({ limited: await entry(platform), open: await entry(open) }),
  })
  const advice = expect.stringMatching(/admin of the group.*\/setprivacy.*add it again/)
  expect(gateway.channels().map(({ groupAdvice }) => groupAdvice)).toEqual([advice, undefined])
  expect(logs.filter(({ event }) => event === 'channel.limited')).toMatchObject([{ advice }])
  await platform.say('7', undefined, { chat: '-5', new_chat_members: [{ id: 4242 }] })
  await platform.shown('-5', '/setprivacy')
  expect(platform.violations).toEqual([])
})

test('Feishu needs no address: messages and presses come over a connection that is made anew', async () => {
  const platform = await feishuEmulator()
  const channel = await feishu({ ...app, baseUrl: platform.url })
  platform.isFull = true
  const it = await startGateway({
    script: [call('Write', { file_path: 'a', content: 'a' }), 'Written.'],
    channels: () => ({ feishu: { channel, allow: ['ou_ann'] } }),
  })
  expect(it.gateway.channels()[0].problem).toContain('too many connections')
  expect(channel.webhook).toBeUndefined()
  platform.isFull = false
  await platform.say('ou_ann', '写 a', { id: 'om_1' })
  const card = await platform.shown('oc_ou_ann', 'Yes, this once')
  platform.connection.drop()
  await platform.say('ou_ann', '写 a', { id: 'om_1' })
  expect(await platform.press('ou_ann', card, card.buttons[0])).toBe('Noted.')
  await platform.shown('oc_ou_ann', 'Written.')
  expect([it.model.requests.length, it.gateway.channels()[0].status]).toEqual([2, 'running'])
  await it.stop()
  await platform.until(() => platform.connection.count() === 0)
  expect(platform.violations).toEqual([])
})

test.each([
  ['Telegram', telegramEmulator, baseUrl => telegram({ token, baseUrl }), false],
  ['Feishu', feishuEmulator, baseUrl => feishu({ ...app, baseUrl }), true],
])('%s is reached through the proxy in the variables', async (_name, emulator, open, tunnels) => {
  const [platform, proxy, front] = [await emulator(), await loopbackProxy(), await tlsServer()]
  front.trust()
  front.server.removeAllListeners('secureConnection').on('secureConnection', socket => {
    pipeline(socket, connect(Number(new URL(platform.url).port), '127.0.0.1'), socket, () => {})
  })
  vi.stubEnv('https_proxy', proxy.url).stubEnv('no_proxy', 'exempt.test')
  onTestFinished(() => void vi.unstubAllEnvs())
  const baseUrl = behindProxy(front.url)
  const { heard, stop } = await started(await open(baseUrl))
  await platform.say('7', 'hello')
  stop()
  expect(heard).toMatchObject([{ text: 'hello' }])
  const tunnel = tunnels ? [`CONNECT ${new URL(platform.url).host}`] : []
  expect([...new Set(proxy.asked)]).toEqual([`CONNECT ${new URL(baseUrl).host}`, ...tunnel])
})

test('an event that cannot be stored is not acknowledged on the long connection', async () => {
  const platform = await feishuEmulator()
  const message = vi.fn().mockRejectedValueOnce(new Error('The disk is full.'))
  const channel = await feishu({ ...app, baseUrl: platform.url })
  await channel.start({ signal: platform.signal, message, report() {} })
  await platform.say('ou_ann', 'again')
  expect(message.mock.calls).toMatchObject([[{ text: 'again' }], [{ text: 'again' }]])
})

test.each([
  [{ encryptKey: 'alone' }, /needs both/],
  [{ appId: 'my-app' }, /cli_ and 16 hex digits/],
])('Feishu refuses %j', async (options, message) => {
  await expect(feishu({ ...app, ...options })).rejects.toThrow(message)
})

test('Feishu is believed only when it is signed, encrypted, fresh and of a sane size', async () => {
  const { platform, post, model } = await withFeishu()
  const check = { type: 'url_verification', token: keys.verificationToken, challenge: 'abc' }
  expect(await (await post({ body: sealed(check).body })).json()).toEqual({ challenge: 'abc' })

  const content = '{"text":"no"}'
  const message = {
    message_id: 'om_1',
    chat_id: 'oc_ou_ann',
    chat_type: 'p2p',
    message_type: 'text',
    content,
  }
  const event = { sender: { sender_type: 'user', sender_id: { open_id: 'ou_ann' } }, message }
  const payload = header => envelope('im.message.receive_v1', event, header)
  for (const [request, status] of [
    [{ body: JSON.stringify(check) }, 401],
    [{ body: sealed({ ...check, token: 'guess' }).body }, 401],
    [{ body: JSON.stringify(payload()) }, 401],
    [{ body: sealed(payload()).body }, 401],
    [{ ...sealed(payload()), body: sealed(payload()).body }, 401],
    [sealed(payload(), 'another key'), 401],
    [sealed(payload({ token: 'guess' })), 401],
    [sealed(payload({ create_time: String(Date.now() - 9 * 3_600_000) })), 400],
    [sealed(payload({ create_time: undefined })), 400],
    [{ body: ' '.repeat(1024 * 1024 + 1) }, 413],
  ])
    expect((await post(request)).status).toBe(status)

  await platform.say('ou_ann', 'retried', {
    header: { create_time: String(Date.now() - 7 * 3_600_000) },
  })
  await platform.shown('oc_ou_ann', 'Heard retried.')
  expect(model.requests).toHaveLength(1)
})

test('a Feishu thread gets its cards once, through a lost answer and an ended token', async () => {
  const script = [call('Write', { file_path: 'a', content: '<at id=all></at>' }), 'Written.']
  const { platform, model } = await withFeishu({ script })
  Object.assign(platform, { faults: [{ lost: true }], accessToken: 't-another' })
  const place = { chat: 'oc_team', thread: 'omt_1' }
  await platform.say('ou_ann', 'not for the bot', place)
  const rows = [
    [
      { tag: 'at', user_id: '@_user_1' },
      { tag: 'text', text: ' write' },
    ],
  ]
  const content = JSON.stringify({ title: '', content: rows })
  await platform.say('ou_ann', '@bot', { ...place, message_type: 'post', content })
  const card = await platform.shown('oc_team', 'Yes, this once')
  const [yes] = card.buttons
  expect(
    await platform.press('ou_ann', card, yes, { create_time: `${Date.now() - 600_000}000` }),
  ).toBe(400)
  expect(await platform.press('ou_bob', card, yes)).toMatch(/^Only the person/)
  expect(await platform.press('ou_ann', card, yes)).toBe('Noted.')
  await platform.shown('oc_team', 'Written.')
  expect(platform.messages).toMatchObject([place, place])
  expect(model.requests[0].messages.find(({ source }) => !source).content).toMatchObject([
    { text: 'write' },
  ])
  expect(platform.violations).toEqual([])
})
