import { join } from 'node:path'

export { liesIn } from 'taploop/kit/workspace'

/** A tenant's state folder: the `home` of its engine, where the marketplace installs for it. */
export function tenantHome(home: string, name: string): string {
  return join(home, 'tenants', name)
}

/** What a synchronous call gives, or `undefined` if nothing is at its path. */
export function unlessMissing<Value>(call: () => Value): Value | undefined {
  try {
    return call()
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined
    throw error
  }
}
