import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { TaploopError } from 'taploop'
import { taploopFolder, taploopVersion } from './taploop-package.ts'

/** Imports `taploop-NAME`, which ships in `dist/NAME` without its heavy dependencies. */
export async function loadAddOn<Exports>(name: 'cluster' | 'feishu'): Promise<Exports> {
  const shipped = join(taploopFolder, 'dist', name)
  const require = createRequire(join(shipped, 'index.js'))
  const foldersOf = (id: string): string[] =>
    (require.resolve.paths(id) ?? []).map(each => join(each, id))
  const needs = Object.keys(require('./package.json').dependencies)
  const folder = [
    ...foldersOf(`taploop-${name}`),
    // Where a checkout installs it.
    join(taploopFolder, '.cache', name),
    ...(needs.every(id => foldersOf(id).some(existsSync)) ? [shipped] : []),
  ].find(each => existsSync(join(each, 'index.js')))

  const how = existsSync(join(taploopFolder, 'scripts', name))
    ? `Run "npm run ${name}" in ${taploopFolder}.`
    : `Run npm install --install-links "${shipped}", with --global if Taploop is.`
  const refuse = (problem: string) => new TaploopError('add_on_missing', `${problem}. ${how}`)
  if (!folder) throw refuse(`The package taploop-${name} is not installed`)
  const { version } = require(join(folder, 'package.json'))
  if (version !== taploopVersion)
    throw refuse(`taploop-${name} is ${version}, and Taploop is ${taploopVersion}`)
  return import(pathToFileURL(join(folder, 'index.js')).href)
}
