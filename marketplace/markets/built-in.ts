import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { listed } from '../catalogues/listed.ts'
import { inspect } from '../inspect.ts'
import { taploopFolder } from '../taploop-package.ts'
import type { Catalogue, Listing } from '../types.ts'

/** The name of the marketplace that comes with Taploop. */
export const builtIn = 'taploop'

/** Where the build puts its packages. */
export const builtInFolder: string = join(taploopFolder, 'dist', 'catalogue')

export async function builtInCatalogue(): Promise<Catalogue> {
  const listings: Listing[] = []
  for (const name of await readdir(builtInFolder)) {
    const path = join(builtInFolder, name)
    const { kind, description, keywords, version } = await inspect(path)
    const releases = [{ version, source: { type: 'folder', path } } as const]
    listings.push({ name, kind, description, keywords, releases })
  }
  return listed(builtIn, listings)
}
