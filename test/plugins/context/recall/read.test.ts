import { expect, test } from 'vitest'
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
