import { expect, test, vi } from 'vitest'
import { connected } from './setup.ts'

const { loaded, noting } = vi.hoisted(() => {
  const loaded = []
  const noting = name => original => {
    loaded.push(name)
    return original()
  }
  return { loaded, noting }
})
vi.mock('https-proxy-agent', noting('https-proxy-agent'))

test('no proxy agent loads without a proxy', async () => {
  const { session } = await connected('anthropic', ['Done.'])
  expect((await session.send('Go')).status).toBe('done')
  expect(loaded).toEqual([])
})
