import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { loadPlugins } from 'taploop/plugins'
import { scriptedTurn } from 'taploop/testing'
import { expect, onTestFinished, test } from 'vitest'

test('the package loads under the name {{name}}, and a turn runs with it', async () => {
  const home = mkdtempSync(join(tmpdir(), '{{name}}-'))
  onTestFinished(() => rmSync(home, { recursive: true }))
  const plugins = await loadPlugins(fileURLToPath(new URL('..', import.meta.url)), { home })
  expect(plugins.map(({ name }) => name)).toEqual(['{{name}}'])
  expect((await scriptedTurn({ plugins, steps: ['Done.'] })).text).toBe('Done.')
}, 30_000)
