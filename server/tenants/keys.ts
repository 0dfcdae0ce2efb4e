import {
  createCipheriv,
  createDecipheriv,
  createHash,
  randomBytes,
  timingSafeEqual,
} from 'node:crypto'
import type { Caller, StoredKey, TenantStore } from '../types.ts'

type Claims = NonNullable<Caller['token']>

/** `tlk_ID_SECRET` is a key, and `tls_ID_SEALED` a session token that came from the key `ID`. */
const shape = /^tl([ks])_([0-9a-f]{16})_([\w-]{43,400})$/
const nonceBytes = 12
const tagBytes = 16

/** Makes a key for a tenant, and stores its hash. The key cannot be shown again. */
export function issueKey(
  tenants: TenantStore,
  tenant: string,
  label?: string,
): Promise<{ readonly id: string; readonly key: string }> {
  return mintKey(tenants, 'tlk', { tenant, ...(label && { label }) })
}

/** Makes a secret of the form `PREFIX_ID_RANDOM`, and stores its hash. */
export async function mintKey(
  keys: Pick<TenantStore, 'addKey'>,
  prefix: string,
  fields: Omit<StoredKey, 'id' | 'hash' | 'seal' | 'created'>,
): Promise<{ readonly id: string; readonly key: string }> {
  const id = randomBytes(8).toString('hex')
  const key = `${prefix}_${id}_${randomBytes(32).toString('base64url')}`
  const seal = randomBytes(32).toString('hex')
  // A key is 256 random bits, so a slow hash would add nothing.
  const hash = sha256(key).toString('hex')
  await keys.addKey({ id, hash, seal, created: Date.now(), ...fields })
  return { id, key }
}

/** The key of this id, unless it has expired or the key that it was made with is gone. */
export async function standingKey(
  keys: Pick<TenantStore, 'findKey'>,
  id: string,
): Promise<StoredKey | undefined> {
  const key = await keys.findKey(id)
  if (!key || (key.expires !== undefined && key.expires <= Date.now())) return undefined
  return key.parent === undefined || (await keys.findKey(key.parent)) ? key : undefined
}

/** The id of the key that a credential claims to be, or to come from. */
export function keyIdOf(credential: string): string | undefined {
  return shape.exec(credential)?.[2]
}

/** What a credential reaches, or `undefined` if it is neither this key nor a token of it. */
export function verify(credential: string, key: StoredKey): Pick<Caller, 'token'> | undefined {
  const [, kind, , body = ''] = shape.exec(credential) ?? []
  if (kind === 'k')
    return timingSafeEqual(sha256(credential), Buffer.from(key.hash, 'hex')) ? {} : undefined
  const bytes = Buffer.from(body, 'base64url')
  try {
    const nonce = bytes.subarray(0, nonceBytes)
    const decipher = createDecipheriv('aes-256-gcm', Buffer.from(key.seal, 'hex'), nonce)
    decipher.setAuthTag(bytes.subarray(nonceBytes, nonceBytes + tagBytes))
    const text = Buffer.concat([
      decipher.update(bytes.subarray(nonceBytes + tagBytes)),
      decipher.final(),
    ])
    const [sessionId, instance, expires] = JSON.parse(text.toString())
    return { token: { sessionId, instance, expires } }
  } catch {
    return undefined
  }
}

/** A token holds its own claims, so no server has to store it, and any that has the key can read it. */
export function sealToken({ sessionId, instance, expires }: Claims, key: StoredKey): string {
  const nonce = randomBytes(nonceBytes)
  const cipher = createCipheriv('aes-256-gcm', Buffer.from(key.seal, 'hex'), nonce)
  const claims = JSON.stringify([sessionId, instance, expires])
  const sealed = Buffer.concat([cipher.update(claims), cipher.final()])
  return `tls_${key.id}_${Buffer.concat([nonce, cipher.getAuthTag(), sealed]).toString('base64url')}`
}

/** The SHA-256 of a text. */
export function sha256(text: string): Buffer {
  return createHash('sha256').update(text).digest()
}
