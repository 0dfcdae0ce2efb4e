import { messageOf } from 'taploop'

/** These vouch for the old content, and the system drops or renews them at any write. */
const ofContent = /^security\.(capability|ima|evm)$/

/** `undefined` where it has no build, as on Windows. */
let library: Promise<typeof import('@napi-rs/xattr') | undefined> | undefined

/**
 * Gives a new file the extended attributes of the one that it replaces, and no others. On Linux they
 * hold the ACL, without which the same mode can let more people in. Follows no link.
 */
export async function copyAttributes(from: string, to: string): Promise<void> {
  library ??= import('@napi-rs/xattr').catch(() => undefined)
  const xattr = await library
  if (!xattr) return
  // Listing fails on a file system that has no attributes.
  const namesOf = async (path: string): Promise<string[]> =>
    (await xattr.listAttributes(path).catch(() => [])).filter(name => !ofContent.test(name))
  try {
    for (const name of new Set((await Promise.all([from, to].map(namesOf))).flat())) {
      const [old, now] = await Promise.all([from, to].map(path => xattr.getAttribute(path, name)))
      if (!old) await xattr.removeAttribute(to, name)
      else if (!now?.equals(old)) await xattr.setAttribute(to, name, old)
    }
  } catch (cause) {
    throw Object.assign(new Error(messageOf(cause), { cause }), { code: 'ENOTSUP' })
  }
}
