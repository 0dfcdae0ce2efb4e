import { createRequire } from 'node:module'
import { messageOf } from 'taploop'
import { processFor, shortCall } from './fs.ts'
import { type FileProcess, unlessStalled } from './remote/file-process.ts'

/** These vouch for the old content, and the system drops or renews them at any write. */
const ofContent = /^security\.(capability|ima|evm)$/

const calls = ['listAttributes', 'getAttribute', 'setAttribute', 'removeAttribute'] as const
type Library = Pick<typeof import('@napi-rs/xattr'), (typeof calls)[number]>

let library: Promise<typeof import('@napi-rs/xattr')> | undefined

function libraryIn(remote: FileProcess): Library {
  const file = createRequire(import.meta.url).resolve('@napi-rs/xattr')
  return Object.fromEntries(
    calls.map(name => [name, remote.call.bind(remote, file, name)]),
  ) as Library
}

/** A bundle cannot hold it. A file that is overwritten keeps its attributes without it. */
function withoutLibrary(cause: unknown): never {
  process.emitWarning(
    'Files are overwritten in place to keep their ACLs, so a crash during a write can tear one. For atomic writes, install @napi-rs/xattr beside this program.',
    { code: 'TAPLOOP_NO_XATTR' },
  )
  throw Object.assign(new Error(messageOf(cause), { cause }), { code: 'ENOTSUP' })
}

/**
 * Gives a new file the extended attributes of the one that it replaces, and no others. On Linux they
 * hold the ACL, without which the same mode can let more people in. Follows no link.
 */
export async function copyAttributes(from: string, to: string): Promise<void> {
  if (process.platform !== 'linux' && process.platform !== 'darwin') return
  library ??= import('@napi-rs/xattr').catch(withoutLibrary)
  const own = await library
  const remote = processFor(to)
  const xattr = remote ? libraryIn(remote) : own
  const list = (path: string): Promise<string[]> =>
    shortCall(
      to,
      () => own.listAttributesSync(path),
      () => xattr.listAttributes(path),
    )
  // Listing fails on a file system that has no attributes.
  const namesOf = async (path: string): Promise<string[]> =>
    (await list(path).catch(unlessStalled([]))).filter(name => !ofContent.test(name))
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
