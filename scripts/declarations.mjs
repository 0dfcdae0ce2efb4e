// tsc writes a declaration file for every source. This keeps those that an entry's types lead to.
import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync, rmSync } from 'node:fs'
import { resolve } from 'node:path'
import { addOns } from './add-ons.mjs'

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'))
const entries = [
  ...Object.values(exports).flatMap(({ types }) => types ?? []),
  ...Object.values(addOns).flatMap(({ source, hasTypes }) =>
    hasTypes ? `dist/${source}/index.d.ts` : [],
  ),
]
const tsc = ['node_modules/typescript/bin/tsc', '--ignoreConfig', '--module', 'nodenext']
const listed = execFileSync(process.execPath, [...tsc, '--listFilesOnly', ...entries])
const reached = new Set(`${listed}`.split(/\r?\n/).map(path => resolve(path)))
for (const name of readdirSync('dist', { recursive: true }))
  if (name.endsWith('.d.ts') && !reached.has(resolve('dist', name))) rmSync(resolve('dist', name))
