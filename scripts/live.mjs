// Runs suites of test/live. Such a suite needs more than npm, and installs that itself.
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'

const suites = readdirSync('test/live', { withFileTypes: true })
  .filter(entry => entry.isDirectory())
  .map(entry => entry.name)
const [chosen = '', ...rest] = process.argv.slice(2)

if (!chosen.split(',').every(name => suites.includes(name))) {
  console.error(`Usage: npm run test:live -- NAME[,NAME…]\nThe suites are: ${suites.join(', ')}.`)
  process.exit(2)
}
const { status } = spawnSync(process.execPath, ['node_modules/vitest/vitest.mjs', 'run', ...rest], {
  stdio: 'inherit',
  env: { ...process.env, TAPLOOP_LIVE_SUITE: chosen },
})
process.exit(status ?? 1)
