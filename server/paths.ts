import { isAbsolute, join, relative, sep } from 'node:path'

/** Whether `path` is `folder` or lies in it. Follows no links. */
export function liesIn(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way.split(sep, 1)[0] !== '..' && !isAbsolute(way)
}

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
