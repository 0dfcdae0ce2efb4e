import { mkdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { sha256 } from '../checks.ts'
import { readStored, writeStored } from '../stored.ts'
import type { Address, GatewayUser, Pairing } from '../types.ts'

const format = 'taploop-gateway-people'

/** A user as stored. */
export interface StoredUser extends GatewayUser {
  revoked?: true
  /** The chat that has yet to be told of the pairing. */
  greet?: Address
  /** A hash of the template that the tenant was last given. */
  template?: string
}

/** A pairing as stored. */
export interface PendingPairing extends Pairing {
  readonly address: Address
  refused?: true
}

/** All that the register holds. */
export interface Contents {
  users: StoredUser[]
  pairings: PendingPairing[]
}

/** Users and pairings, in a file that processes can share. */
export class UserStore {
  readonly #folder: string
  readonly #path: string
  #known: { readonly stamp: string; readonly contents: Contents } | undefined
  #writing: Promise<unknown> = Promise.resolve()

  constructor(home: string) {
    this.#folder = join(home, 'gateway')
    this.#path = join(this.#folder, 'people.json')
  }

  /** Looks at the file each time, so that nobody gets in after being revoked. The same object until it changes. */
  get now(): Readonly<Contents> {
    const { ino, size, ctimeMs } = statSync(this.#path, { throwIfNoEntry: false }) ?? {}
    const stamp = `${ino} ${size} ${ctimeMs}`
    if (this.#known?.stamp !== stamp) this.#known = { stamp, contents: this.#read() }
    return this.#known.contents
  }

  find(id: string): Readonly<StoredUser> | undefined {
    return this.now.users.find(user => user.id === id)
  }

  /** Lets `edit` change the contents in place, less the pairings that have expired. */
  change<Value>(edit: (contents: Contents) => Value): Promise<Value> {
    const done = this.#writing.then(async () => {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 })
      const { lock } = (await import('proper-lockfile')).default
      // Long enough for the lock of a killed process to go stale.
      const retries = { retries: 150, minTimeout: 10, maxTimeout: 100 }
      const options = { realpath: false, stale: 2000, retries, onCompromised: () => {} }
      const release = await lock(this.#path, options)
      try {
        const { users, pairings } = this.#read()
        const contents = { users, pairings: pairings.filter(({ expires }) => expires > Date.now()) }
        const value = edit(contents)
        await writeStored(this.#path, format, contents)
        return value
      } finally {
        this.#known = undefined
        await release()
      }
    })
    this.#writing = done.catch(() => {})
    return done
  }

  #read(): Contents {
    return readStored<Contents>(this.#path, format) ?? { users: [], pairings: [] }
  }
}

/** A new user. No two ids give one tenant, since only a hashed name has two dashes. */
export function newUser(id: string, name: string, by: StoredUser['by']): StoredUser {
  const [, channel = '', own = ''] = /^(\w+):(.*)$/s.exec(id) ?? []
  const tenant = `${channel}-${/^[a-z0-9_]{1,40}$/.test(own) ? own : `-${sha256(own).slice(0, 32)}`}`
  return { id, channel, name, tenant, by, since: Date.now() }
}

/** What others may see of a user. */
export function userOf({ id, channel, name, tenant, by, since }: StoredUser): GatewayUser {
  return { id, channel, name, tenant, by, since }
}
