import { Permissions } from 'taploop/plugins'
import { expect, test } from 'vitest'
import { preset } from './gated.ts'

const read = { file_path: 'README.md' }
const write = { file_path: 'new.txt', content: 'x' }

const advising = (hook, fn, seen = {}) => ({
  name: 'adviser',
  needs: [Permissions],
  apply({ use, plugins }) {
    seen.plugins = plugins
    use(Permissions).hooks[hook].tap('tap', fn)
  },
})
const saying = outcome => (_call, _agent, advise) => advise('mine', { outcome, reason: 'Because.' })

test('a tap has a call ask in any mode, until its plugin is removed', async () => {
  const seen = {}
  const plugins = [advising('beforeJudge', saying('ask'), seen)]
  const { attempt } = await preset({ permissions: { mode: 'bypass' } }, { plugins })
  const { verdict, decided } = await attempt('Read', read)
  expect(verdict).toBe('ask')
  expect(decided.rulings).toMatchObject([{ by: 'adviser', name: 'mine', reason: 'Because.' }])
  await seen.plugins.change({ remove: ['adviser'] })
  expect((await attempt('Read', read)).verdict).toBe('allow')
})

test('a tap allows what a layer asks about, and not what a rule does', async () => {
  const plugins = [advising('beforeAsk', saying('allow'))]
  const { attempt } = await preset({ permissions: { ask: ['Read'] } }, { plugins })
  expect((await attempt('Write', write)).verdict).toBe('allow')
  expect((await attempt('Read', read)).verdict).toBe('ask')
})

test.each([
  ['throws', () => Promise.reject(new Error('broken'))],
  ['misspells its outcome', saying('dney')],
])('a tap that %s refuses the call, in the name of its plugin', async (_name, fn) => {
  const { attempt } = await preset({}, { plugins: [advising('beforeJudge', fn)] })
  const { status, text } = await attempt('Read', read)
  expect(status).not.toBe('ok')
  expect(text).toContain('"adviser" failed in permissions.beforeJudge')
})

test('an adviser is heard until its signal aborts', async () => {
  const lifetime = new AbortController()
  const adviser = { name: 'mine', onCall: () => ({ outcome: 'deny' }) }
  const apply = ({ use }) => use(Permissions).advise(adviser, lifetime.signal)
  const { attempt } = await preset({}, { plugins: [{ name: 'a', needs: [Permissions], apply }] })
  expect((await attempt('Read', read)).verdict).toBe('deny')
  lifetime.abort()
  expect((await attempt('Read', read)).verdict).toBe('allow')
})
