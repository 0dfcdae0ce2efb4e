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
vi.mock('@anthropic-ai/sdk', noting('the whole of @anthropic-ai/sdk'))
vi.mock('@anthropic-ai/sdk/core/streaming', noting('@anthropic-ai/sdk'))
vi.mock('openai', noting('the whole of openai'))
vi.mock('openai/core/streaming', noting('openai'))
vi.mock('https-proxy-agent', noting('https-proxy-agent'))

test('an SDK loads at the first request that needs it, and no proxy agent without a proxy', async () => {
  const chat = await connected('openai-compatible', ['Done.'])
  const messages = await connected('anthropic', ['Done.'])
  expect(loaded).toEqual([])
  await chat.session.send('Go')
  expect(loaded).toEqual(['openai'])
  await messages.session.send('Go')
  expect(loaded).toEqual(['openai', '@anthropic-ai/sdk'])
})
