import { join } from 'node:path'

/** A tenant's state folder: the `home` of its engine, where the marketplace installs for it. */
export function tenantHome(home: string, name: string): string {
  return join(home, 'tenants', name)
}
