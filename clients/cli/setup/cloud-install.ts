import { createHash } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Plugin } from 'taploop'
import { taploopFolder } from 'taploop/marketplace'
import { type DefaultOptions, loadPlugins } from 'taploop/plugins'
import { install } from '../../common/setup/local-install.ts'
import { withAnnouncements } from '../io/progress.ts'
import type { CloudAddOn } from './clouds.ts'
import { userAccess } from './user-access.ts'

/** A cloud's adapter, on this machine's credentials. Unless `fetching` is false, with its SDK. */
export async function cloudPlugins(
  { name, sdk, megabytes }: CloudAddOn,
  { home = '', loader }: DefaultOptions,
  fetching: boolean,
): Promise<Plugin[]> {
  const source = join(taploopFolder, 'dist', name)
  const { dependencies } = JSON.parse(await readFile(join(source, 'package.json'), 'utf8'))
  const versions = createHash('sha256').update(JSON.stringify(dependencies)).digest('hex')
  const folder = join(home, 'clouds', `${name}-${versions.slice(0, 8)}`)
  const own = loader ? loader.options?.[name] : undefined
  if (fetching && own?.runtime === undefined)
    await withAnnouncements(watching =>
      install({ name: sdk, folder, dependencies, megabytes }, watching, userAccess),
    )
  return loadPlugins(source, { home, options: { credentials: 'default', runtime: folder, ...own } })
}
