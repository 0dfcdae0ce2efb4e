import { mkdir, readdir, unlink } from 'node:fs/promises'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import { ifMissing, readStored, writeStored } from 'taploop/kit/workspace'
import { hosting, type StoredKey } from 'taploop/server'
import { prefixes } from './secrets.ts'
import type { Keys } from './types.ts'

const format = 'taploop-operator-key'
const idShape = /^[0-9a-f]{16}$/

/** The operators' keys and logins, in `home/operators`. Each is a file, so processes need no lock. */
export function operatorKeys(home: string): Keys {
  const folder = join(home, 'operators')
  const pathOf = (id: string): string => join(folder, `${id}.json`)

  async function findKey(id: string): Promise<StoredKey | undefined> {
    return idShape.test(id) ? readStored<{ key: StoredKey }>(pathOf(id), format)?.key : undefined
  }

  return {
    findKey,
    async listKeys() {
      const names = (await readdir(folder).catch(ifMissing)) ?? []
      const keys = await Promise.all(names.map(name => findKey(name.replace(/\.json$/, ''))))
      return keys.filter(key => key !== undefined).sort((a, b) => a.created - b.created)
    },
    async addKey(key) {
      await mkdir(folder, { recursive: true, mode: 0o700 })
      await writeStored(pathOf(key.id), format, { key })
    },
    async removeKey(id) {
      const isGone = idShape.test(id) && (await unlink(pathOf(id)).then(() => true, ifMissing))
      if (!isGone) throw new TaploopError('unknown_key', "No operator's key has that id.")
    },
  }
}

/** Makes a key for the operator's pages, and stores its hash. The key cannot be shown again. */
export function issueOperatorKey(
  home: string,
  label?: string,
): Promise<{ readonly id: string; readonly key: string }> {
  return hosting.mintKey(operatorKeys(home), prefixes.operator, { tenant: '', label })
}
