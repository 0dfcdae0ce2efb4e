import { Compaction } from 'taploop/plugins'
import { expect, test } from 'vitest'
import { turns, world } from './setup.ts'

async function tapped(tap) {
  let plugins
  const plugin = {
    name: 'tapper',
    needs: [Compaction],
    apply(context) {
      plugins = context.plugins
      tap(context.use(Compaction))
    },
  }
  const options = { history: turns(6, 300), plugins: [plugin], full: true, window: 32_000 }
  return { send: (await world('anthropic', options)).send, plugins }
}

const ways = {
  hooks: ({ hooks }, { before, after }) => {
    hooks.beforePass.tap('before', before)
    hooks.afterPass.tap('after', after)
  },
  watch: (service, watcher) => service.watch(watcher),
}

test.each(Object.keys(ways))('through %s, a plugin stops a pass or gets its summary', async way => {
  const summaries = []
  const before = async ({ focus }) => (focus === 'nothing' ? 'Not now.' : undefined)
  const after = async ({ trigger }, summary) => void summaries.push([trigger, summary])
  const { send } = await tapped(service => ways[way](service, { before, after }))

  expect((await send('/compact nothing')).error).toMatchObject({
    code: 'compaction_stopped',
    message: expect.stringContaining('Not now.'),
  })
  expect(summaries).toEqual([])
  expect((await send('/compact')).status).toBe('done')
  expect(summaries).toEqual([['manual', 'SUMMARY']])
})

test.each(Object.keys(ways))('what a plugin adds through %s goes with it', async way => {
  const watcher = { before: () => 'Never.', after() {} }
  const { send, plugins } = await tapped(service => ways[way](service, watcher))
  expect((await send('/compact')).error?.code).toBe('compaction_stopped')

  await plugins.change({ remove: ['tapper'] })
  expect((await send('/compact')).text).toMatch(/^Summarised/)
})
