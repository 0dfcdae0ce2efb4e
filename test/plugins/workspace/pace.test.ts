import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { smallBytes } from '../../../plugins/workspace/lib/run-sync.ts'
import { openWorkspace } from './open.ts'

test.each(['stat', 'realPath', 'list'])(
  'an endless walk by %s lets a timer through',
  async call => {
    const workspace = await openWorkspace({ a: 'a' })
    let interrupted = false
    setTimeout(() => (interrupted = true))
    for (let made = 0; made < 2_000_000 && !interrupted; made++)
      await workspace[call](workspace.root)
    expect(interrupted).toBe(true)
  },
)

test('a folder of many names is listed in the thread pool, whatever size it claims', async () => {
  const names = Array.from({ length: 1001 }, (_, index) => `${index}`).sort()
  const { list, root } = await openWorkspace(Object.fromEntries(names.map(name => [name, ''])))
  await new Promise(setImmediate)
  let waited = false
  const listing = list(root)
  // A tick comes only once all promises that need no event loop have settled.
  process.nextTick(() => (waited = true))
  expect([await listing, waited]).toEqual([names, true])
})

test.each([0, 1, smallBytes, smallBytes + 1])('a file of %d bytes is read whole', async size => {
  const { read, root } = await openWorkspace()
  const bytes = randomBytes(size)
  writeFileSync(join(root, 'a'), bytes)
  expect(bytes.equals(await read('a', size))).toBe(true)
  if (size > 0) await expect(read('a', size - 1)).rejects.toMatchObject({ code: 'file_too_large' })
})
