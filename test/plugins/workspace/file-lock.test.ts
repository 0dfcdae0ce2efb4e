import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { replaceFile, replaceFileSync, withFileLock } from 'taploop/kit/workspace'
import { expect, test, vi } from 'vitest'
import { tempFolder } from '../../support/fixtures.ts'

test('callers take the lock in order, and a failure frees it', async () => {
  const path = join(tempFolder(), 'new/f')
  const order = []
  const outcomes = await Promise.allSettled(
    [1, 2, 3].map(number =>
      withFileLock(path, async () => {
        order.push(number)
        await replaceFile(path, String(number))
        order.push(number)
        if (number === 2) throw new Error('No.')
      }),
    ),
  )
  expect(order).toEqual([1, 1, 2, 2, 3, 3])
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled'])
  expect(existsSync(`${path}.lock`)).toBe(false)
})

test("another process's lock is waited for, until the time is up or it is stale", async () => {
  const path = join(tempFolder(), 'f')
  mkdirSync(`${path}.lock`)
  const work = vi.fn(async () => 'done')
  await expect(withFileLock(path, work, { timeoutMs: 1 })).rejects.toMatchObject({ code: 'busy' })
  const stop = new AbortController()
  const stopped = withFileLock(path, work, { signal: stop.signal, onWait: () => stop.abort() })
  await expect(stopped).rejects.toMatchObject({ name: 'AbortError' })
  expect(work).not.toHaveBeenCalled()
  const onWait = () => utimesSync(`${path}.lock`, 1, 1)
  expect(await withFileLock(path, work, { onWait })).toBe('done')
})

test.each([
  ['heeds it', (path, signal) => replaceFile(path, 'new', { signal })],
  ['ignores it', async () => {}],
])('a lost lock fails work that %s, and stays with its new holder', async (_, goOn) => {
  const path = join(tempFolder({ f: 'old' }), 'f')
  async function work(lost) {
    const taken = new Date(Date.now() + 5000)
    utimesSync(`${path}.lock`, taken, taken)
    await once(lost, 'abort')
    await goOn(path, lost)
  }
  await expect(withFileLock(path, work, { staleMs: 2000 })).rejects.toMatchObject({
    code: 'lock_lost',
  })
  expect(readFileSync(path, 'utf8')).toBe('old')
  expect(existsSync(`${path}.lock`)).toBe(true)
})

test('replaceFileSync puts a new file in place, and leaves nothing when it cannot', () => {
  const folder = tempFolder({ f: 'old', 'folder/inside': '' })
  replaceFileSync(join(folder, 'f'), 'new', 0o600)
  expect(readFileSync(join(folder, 'f'), 'utf8')).toBe('new')
  expect(statSync(join(folder, 'f')).mode & 0o777).toBe(0o600)
  expect(() => replaceFileSync(join(folder, 'folder'), 'new', 0o600)).toThrow()
  expect(readdirSync(folder).sort()).toEqual(['f', 'folder'])
})
