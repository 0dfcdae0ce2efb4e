import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileAdmissions } from 'taploop/gateway'
import { call } from 'taploop/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startGateway } from './support.ts'

test('after a restart a schedule fires into its own chat, and asks only its own person', async () => {
  onTestFinished(() => vi.useRealTimers())
  vi.setSystemTime('2030-03-01T08:00Z')
  const it = await startGateway({
    template: { options: { cron: {} } },
    script: ['Hello.', call('Write', { file_path: 'report', content: 'Fine.' }), 'Reported.'],
  })
  const { chat } = it
  await chat.say('ann', 'hello')
  await chat.shown('ann', 'Hello.')
  const place = { chat: 'team', group: true, thread: 'builds' }
  await chat.say('ann', '/cron add 0 9 * * * Write the report', place)
  await chat.shown('team', '09:00')

  await it.stop()
  vi.setSystemTime('2030-03-01T09:00Z')
  await it.start()
  const card = await chat.shown('team', 'Yes, this once')
  expect(await chat.press('bob', card, 'Yes')).toMatch(/^Only the person/)
  expect(existsSync(join(it.roots, 'chat-ann/report'))).toBe(false)
  await chat.press('ann', card, 'Yes')
  expect(await chat.shown('team', 'Reported.')).toMatchObject(place)
  expect(existsSync(join(it.roots, 'chat-ann/report'))).toBe(true)
  expect(chat.textsIn('team').filter(text => text.startsWith('▸ Scheduled'))).toEqual([
    '▸ Scheduled: Write the report\n',
  ])
  expect(chat.textsIn('ann')).toEqual(['Hello.'])
})

test('a channel can go only once its users are revoked, which ends their schedules', async () => {
  const it = await startGateway({ template: { options: { cron: {} } } })
  await it.chat.say('ann', '/cron add 0 9 * * * Write the report')
  await it.chat.shown('ann', '09:00')
  const [{ id: sessionId }] = await it.server.sessions.list('chat-ann')
  const schedules = () =>
    it.server.sessions.call({ tenant: 'chat-ann', sessionId }, { action: 'cron.list' })

  const channels = { renamed: { channel: it.chat.channel } }
  const refusal = { code: 'channel_missing', message: expect.stringContaining('chat:ann') }
  await expect(it.restart({ channels })).rejects.toMatchObject(refusal)
  expect(await schedules()).toHaveLength(1)
  await fileAdmissions(it.home).revoke('chat:ann')
  await it.restart({ channels })
  expect([await schedules(), await it.server.tenants.listKeys()]).toEqual([[], []])
})
