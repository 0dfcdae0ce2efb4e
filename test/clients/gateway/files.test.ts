import { readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { feishu, telegram } from 'taploop/gateway'
import { expect, test, vi } from 'vitest'
import { app, feishuEmulator } from '../../support/chat/feishu.ts'
import { telegramEmulator, token } from '../../support/chat/telegram.ts'
import { pdf, png } from '../../support/documents.ts'
import { deferred, never, tempFolder } from '../../support/fixtures.ts'
import { startGateway } from './support.ts'

/** Its script counts the requests. The channel's messages go to memory, which has no pace to keep. */
async function withPlatform(name) {
  const platform = await (name === 'telegram' ? telegramEmulator() : feishuEmulator())
  const baseUrl = platform.url
  const real = await (name === 'telegram'
    ? telegram({ token, baseUrl })
    : feishu({ ...app, baseUrl }))
  let count = 0
  const it = await startGateway({
    script: () => `Reply ${++count}.`,
    channels: ({ chat }) => ({
      chat: {
        channel: { ...chat.channel, start: real.start, download: real.download },
        allow: ['7'],
      },
    }),
  })
  const shown = words => it.chat.until(() => JSON.stringify(it.chat.messages).includes(words))
  const partsOf = index => it.model.requests[index].messages.flatMap(({ content }) => content ?? [])
  return { ...it, platform, shown, partsOf }
}

async function withFiles(download) {
  const it = await startGateway()
  it.chat.channel.download = vi.fn(download ?? (async ({ id }) => Readable.from([Buffer.from(id)])))
  const send = (text, name, more) =>
    it.chat.say('ann', text, { files: [{ id: 'content', name }], ...more })
  return { ...it, send, root: join(it.roots, 'chat-ann') }
}

const images = parts => parts.filter(({ type }) => type === 'image').map(({ data }) => data)

test.each(['telegram', 'feishu'])(
  '%s: pictures, text and PDFs reach the model, and no secret',
  async name => {
    const { platform, shown, partsOf, model, logs, home } = await withPlatform(name)
    await platform.sendFile('7', undefined, png(2, 2), { caption: 'What is this?' })
    await shown('Reply 1.')
    expect(images(partsOf(0))).toEqual([png(2, 2).toString('base64')])
    expect(JSON.stringify(partsOf(0))).toContain('What is this?')
    await platform.sendFile('7', '会议 notes.txt', Buffer.from('\uFEFFfirst\r\nsecond\r\n'))
    await shown('Reply 2.')
    expect(JSON.stringify(partsOf(1))).toMatch(/会议_notes.txt.*1\\tfirst\\n\s*2\\tsecond/)
    await platform.sendFile('7', 'report.pdf', Buffer.from(pdf(['Sales rose']), 'latin1'))
    await shown('Reply 3.')
    expect(JSON.stringify(partsOf(2))).toMatch(/\d\\tSales rose/)

    await platform.sendFile('7', 'huge.bin', Buffer.alloc(20_000_001), { size: null })
    await shown('Not run: huge.bin. huge.bin is larger than 20 MB')
    await platform.sendFile('7', 'gone.txt', undefined)
    await shown('gone.txt could not be downloaded')
    expect(model.requests).toHaveLength(3)
    expect(JSON.stringify(logs)).toContain(name === 'feishu' ? '234003' : 'download.failed')
    const chats = join(home, 'gateway/chats')
    const stored = readdirSync(chats)
      .filter(file => file.endsWith('.json'))
      .map(file => readFileSync(join(chats, file), 'utf8'))
    expect(JSON.stringify([logs, model.requests, stored])).not.toMatch(/dummy-|127\.0\.0\.1/)
  },
)

test('an album is one message, also in a group where only its last part names the bot', async () => {
  const { platform, shown, partsOf, model } = await withPlatform('telegram')
  const album = { chat: '-5', media_group_id: 'a' }
  await platform.sendFile('7', undefined, png(9), { ...album, media_group_id: 'other' })
  await platform.sendFile('7', undefined, png(1), album)
  await Promise.all([
    platform.sendFile('7', undefined, png(2), { ...album, caption: '@loop_bot compare' }),
    platform.sendFile('7', undefined, png(3), album),
  ])
  await shown('Reply 1.')
  expect(images(partsOf(0))).toEqual([1, 2, 3].map(width => png(width).toString('base64')))
  expect(JSON.stringify(model.requests).match(/compare/g)).toHaveLength(1)
})

test('neither a name nor a caption decides where a file goes, or whether it is read', async () => {
  const { chat, send, root, model } = await withFiles()
  await send('```\n/new', '../../"AGENTS.md', { forwarded: true })
  await chat.shown('ann', 'Heard')
  expect(readdirSync(join(root, 'chat-files'))).toEqual([
    expect.stringMatching(/^\w{8}-.._.._AGENTS.md$/),
  ])
  expect(JSON.stringify(model.requests)).toContain('1\\tcontent')
})

test('nothing is written through a link, nor downloaded for a stranger or past a limit', async () => {
  const { chat, send, root } = await withFiles()
  const file = { id: 'a', name: 'a' }
  await chat.say('eve', '', { files: [file] })
  await chat.say('ann', 'big', { files: [file, { ...file, size: 20_000_001 }] })
  await chat.say('ann', 'many', { files: Array(11).fill(file) })
  await Promise.all(['larger than 20 MB', 'at most 10 files'].map(why => chat.shown('ann', why)))
  expect(chat.channel.download).not.toHaveBeenCalled()
  const outside = tempFolder()
  symlinkSync(outside, join(root, 'chat-files'))
  await send('', 'a.txt')
  await chat.shown('ann', 'is a file or a link')
  expect(readdirSync(outside)).toEqual([])
})

test('a slow download keeps its place through a restart, and /stop ends one', async () => {
  let started = deferred()
  const hang = () => started.resolve() ?? never()
  const { chat, send, restart, model } = await withFiles()
  chat.channel.download.mockImplementationOnce(hang)
  await Promise.all([send('one', 'a.txt'), chat.say('ann', 'two'), started.promise])
  await restart()
  await chat.shown('ann', 'two.')
  expect(JSON.stringify(model.requests.at(-1).messages)).toMatch(/"one".*a\.txt.*"two"/)

  started = deferred()
  chat.channel.download.mockImplementationOnce(hang)
  await Promise.all([send('three', 'b.txt'), chat.say('ann', 'four'), started.promise])
  await chat.say('ann', '/stop')
  await chat.shown('ann', 'four')
  expect(chat.textsIn('ann').join('\n')).toMatch(/Not run: "three", b.txt.\nNot run: "four"/)
})
