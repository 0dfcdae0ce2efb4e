import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { taploopFolder } from 'taploop/marketplace'
import * as exported from 'taploop/plugins'

/** A plugin whose source ships with Taploop. */
export interface FirstPartyPlugin {
  readonly name: string
  readonly folder: string
  /** The export of its `index.ts` that makes it. A package of the catalogue has a default export. */
  readonly factory?: string
}

/** The names of the default plugins, with those that are off unless they are given. */
export function presetNames(): Set<string> {
  const lists = [exported.defaultPlugins(), exported.defaultPlugins({ sandbox: {}, cron: {} })]
  return new Set(lists.flat().map(({ name }) => name))
}

/** The default plugins, and the catalogue's packages that are code. */
export function firstPartyPlugins(): FirstPartyPlugin[] {
  const families = foldersIn(join(taploopFolder, 'plugins'))
  const names = presetNames()
  const builtIn = Object.entries(exported).flatMap(([factory, value]) => {
    const { pluginName: name = '' } = value as Partial<exported.Configurable<never>>
    if (!names.has(name)) return []
    const folders = families.map(family => join(family.folder, name))
    return folders.filter(isPlugin).map(folder => ({ name, folder, factory }))
  })
  const catalogue = foldersIn(join(taploopFolder, 'marketplace/first-party'))
  return [...builtIn, ...catalogue.filter(({ folder }) => isPlugin(folder))]
}

function foldersIn(parent: string): { name: string; folder: string }[] {
  return readdirSync(parent).map(name => ({ name, folder: join(parent, name) }))
}

function isPlugin(folder: string): boolean {
  return existsSync(join(folder, 'index.ts'))
}

type Ranges = Record<string, string>

const importedPackage = /(?<=(?:from |import |import\(|\)\(|\.resolve\()')(@[\w.-]+\/)?[\w.-]+/g
const typeImport = /^(import|export) type [^'=]*'[^']+'/gm

/**
 * The third-party packages that first-party source imports, in the ranges that Taploop asks for.
 * Those that only give it types are development dependencies.
 */
export function importedPackages(
  texts: readonly string[],
): Record<'dependencies' | 'devDependencies', Ranges> {
  const own = JSON.parse(readFileSync(join(taploopFolder, 'package.json'), 'utf8'))
  const known = Object.entries<string>({ ...own.devDependencies, ...own.dependencies })
  const rangesOf = (names: readonly string[]): Ranges =>
    Object.fromEntries(known.filter(([name]) => names.includes(name)))

  const source = texts.join('\n')
  const all: string[] = source.match(importedPackage) ?? []
  const atRunTime: string[] = source.replace(typeImport, '').match(importedPackage) ?? []
  const forTypes = all.filter(name => !atRunTime.includes(name))
  const typings = all.map(name => `@types/${name.replace(/^@(.+)\//, '$1__')}`)
  return { dependencies: rangesOf(atRunTime), devDependencies: rangesOf([...forTypes, ...typings]) }
}
