import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const source = path => fileURLToPath(new URL(`../${path}`, import.meta.url))
const { paths } = JSON.parse(readFileSync(source('tsconfig.json'), 'utf8')).compilerOptions

/** By name, the source file of each entry that the package exports. */
export const entries = Object.fromEntries(
  Object.entries(paths).map(([name, [path]]) => [name, source(path)]),
)
