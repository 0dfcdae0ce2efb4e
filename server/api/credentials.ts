import { TaploopError } from 'taploop'
import { asTenant } from 'taploop/kit'
import { unauthenticated } from '../errors.ts'
import { type Log, traceOf } from '../log.ts'
import { keyIdOf, standingKey, verify } from '../tenants/keys.ts'
import { limitsOf } from '../tenants/limits.ts'
import type { Caller, StoredKey, Tenant, TenantStore } from '../types.ts'
import { Bucket } from './quotas.ts'

const failuresAtOnce = 10
const failuresPerSecond = 10 / 60
const maxRemembered = 10_000

interface Watcher {
  readonly caller: Caller
  readonly ended: (reason: Error) => void
}

/** Tells who a credential is, and for how long. */
export class Credentials {
  readonly close: () => void
  readonly #tenants: TenantStore
  readonly #log: Log
  readonly #failures = new Map<string, Bucket>()
  readonly #watchers = new Set<Watcher>()

  constructor(tenants: TenantStore, log: Log) {
    this.#tenants = tenants
    this.#log = log
    this.close = tenants.watch(() => void this.review())
  }

  authenticate(credential: string, from: string): Promise<Caller> {
    const id = typeof credential === 'string' ? keyIdOf(credential) : undefined
    // Its tenant is not known yet, and one key's logins must not queue ahead of another's.
    return asTenant(`login ${id}`, () => this.#logIn(id, credential, from))
  }

  async #logIn(id: string | undefined, credential: string, from: string): Promise<Caller> {
    const key = id === undefined ? undefined : await this.#tenants.findKey(id)
    // By key as well, or behind a proxy one client's failures would lock every tenant out.
    const source = `${from} ${key?.id ?? ''}`
    const failures = this.#failures.get(source) ?? new Bucket()
    if (!failures.hasRoom(failuresPerSecond, failuresAtOnce))
      throw new TaploopError('rate_limited', 'Too many logins have failed. Try again in a minute.')
    const reach = key && verify(credential, key)
    if (!key || !reach) {
      failures.spend()
      this.#remember(source, failures)
      this.#log('warning', 'login.failed', { from, keyId: key?.id })
      throw unauthenticated()
    }
    const claimed = { tenant: key.tenant, keyId: key.id, ...reach }
    return { ...claimed, limits: limitsOf((await this.standing(claimed)).tenant) }
  }

  /** A caller's tenant and key as they are now. Throws if it is no longer let in. */
  async standing(caller: Omit<Caller, 'limits'>): Promise<{ tenant: Tenant; key: StoredKey }> {
    const key = await standingKey(this.#tenants, caller.keyId)
    const tenant = key?.tenant === caller.tenant && (await this.#tenants.get(caller.tenant))
    if (!key || !tenant || (caller.token && caller.token.expires <= Date.now()))
      throw unauthenticated()
    return { tenant, key }
  }

  /** Calls `ended` when the caller's credential is revoked or expires. Returns a function that stops. */
  watch(caller: Caller, ended: (reason: Error) => void): () => void {
    const watcher = { caller, ended }
    const left = caller.token && Math.min(caller.token.expires - Date.now(), 2 ** 31 - 1)
    const timer =
      left === undefined ? undefined : setTimeout(() => this.#end(watcher), left).unref()
    this.#watchers.add(watcher)
    return () => {
      clearTimeout(timer)
      this.#watchers.delete(watcher)
    }
  }

  /** Ends what is open under a key that is gone: under this one, or else under any. */
  async review(keyId?: string): Promise<void> {
    const ids = keyId ? [keyId] : new Set([...this.#watchers].map(({ caller }) => caller.keyId))
    try {
      for (const id of ids) {
        if (await standingKey(this.#tenants, id)) continue
        for (const watcher of this.#watchers) if (watcher.caller.keyId === id) this.#end(watcher)
      }
    } catch (error) {
      this.#log('error', 'tenants.unreadable', traceOf(error))
    }
  }

  #end(watcher: Watcher): void {
    if (this.#watchers.delete(watcher)) watcher.ended(unauthenticated())
  }

  #remember(source: string, failures: Bucket): void {
    this.#failures.delete(source)
    this.#failures.set(source, failures)
    const [oldest = ''] = this.#failures.keys()
    if (this.#failures.size > maxRemembered) this.#failures.delete(oldest)
  }
}
