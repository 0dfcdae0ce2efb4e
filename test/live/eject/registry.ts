import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { npmRegistry } from '../../marketplace/support.ts'
import { npm } from '../../support/packed.ts'

/** A registry on loopback with these packages and their dependencies, as `project` has them. */
export function registryOf(project, names) {
  const selector = names.map(name => `[name="${name}"], [name="${name}"] *`).join(', ')
  const packages = JSON.parse(npm(project, 'query', selector)).map(({ path }) => ({
    ...JSON.parse(readFileSync(join(path, 'package.json'), 'utf8')),
    contents: Object.fromEntries(
      readdirSync(path, { recursive: true })
        .filter(file => !file.startsWith('node_modules') && statSync(join(path, file)).isFile())
        .map(file => [file, readFileSync(join(path, file))]),
    ),
  }))
  return npmRegistry(packages)
}
