// `npm run bench`: measures the built package beside its peers. Tables go to stdout as Markdown,
// and progress to stderr.
import { spawnSync } from 'node:child_process'
import { readArguments } from './harness/arguments.mjs'
import { installPeers, node24 } from './harness/install.mjs'
import { writePage } from './harness/page.mjs'
import { heading, tablesOf, targetsOf } from './harness/report.mjs'
import { runWorkload } from './harness/run.mjs'

if (Number.parseInt(process.versions.node, 10) < 24) {
  const { status } = spawnSync(node24(), process.argv.slice(1), { stdio: 'inherit' })
  process.exit(status ?? 1)
}

// Leaving by `exit` removes the scratch files, which can be many.
process.once('SIGINT', () => process.exit(130)).once('SIGTERM', () => process.exit(143))

const { plans, profile, write } = await readArguments(process.argv.slice(2)).catch(error => {
  console.error(error.message)
  process.exit(2)
})
const engines = [...new Set(plans.flatMap(plan => plan.engines))]
if (engines.some(engine => engine.peer)) installPeers()

const setting = heading(engines, profile)
console.log(setting)
const results = []
for (const plan of plans) {
  const started = performance.now()
  try {
    results.push({ ...plan, rows: await runWorkload(plan, profile) })
    console.log(tablesOf(results.at(-1)))
  } catch (error) {
    console.error(error)
    process.exitCode = 1
  }
  console.error(`${plan.name} took ${Math.round((performance.now() - started) / 1000)} s`)
}
console.log(targetsOf(results))
if (write) writePage(setting, results)
