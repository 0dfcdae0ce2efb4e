import { join } from 'node:path'
import { expect, test } from 'vitest'
import { tempFolder } from '../../../support/fixtures.ts'
import { recalling } from './setup.ts'

const unknown = { status: 'error', text: expect.stringContaining('Nothing that you can recall') }

test.each([{}, { store: false }])('the id of a call gives its result back: %o', async options => {
  const { run, recall } = await recalling({ 'a.txt': 'one' }, options)
  const read = await run('Read', { file_path: 'a.txt' })
  await run('Write', { file_path: 'a.txt', content: 'two' })
  const again = await recall({ id: read.id })
  expect(again).toMatchObject({ status: 'ok', text: read.text })
  expect((await recall({ id: again.id })).text).toBe(read.text)
  expect(await recall({ id: 'other' })).toMatchObject(unknown)
})

test('a result comes back after a resume, and not after a clear or while it is denied', async () => {
  const probe = await recalling({ 'a.txt': 'one' })
  const { id, text } = await probe.run('Read', { file_path: 'a.txt' })
  await probe.open()
  const allow = probe.deny('Read(a.txt)')
  expect(await probe.recall({ id })).toMatchObject(unknown)
  allow()
  expect((await probe.recall({ id })).text).toBe(text)
  await probe.session.send('/clear')
  expect(await probe.recall({ id })).toMatchObject(unknown)
})

test('a long result comes in pages that join up, and an image comes with it', async () => {
  const png =
    'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
  const files = { a: `${'😀'.repeat(30)}\n`.repeat(700), 'b.png': Buffer.from(png, 'base64') }
  const { run, recall } = await recalling(files)
  const { id, text } = await run('Read', { file_path: 'a' })
  const place = /\n\[Characters \d+ to (\d+) of \d+\..*\]$/
  const first = (await recall({ id })).text
  const second = (await recall({ id, offset: Number(place.exec(first)[1]) })).text
  expect(first.replace(place, '') + second.replace(place, '')).toBe(text)
  expect((await recall({ id, offset: 1e6 })).text).toMatch(/is past its \d+ characters/)
  const image = await run('Read', { file_path: 'b.png' })
  expect((await recall({ id: image.id })).content).toEqual(image.content)
})

test.each([{}, { store: false }])('the past outlasts a change of plugins: %o', async options => {
  const folder = tempFolder({ 'recall.mjs': "export { recall as default } from 'taploop/plugins'" })
  const loaded = { ...options, recall: false, loader: { plugins: [join(folder, 'recall.mjs')] } }
  const { run, find, say, session } = await recalling({ 'a.txt': 'marmot' }, loaded)
  await run('Read', { file_path: 'a.txt' })
  expect(await find('marmot')).toContain('Read a.txt')
  await session.call('plugin.disable', { name: 'recall' })
  await say('quokka')
  await session.call('plugin.enable', { name: 'recall' })
  expect(await find('marmot')).toContain('Read a.txt')
  expect(await find('quokka')).toContain('From the user')
})
