import { mkdirSync, readFileSync, statSync } from 'node:fs'
import { open, rename } from 'node:fs/promises'
import { isAbsolute, join } from 'node:path'
import { TaploopError } from 'taploop'
import { parseStored } from '../errors.ts'
import type { StoredKey, Tenant, TenantStore } from '../types.ts'
import { checked, checkNew, demand, unknownKey } from './rules.ts'

const format = 'taploop-tenants'
const pollMs = 250

interface Contents {
  readonly tenants: Map<string, Tenant>
  readonly keys: Map<string, StoredKey>
}

/** Tenants and keys in `home/tenants.json`, which only its owner can read. Processes can share it. */
export function fileTenants(home: string): TenantStore {
  if (typeof home !== 'string' || !isAbsolute(home))
    throw new TaploopError('invalid_options', `"home" must be an absolute path, not "${home}".`)
  const path = join(home, 'tenants.json')
  const watchers = new Set<() => void>()
  let known: { readonly stamp: string; readonly contents: Contents } | undefined
  let writing: Promise<unknown> = Promise.resolve()

  /** Looks at the file each time, so that a key is refused from the moment that it is revoked. */
  function current(): Contents {
    const stamp = stampOf(path)
    if (known?.stamp !== stamp) known = { stamp, contents: read(path) }
    return known.contents
  }

  function change(edit: (contents: Contents, all: readonly Tenant[]) => void): Promise<void> {
    const done = writing.then(async () => {
      mkdirSync(home, { recursive: true, mode: 0o700 })
      const { lock } = (await import('proper-lockfile')).default
      const retries = { retries: 150, minTimeout: 10, maxTimeout: 100 }
      // The default would throw from a timer, and end a server that was only paused.
      const release = await lock(path, { realpath: false, retries, onCompromised: () => {} })
      try {
        const contents = read(path)
        edit(contents, [...contents.tenants.values()])
        await write(path, contents)
      } finally {
        await release()
      }
      known = undefined
      for (const look of [...watchers]) look()
    })
    writing = done.catch(() => {})
    return done
  }

  return {
    get: async name => current().tenants.get(name),
    list: async () => [...current().tenants.values()],
    add: tenant =>
      change((contents, all) => {
        const added = checked(tenant, home, all)
        checkNew(added.name, home, all)
        contents.tenants.set(added.name, added)
      }),
    set: tenant =>
      change((contents, all) => {
        demand(tenant.name, all)
        contents.tenants.set(tenant.name, checked(tenant, home, all))
      }),
    remove: name =>
      change((contents, all) => {
        demand(name, all)
        contents.tenants.delete(name)
        for (const key of contents.keys.values())
          if (key.tenant === name) contents.keys.delete(key.id)
      }),

    findKey: async id => current().keys.get(id),
    listKeys: async () => [...current().keys.values()],
    addKey: key =>
      change((contents, all) => {
        demand(key.tenant, all)
        contents.keys.set(key.id, key)
      }),
    removeKey: id =>
      change(({ keys }) => {
        if (!keys.delete(id)) throw unknownKey()
      }),

    watch(changed) {
      let seen = stampOf(path)
      const look = (): void => {
        const before = seen
        seen = stampOf(path)
        if (seen !== before) changed()
      }
      // File events do not cross network storage, or every container's mounts.
      const timer = setInterval(look, pollMs).unref()
      watchers.add(look)
      return () => {
        clearInterval(timer)
        watchers.delete(look)
      }
    },
  }
}

function stampOf(path: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(path)
    return `${ino} ${size} ${mtimeMs} ${ctimeMs}`
  } catch (error) {
    return String((error as NodeJS.ErrnoException).code)
  }
}

function read(path: string): Contents {
  if (!statSync(path, { throwIfNoEntry: false })) return { tenants: new Map(), keys: new Map() }
  const { tenants, keys } = parseStored<{ tenants: Tenant[]; keys: StoredKey[] }>(
    readFileSync(path, 'utf8'),
    path,
    format,
  )
  return {
    tenants: new Map(tenants.map(tenant => [tenant.name, tenant])),
    keys: new Map(keys.map(key => [key.id, key])),
  }
}

async function write(path: string, { tenants, keys }: Contents): Promise<void> {
  const stored = { format, version: 1, tenants: [...tenants.values()], keys: [...keys.values()] }
  const file = await open(`${path}.new`, 'w', 0o600)
  try {
    await file.writeFile(`${JSON.stringify(stored, null, 2)}\n`)
    await file.datasync()
  } finally {
    await file.close()
  }
  await rename(`${path}.new`, path)
}
