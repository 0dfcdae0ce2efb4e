import { expect, test } from 'vitest'
import { goCacheSeed } from '../../support/go-cache.ts'
import { start } from '../../support/programs.ts'

test('all of this holds for an unprivileged user too', { timeout: 600_000 }, async ({ skip }) => {
  skip(process.getuid() !== 0, 'The whole suite already runs as one.')
  const nobody = ['--reuid=65534', '--regid=65534', '--clear-groups']
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--configLoader=runner', '--no-cache']
  const env = { PATH: process.env.PATH, NO_COLOR: '1', TAPLOOP_LIVE_SUITE: 'sandbox' }
  // That user may not write to .cache/.
  await goCacheSeed()
  const args = [...nobody, process.execPath, ...vitest]
  const { code, stdout, stderr } = await start('setpriv', args, { env }).ended
  expect(code, stdout + stderr).toBe(0)
  expect(stdout).toMatch(/Tests +\d+ passed/)
})
