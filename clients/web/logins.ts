import { TaploopError } from 'taploop'
import type { Server, StoredKey } from 'taploop/server'
import { discard, type Fields, idOf, mintLasting, verify } from './secrets.ts'
import type { Keys } from './types.ts'

const minuteMs = 60_000
const maxFailures = 10
const maxLogins = 30
const maxCounted = 10_000

/** Who may use one half of the interface. */
export interface Authenticator {
  readonly keys: Keys
  readonly loginMs: number
  /** Whose a key or code is, if it is valid here. */
  admit(secret: string, from: string): Promise<Pick<Fields, 'tenant' | 'parent'> | undefined>
}

/** For a tenant's key, or the code of a link. A session's token opens nothing. */
export function userAuthenticator({ tenants, api }: Server): Authenticator {
  return {
    keys: tenants,
    loginMs: 7 * 24 * 60 * minuteMs,
    async admit(secret, from) {
      const code = await verify(tenants, 'code', secret)
      if (code) return (await discard(tenants, code.id)) ? { tenant: code.tenant } : undefined
      if (!secret.startsWith('tlk_')) return undefined
      const caller = await api.authenticate(secret, from).catch(error => {
        if (error.code !== 'unauthenticated') throw error
      })
      return caller ? { tenant: caller.tenant, parent: caller.keyId } : undefined
    },
  }
}

/** For an operator's key, and nothing else. */
export function operatorAuthenticator(keys: Keys): Authenticator {
  return {
    keys,
    loginMs: 12 * 60 * minuteMs,
    async admit(secret) {
      const key = await verify(keys, 'operator', secret)
      return key && { tenant: '', parent: key.id }
    },
  }
}

/** The code for a link. It is among the tenant's keys, so it ends when those are revoked. */
export function newCode(tenants: Keys, tenant: string): Promise<string> {
  const expires = Date.now() + 10 * minuteMs
  return mintLasting(tenants, 'code', { tenant, label: 'web link', expires })
}

/** The logins of one realm. Each is a stored key, so it outlasts a restart, and its tokens end with it. */
export class Logins {
  readonly authenticator: Authenticator
  /** For each source, when its minute ends and what it has done in it. */
  readonly #counts = new Map<string, { readonly until: number; count: number }>()

  constructor(authenticator: Authenticator) {
    this.authenticator = authenticator
  }

  /** Gives the value of the new login's cookie. */
  async begin(secret: string, from: string): Promise<string> {
    const { keys, admit, loginMs } = this.authenticator
    const id = idOf(secret)
    // By key as well, or behind a proxy one person's failures would lock everybody out.
    const claimed = id && (await keys.findKey(id))?.id
    // Counted first, so that attempts which come at once are limited too.
    const attempts = this.#count(`${from} ${claimed}`, maxFailures)
    const admitted = await admit(secret, from)
    if (!admitted)
      throw new TaploopError('unauthenticated', 'That key or link is unknown, used or revoked.')
    attempts.count--
    this.#count(admitted.parent ?? admitted.tenant, maxLogins)
    const expires = Date.now() + loginMs
    return mintLasting(keys, 'login', { ...admitted, label: 'web login', expires })
  }

  find(cookie: string): Promise<StoredKey | undefined> {
    return verify(this.authenticator.keys, 'login', cookie)
  }

  async end(cookie: string): Promise<void> {
    const login = await this.find(cookie)
    if (login) await discard(this.authenticator.keys, login.id)
  }

  #count(source: string, limit: number): { count: number } {
    let counted = this.#counts.get(source)
    if (!counted || counted.until <= Date.now()) {
      counted = { until: Date.now() + minuteMs, count: 0 }
      this.#counts.delete(source)
      this.#counts.set(source, counted)
      const [oldest = ''] = this.#counts.keys()
      if (this.#counts.size > maxCounted) this.#counts.delete(oldest)
    }
    if (counted.count >= limit)
      throw new TaploopError('rate_limited', 'There were too many logins. Try again in a minute.')
    counted.count++
    return counted
  }
}
