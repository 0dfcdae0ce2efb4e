import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { defaultPlugins } from 'taploop/plugins'
import { scriptedModel } from 'taploop/testing'
import { expect, onTestFinished } from 'vitest'
import { tempFolder, testSession } from '../../support/fixtures.ts'

/** An engine in another process that has a temporary file of `deep/f` on disk, and never gets further. */
export async function haltedWrite(more = {}, inputs = ['Edit']) {
  const cwd = tempFolder({ 'deep/f': 'old' })
  symlinkSync('deep/f', join(cwd, 'link'))
  const settings = { home: tempFolder(), permissions: { mode: 'accept-edits' }, ...more }
  const script = fileURLToPath(new URL('killed.mjs', import.meta.url))
  const child = spawn(process.execPath, [script, cwd, JSON.stringify(settings), ...inputs], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  const exited = once(child, 'exit')
  await Promise.race([once(child.stdout, 'data'), exited])
  const names = () => readdirSync(join(cwd, 'deep')).sort()
  expect(names()).toEqual([expect.stringMatching(/^\.taploop-.*\.tmp$/), 'f'])
  return {
    cwd,
    home: settings.home,
    names,
    kill: () => child.kill('SIGKILL') && exited,
    open: (id, script = []) =>
      testSession([...defaultPlugins(settings), scriptedModel(script)], { cwd, id }),
  }
}
