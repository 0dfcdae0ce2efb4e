import { definePlugin } from 'taploop'
import { scriptedTurn } from 'taploop/testing'
import { expect, test } from 'vitest'
import plugin from '../index.ts'

test('a turn runs with {{name}} in the place of {{id}}', async () => {
  let names: string[] = []
  const observer = definePlugin({
    name: 'observer',
    apply({ hooks, plugins }) {
      hooks.beforeStep.tap('names', () => {
        names = plugins.names()
      })
    },
  })
  const turn = await scriptedTurn({
    plugins: [plugin(), observer],
    settings: { '{{id}}': {} },
    steps: ['Done.'],
  })
  expect(turn.text).toBe('Done.')
  expect(names).toContain('{{name}}')
  expect(names).not.toContain('{{id}}')
})
