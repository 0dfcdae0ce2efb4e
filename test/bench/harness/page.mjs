import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { root } from './install.mjs'
import { tablesOf, targetsOf } from './report.mjs'

const page = join(root, 'docs/operations/performance.md')
const block = /(<!-- bench: ([\w-]+) -->\n).*?(<!-- end -->)/gs

/** Fills each block of the performance page, so that none keeps a figure from an earlier run. */
export function writePage(setting, results) {
  const brief = { brief: true }
  const texts = new Map([
    ['setting', setting],
    ['targets', targetsOf(results, brief)],
    ...results.map(result => [result.name, tablesOf(result, brief)]),
  ])
  const filled = (_all, start, name, end) =>
    `${start}${texts.get(name) ?? `The workload \`${name}\` failed in this run.\n`}${end}`
  writeFileSync(page, readFileSync(page, 'utf8').replace(block, filled))
}
