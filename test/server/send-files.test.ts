import { hash } from 'node:crypto'
import { appendFileSync, readdirSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { SendFiles } from '../../server/local/send-files.ts'
import { tempFolder } from '../support/fixtures.ts'

async function sent(...ids) {
  const folder = tempFolder()
  const files = new SendFiles(folder)
  for (const id of ids) await files.start(id)
  for (const id of ids) files.end(id, { text: `é ${id}` })
  return folder
}

test('any number of sends take two files, and each is found after a restart', async () => {
  const folder = await sent('a', 'b', 'c')
  const files = new SendFiles(folder)
  for (const id of ['lost', 'refused']) await files.start(id)
  files.withdraw('refused')
  const found = ['a', 'c', 'lost', 'refused', 'new'].map(id => new SendFiles(folder).find(id))
  expect(found).toEqual([{ text: 'é a' }, { text: 'é c' }, 'started', undefined, undefined])
  expect(readdirSync(folder).sort()).toEqual(['results.jsonl', 'sends.jsonl'])
})

test.each([
  ['sends.jsonl', size => size - 3],
  ['results.jsonl', size => size - 3],
  ['results.jsonl', size => size / 2],
])('a send whose end is cut from %s has no result, and spoils no other', async (name, cut) => {
  const folder = await sent('a', 'b')
  truncateSync(join(folder, name), cut(statSync(join(folder, name)).size))
  const files = new SendFiles(folder)
  await files.start('c')
  files.end('c', { text: 'é c' })
  const found = ['a', 'b', 'c'].map(id => files.find(id))
  expect(found).toEqual([{ text: 'é a' }, 'started', { text: 'é c' }])
})

test('a send stays started if a power cut leaves zeros in place of the next line', async () => {
  const folder = await sent()
  await new SendFiles(folder).start('a')
  appendFileSync(join(folder, 'sends.jsonl'), Buffer.alloc(50))
  expect(new SendFiles(folder).find('a')).toBe('started')
})

test('the sends of an earlier release are found, and those of a later one are refused', async () => {
  const folder = await sent('a')
  for (const [id, text] of Object.entries({ ended: '{"text":"old"}\n', lost: '' }))
    writeFileSync(join(folder, `send-${hash('sha256', id).slice(0, 32)}.json`), text)
  const files = new SendFiles(folder)
  expect([files.find('ended'), files.find('lost')]).toEqual([{ text: 'old' }, 'started'])
  writeFileSync(join(folder, 'sends.jsonl'), '{"format":"taploop-sends","version":2}')
  expect(() => files.find('a')).toThrow('from a later Taploop')
})
