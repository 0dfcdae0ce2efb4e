import { timingSafeEqual } from 'node:crypto'
import { hosting, type StoredKey, standingKey } from 'taploop/server'
import type { Keys } from './types.ts'

/**
 * A secret is `PREFIX_ID_RANDOM`, and is stored as a key is. The hash covers the prefix, so none
 * passes for another kind, or for a tenant's key.
 */
export const prefixes = { operator: 'tlo', login: 'tlw', code: 'tlc' } as const
const shape = /^(tl\w)_([0-9a-f]{16})_[\w-]{43}$/

/** An operator's key, the cookie of a login, or the code in a link that logs in once. */
export type Kind = keyof typeof prefixes

/** What is stored with a secret. */
export type Fields = Pick<StoredKey, 'tenant' | 'label' | 'expires' | 'parent'>

/** The id that a secret or a tenant's key claims to have. */
export function idOf(secret: string): string | undefined {
  return shape.exec(secret)?.[2]
}

/** What is stored of this secret, if it is of this kind and still holds. */
export async function verify(
  keys: Keys,
  kind: Kind,
  secret: string,
): Promise<StoredKey | undefined> {
  const [, prefix, id = ''] = shape.exec(secret) ?? []
  const key = prefix === prefixes[kind] ? await standingKey(keys, id) : undefined
  return key && timingSafeEqual(hosting.sha256(secret), Buffer.from(key.hash, 'hex'))
    ? key
    : undefined
}

/** Removes a key, and says whether this call was the one that did. */
export function discard(keys: Keys, id: string): Promise<boolean> {
  return keys.removeKey(id).then(
    () => true,
    error => (error?.code === 'unknown_key' ? false : Promise.reject(error)),
  )
}

/** Makes a secret that expires. It clears away its tenant's dead ones, and the oldest of too many. */
export async function mintLasting(keys: Keys, kind: Kind, fields: Fields): Promise<string> {
  const maxAlike = 20
  const own = (await keys.listKeys()).filter(key => key.expires && key.tenant === fields.tenant)
  const alike = own.filter(key => key.parent === fields.parent && key.label === fields.label)
  const surplus = alike.sort((a, b) => b.created - a.created).slice(maxAlike - 1)
  for (const key of own)
    if (surplus.includes(key) || !(await standingKey(keys, key.id))) await discard(keys, key.id)
  return (await hosting.mintKey(keys, prefixes[kind], fields)).key
}
